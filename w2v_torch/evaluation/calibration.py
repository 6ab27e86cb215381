"""Fit, on held-out scores, what makes a classifier's probabilities true."""

import numpy as np

from w2v_torch.inference.chances import Link, sigmoid

_LIKELIEST, _THINNING = 10, 32  # of a row's labels, all of the first and one in so many others
_RIDGE = 0.3  # how firmly a link keeps to its start where the rows say little
_NOISES = np.arange(0, 0.71, 0.02)


def fit_temperature(scores: np.ndarray, targets: np.ndarray) -> float:
    """The divisor of the scores that makes `targets` likeliest, by bisection on the slope.

    As in Platt scaling, the targets are smoothed by one row's worth, so that a validation set
    with no errors does not ask for certainty. SciPy's root finders take 0.3 s to import.
    """
    targets = targets + targets.sum(axis=1, keepdims=True) / targets.size
    scores = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    low, high, true, totals = -3.0, 6.0, (targets * scores).sum(), targets.sum(axis=1)
    for _ in range(11):
        middle = (low + high) / 2
        odds = np.exp((scores * np.float32(np.exp(-middle))).clip(min=-60))
        expected = np.einsum("ij,ij->i", odds, scores) / odds.sum(axis=1) @ totals
        low, high = (middle, high) if expected > true else (low, middle)
    return float(np.exp((low + high) / 2))


def fit_noise(scores: np.ndarray, true: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Suppose that a share of the labels was drawn at random, and the others follow the scores.

    Return the likeliest share, the temperature that goes with it, and each row's log loss.
    """
    plain = fit_temperature(scores, true[:, None] == np.arange(scores.shape[1]))
    fits, scores = [], (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    for temperature in plain * 0.8 ** np.arange(7):
        odds = np.exp((scores / np.float32(temperature)).clip(min=-60))
        chances = odds[np.arange(len(true)), true] / odds.sum(axis=1, dtype=float)
        losses = -np.log(
            np.outer(1 - _NOISES, chances) + _NOISES[:, None] / scores.shape[1] + 1e-15
        )
        best = int(losses.sum(axis=1).argmin())
        fits.append((float(_NOISES[best]), float(temperature), losses[best]))
    return min(fits, key=lambda fit: fit[2].sum())


def fit_link(scores: np.ndarray, applies: np.ndarray, start: Link) -> Link:
    """Logistic regression by Newton's method, on a sample of the labels that are unlikely."""
    rank = min(_LIKELIEST, scores.shape[1])
    is_likely = applies | (scores >= np.partition(scores, -rank, axis=1)[:, -rank, None])
    is_drawn = np.random.default_rng(0).integers(_THINNING, size=scores.shape, dtype=np.int8) == 0
    used = is_likely | is_drawn
    first, second = np.quantile(scores[applies], [0.3, 0.7]).tolist() if applies.any() else (0, 0)
    start = start._replace(first_bend=first, second_bend=second)
    terms = np.stack([np.broadcast_to(t, scores.shape)[used] for t in start.terms(scores)], axis=1)
    counts, wanted = np.where(is_likely[used], 1, _THINNING), applies[used]
    origin = np.array(start[:-2])

    def cost(factors: np.ndarray) -> float:
        losses = np.logaddexp(0, np.where(wanted, -1, 1) * (terms @ factors))
        return float(losses @ counts + _RIDGE / 2 * np.square(factors - origin).sum())

    factors = origin
    for _ in range(30):
        chances = sigmoid(terms @ factors)
        slope = terms.T @ (counts * (chances - wanted)) + _RIDGE * (factors - origin)
        curvature = terms.T * (counts * chances * (1 - chances)) @ terms
        curvature += _RIDGE * np.eye(len(origin))
        step, now = np.linalg.solve(curvature, slope), cost(factors)
        while cost(factors - step) > now and np.abs(step).max() > 1e-6:
            step /= 2
        factors = factors - step
        if np.abs(step).max() < 1e-3:
            break
    factors[:3] = factors[:3].clip(min=0.01)  # a higher score must never give a lower chance
    return Link._make([*factors.tolist(), first, second])


def fit_threshold(chances: np.ndarray, applies: np.ndarray) -> float:
    """The chance above which to name a tag, for the best F1.

    For true chances that is half of the best F1 (Lipton et al., 2014), which is steadier than the
    threshold at which a few hundred rows happen to peak.
    """
    best = 0.0
    for threshold in np.arange(0.05, 0.55, 0.05):
        named = chances >= threshold
        best = max(best, 2 * named[applies].sum() / max(named.sum() + applies.sum(), 1))
    return float(np.clip(best / 2, 0.05, 0.5))
