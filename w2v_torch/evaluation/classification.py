"""Score a classifier. Every labelled row counts, also one whose label it has never seen."""

from typing import Any

import numpy as np

from w2v_torch.data.labelled import Examples
from w2v_torch.data.ragged import Ragged
from w2v_torch.errors import W2VError
from w2v_torch.inference.classifier import Classifier, softmax

CALIBRATION_BINS = 10


def label_ids(rows: list[tuple[str, ...]], names: list[str]) -> tuple[Ragged, list[str]]:
    """Each row's labels as indices into `names`, which is extended with any that are new."""
    flat = [label for row in rows for label in row]
    names = names + sorted(set(flat).difference(names))
    index = {name: at for at, name in enumerate(names)}
    ids = np.fromiter(map(index.__getitem__, flat), np.int32, len(flat))
    return Ragged.from_lengths(np.fromiter(map(len, rows), int, len(rows)), ids), names


def shares_of(labels: Ragged, classes: int) -> Any:
    """A sparse (rows, classes) array in which each row's labels share a total of one."""
    from scipy.sparse import csr_array

    shares = (1 / labels.lengths).repeat(labels.lengths)
    return csr_array((shares, labels.values, labels.offsets), (len(labels.lengths), classes))


def loss_and_accuracy(probabilities: np.ndarray, shares: np.ndarray) -> dict[str, float]:
    right = shares[np.arange(len(shares)), probabilities.argmax(axis=1)] > 0
    loss = -(shares * np.log(probabilities.clip(min=1e-15))).sum() / len(shares)
    return {"rows": len(shares), "accuracy": float(right.mean()), "log_loss": float(loss)}


def fit_temperature(scores: np.ndarray, targets: np.ndarray) -> float:
    """The divisor of the scores that makes `targets` likeliest, by bisection on the slope.

    As in Platt scaling, the targets are smoothed by one row's worth, so that a validation set
    with no errors does not ask for certainty.
    """
    targets = targets + targets.sum(axis=1, keepdims=True) / targets.size
    low, high, true = -3.0, 3.0, (targets * scores).sum()
    for _ in range(10):
        middle = (low + high) / 2
        expected = (softmax(scores / np.exp(middle)) * scores).sum(axis=1) @ targets.sum(axis=1)
        low, high = (middle, high) if expected > true else (low, middle)
    return float(np.exp((low + high) / 2))


def fit_threshold(probabilities: np.ndarray, true: np.ndarray) -> float:
    """The share of the top probability above which to name a label, for the best F1."""
    relative = probabilities / probabilities.max(axis=1, keepdims=True)

    def f1(threshold: float) -> float:
        return float(
            2 * (relative[true] >= threshold).sum() / ((relative >= threshold).sum() + true.sum())
        )

    return max((round(0.05 * step, 2) for step in range(1, 20)), key=f1)


def evaluate_classifier(classifier: Classifier, examples: Examples, k: int = 5) -> dict[str, Any]:
    """With several labels a row, a row is right if its likeliest label is one of them."""
    labelled = examples.where([bool(labels) for labels in examples.labels])
    if not labelled.labels:
        raise W2VError("there are no labelled rows to score")
    labels, names = label_ids(labelled.labels, list(map(str, classifier.labels)))
    shares, size = shares_of(labels, len(names)), len(names)
    is_multiple = classifier.threshold is not None or labels.lengths.max() > 1
    k, done = min(k, len(classifier.labels)), 0
    loss, unknown, hits_at = 0.0, 0, np.zeros(k)
    correct, predicted = np.zeros(size), np.zeros(size)
    tops, confidences, rights = [], [], []
    for probabilities, known in classifier.batches(labelled.texts):
        batch, rows = shares[done : done + len(known)].toarray(), np.arange(len(known))
        done, unknown = done + len(known), unknown + int((known == 0).sum())
        padded = np.pad(probabilities, [(0, 0), (0, size - probabilities.shape[1])])
        loss += loss_and_accuracy(padded, batch)["log_loss"] * len(known)
        ranked = np.array(classifier.choose(probabilities, k))
        hits_at += (np.take_along_axis(batch, ranked, axis=1) > 0).sum(axis=0)
        for row, columns in enumerate(classifier.choose(probabilities)):
            predicted[columns] += 1
            correct[columns] += batch[row, columns] > 0
        tops.append(ranked[:, 0])
        confidences.append(probabilities[rows, ranked[:, 0]])
        rights.append(batch[rows, ranked[:, 0]])  # for several labels, the share that it estimates

    support = np.bincount(labels.values, minlength=size)
    precision, recall = correct / predicted.clip(min=1), correct / support.clip(min=1)
    f1, seen = 2 * correct / (predicted + support).clip(min=1), predicted + support > 0
    confidence, right = np.concatenate(confidences), np.concatenate(rights)
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    report: dict[str, Any] = {
        "rows": done,
        "accuracy": float(hits_at[0] / done),
        "macro_f1": float(f1[seen].mean()),
        "log_loss": loss / done,
        "calibration_error": float(np.abs(np.bincount(bins, confidence - right)).sum() / done),
        "rows_without_label": len(examples.labels) - done,
        "rows_without_known_features": unknown,
        "unseen_labels": names[len(classifier.labels) :],
        "labels": {
            name: {
                "precision": precision[at],
                "recall": recall[at],
                "f1": f1[at],
                "rows": int(support[at]),
            }
            for at, name in enumerate(names)
        },
    }
    if is_multiple:
        places = np.arange(1, k + 1)
        report["precision_at"] = dict(
            zip(map(str, places), hits_at.cumsum() / places / done, strict=True)
        )
        report["recall_at"] = dict(
            zip(map(str, places), hits_at.cumsum() / support.sum(), strict=True)
        )
    else:
        cells = np.bincount(
            labels.values.astype(int) * size + np.concatenate(tops), minlength=size * size
        )
        report["confusion"] = cells.reshape(size, size).tolist()
    return report
