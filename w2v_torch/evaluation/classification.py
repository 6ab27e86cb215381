"""Score a classifier. Every labelled row counts, also one whose label it has never seen.

The metrics are written out, since importing scikit-learn's takes longer than most evaluations. The
tests hold them to scikit-learn's.
"""

from typing import Any, NamedTuple

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.features.targets import label_ids, require_known_labels, shares_of
from w2v_torch.inference.classifier import MAX_ANSWERS, Classifier, softmax
from w2v_torch.reading.examples import Examples, Texts

CALIBRATION_BINS = 10
LEAST_PROBABILITY = 1e-15  # that the log loss charges for, also for a label never seen
MAX_CONFUSION = 2_000  # labels


def log_losses(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of each row. What its shares lack of 1 belongs to labels that the model does not have."""
    row, label = np.nonzero(shares)
    gains = np.log(probabilities[row, label].clip(min=LEAST_PROBABILITY) / LEAST_PROBABILITY)
    return np.asarray(
        -np.log(LEAST_PROBABILITY) - np.bincount(row, shares[row, label] * gains, len(shares))
    )


def loss_and_accuracy(probabilities: np.ndarray, shares: np.ndarray) -> dict[str, float]:
    right = shares[np.arange(len(shares)), probabilities.argmax(axis=1)] > 0
    loss = log_losses(probabilities, shares).mean()
    return {"rows": len(shares), "accuracy": float(right.mean()), "log_loss": float(loss)}


def fit_temperature(scores: np.ndarray, targets: np.ndarray) -> float:
    """The divisor of the scores that makes `targets` likeliest, by bisection on the slope.

    As in Platt scaling, the targets are smoothed by one row's worth, so that a validation set
    with no errors does not ask for certainty. SciPy's root finders take 0.3 s to import.
    """
    targets = targets + targets.sum(axis=1, keepdims=True) / targets.size
    low, high, true = -3.0, 6.0, (targets * scores).sum()
    for _ in range(11):
        middle = (low + high) / 2
        expected = (softmax(scores / np.exp(middle)) * scores).sum(axis=1) @ targets.sum(axis=1)
        low, high = (middle, high) if expected > true else (low, middle)
    return float(np.exp((low + high) / 2))


def fit_threshold(probabilities: np.ndarray, true: np.ndarray) -> float:
    """The share of the top probability above which to name a label, for the best F1."""
    relative = probabilities / probabilities.max(axis=1, keepdims=True)

    def f1(threshold: float) -> float:
        named = relative >= threshold
        return float(2 * named[true].sum() / (named.sum() + true.sum()))

    return max((round(0.05 * step, 2) for step in range(1, 20)), key=f1)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over rows of about the same confidence."""
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


class _Answers(NamedTuple):
    """For each row."""

    ranked: np.ndarray  # (rows, k): the likeliest labels
    named: np.ndarray  # how many of them `predict` gives
    shares: np.ndarray  # (rows, k): their true shares, zero where they are wrong
    confidence: np.ndarray  # in the first
    loss: np.ndarray
    known: np.ndarray  # features


def _answer(classifier: Classifier, texts: Texts, shares: Any, k: int) -> _Answers:
    parts, done, size = [], 0, len(classifier.labels)
    for probabilities, known in classifier.batches(texts):
        true, done = shares[done : done + len(known), :size].toarray(), done + len(known)
        ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, :k].copy()
        loss = log_losses(probabilities, true)
        found = np.take_along_axis(true, ranked, axis=1)
        named = classifier.answer_sizes(probabilities)
        parts.append((ranked, named, found, probabilities.max(axis=1), loss, known))
    return _Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _by_label(answers: _Answers, support: np.ndarray) -> dict[str, np.ndarray]:
    is_named = np.arange(answers.ranked.shape[1]) < answers.named[:, None]
    predicted = np.bincount(answers.ranked[is_named], minlength=len(support))
    correct = np.bincount(answers.ranked[is_named & (answers.shares > 0)], minlength=len(support))
    return {
        "precision": correct / predicted.clip(min=1),
        "recall": correct / support.clip(min=1),
        "f1": 2 * correct / (predicted + support).clip(min=1),
        "rows": support,
        "predicted": predicted,
    }


def evaluate_classifier(classifier: Classifier, examples: Examples) -> dict[str, Any]:
    """With several labels a row, a row is right if its likeliest label is one of them."""
    labelled = examples.where([bool(labels) for labels in examples.labels])
    if not labelled.labels:
        raise W2VError("there are no labelled rows to score")
    known, merge = list(map(str, classifier.labels)), classifier.data_settings.merge_labels
    labels, names = label_ids(labelled.labels, known, merge)
    require_known_labels(labels, names, len(known))
    rows, size = len(labelled.labels), len(names)
    is_multiple = classifier.threshold is not None or labels.lengths.max() > 1
    k = MAX_ANSWERS if is_multiple else 1
    answers = _answer(classifier, labelled.texts, shares_of(labels, size), k)
    table = _by_label(answers, np.bincount(labels.values, minlength=size))
    report: dict[str, Any] = {
        "rows": rows,
        "accuracy": float((answers.shares[:, 0] > 0).mean()),
        "macro_f1": float(table["f1"][table["rows"] + table["predicted"] > 0].mean()),
        "log_loss": float(answers.loss.mean()),
        "calibration_error": calibration_error(answers.confidence, answers.shares[:, 0]),
        "rows_without_label": len(examples.labels) - rows,
        "rows_without_known_features": int((answers.known == 0).sum()),
        "unseen_labels": names[len(classifier.labels) :],
        "labels": {
            name: {key: table[key][at].item() for key in table} for at, name in enumerate(names)
        },
    }
    if is_multiple:
        correct, named = table["precision"] @ table["predicted"], table["predicted"].sum()
        report["micro_f1"] = float(2 * correct / (named + len(labels.values)))
        hits = dict(enumerate((answers.shares[:, :5] > 0).sum(axis=0).cumsum().tolist(), 1))
        report["precision_at"] = {str(k): right / (k * rows) for k, right in hits.items()}
        report["recall_at"] = {str(k): right / len(labels.values) for k, right in hits.items()}
    elif size <= MAX_CONFUSION:
        cells = labels.values.astype(int) * size + answers.ranked[:, 0]
        report["confusion"] = np.bincount(cells, minlength=size**2).reshape(size, size).tolist()
    return report
