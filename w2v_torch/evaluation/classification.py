"""Score a classifier. Every labelled row counts, also one whose label it has never seen.

The metrics are written out, since importing scikit-learn's takes longer than most evaluations. The
tests hold them to scikit-learn's.
"""

from typing import Any, NamedTuple

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.features.targets import label_ids, require_known_labels, shares_of
from w2v_torch.inference.chances import likeliest
from w2v_torch.inference.classifier import MAX_ANSWERS, Classifier
from w2v_torch.reading.examples import Examples, Texts

CALIBRATION_BINS = 10
LEAST_PROBABILITY = 1e-15  # that the log loss charges for, also for a label never seen
MAX_CONFUSION = 2_000  # labels
COVERAGE_STEPS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def log_losses(probabilities: np.ndarray, shares: np.ndarray, are_tags: bool = False) -> np.ndarray:
    """Of each row: for tags, summed over the yes or no of each."""
    if are_tags:
        chances = np.where(shares > 0, probabilities, 1 - probabilities)
        return np.asarray(-np.log(chances.clip(min=LEAST_PROBABILITY)).sum(axis=1))
    row, label = np.nonzero(shares)  # what a row lacks of 1 belongs to labels that the model lacks
    gains = np.log(probabilities[row, label].clip(min=LEAST_PROBABILITY) / LEAST_PROBABILITY)
    return -np.log(LEAST_PROBABILITY) - np.bincount(row, shares[row, label] * gains, len(shares))


def loss_and_accuracy(
    probabilities: np.ndarray, shares: np.ndarray, are_tags: bool = False
) -> dict[str, float]:
    """For tags, the accuracy is that of the likeliest one, on the rows that have any."""
    right = shares[np.arange(len(shares)), probabilities.argmax(axis=1)] > 0
    rows = max(int(shares.any(axis=1).sum()), 1) if are_tags else len(shares)
    loss = log_losses(probabilities, shares, are_tags).mean()
    return {"rows": len(shares), "accuracy": float(right.sum() / rows), "log_loss": float(loss)}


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

    @property
    def is_named(self) -> np.ndarray:
        return np.asarray(np.arange(self.ranked.shape[1]) < self.named[:, None])


def _answer(
    classifier: Classifier, texts: Texts, shares: Any, k: int, least: float | None
) -> _Answers:
    parts, done, size = [], 0, len(classifier.labels)
    for probabilities, known in classifier.batches(texts):
        true, done = shares[done : done + len(known), :size].toarray(), done + len(known)
        ranked = likeliest(probabilities, k).copy()
        loss = log_losses(probabilities, true, classifier.link is not None)
        found = np.take_along_axis(true, ranked, axis=1)
        named = classifier.answer_sizes(probabilities, None, least)
        parts.append((ranked, named, found, probabilities.max(axis=1), loss, known))
    return _Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _by_label(answers: _Answers, support: np.ndarray) -> dict[str, np.ndarray]:
    is_named = answers.is_named
    predicted = np.bincount(answers.ranked[is_named], minlength=len(support))
    correct = np.bincount(answers.ranked[is_named & (answers.shares > 0)], minlength=len(support))
    return {
        "precision": correct / predicted.clip(min=1),
        "recall": correct / support.clip(min=1),
        "f1": 2 * correct / (predicted + support).clip(min=1),
        "rows": support,
        "predicted": predicted,
    }


def _coverage(answers: _Answers, least: float | None) -> list[dict[str, Any]]:
    """What each `min_probability` leaves answered, and how much of that is right."""
    steps = []
    for step in sorted({*COVERAGE_STEPS, *([] if least is None else [least])}):
        right = answers.shares[answers.confidence >= step, 0] > 0
        accuracy = float(right.mean()) if len(right) else None
        coverage = len(right) / len(answers.confidence)
        steps.append({"min_probability": step, "coverage": coverage, "accuracy": accuracy})
    return steps


def evaluate_classifier(
    classifier: Classifier,
    examples: Examples,
    min_probability: float | None = None,
    wrong: bool = False,
) -> dict[str, Any]:
    """For tags, a row with none is scored too, and the accuracy is precision at 1 on the others."""
    has_tags = classifier.threshold is not None
    labelled = examples.where([has_tags or bool(labels) for labels in examples.labels])
    if not any(labelled.labels):
        raise W2VError("there are no labelled rows to score")
    known, merge = list(map(str, classifier.labels)), classifier.data_settings.merge_labels
    labels, names = label_ids(labelled.labels, known, merge)
    require_known_labels(labels, names, len(known))
    rows, size, tagged = len(labelled.labels), len(names), int(np.count_nonzero(labels.lengths))
    is_multiple = has_tags or labels.lengths.max() > 1
    k = MAX_ANSWERS if is_multiple else 1
    answers = _answer(classifier, labelled.texts, shares_of(labels, size), k, min_probability)
    table = _by_label(answers, np.bincount(labels.values, minlength=size))
    is_right = answers.shares[:, 0] > 0
    truth = is_right if classifier.link else answers.shares[:, 0]
    report: dict[str, Any] = {
        "rows": rows,
        "accuracy": float(is_right.sum() / tagged),
        "macro_f1": float(table["f1"][table["rows"] + table["predicted"] > 0].mean()),
        "log_loss": float(answers.loss[(labels.lengths > 0) | bool(classifier.link)].mean()),
        "calibration_error": calibration_error(answers.confidence, truth),
        "rows_without_label": len(examples.labels) - tagged,
        "rows_without_known_features": int((answers.known == 0).sum()),
        "unseen_labels": names[len(classifier.labels) :],
        "coverage": _coverage(answers, min_probability),
        "labels": {
            name: {key: table[key][at].item() for key in table} for at, name in enumerate(names)
        },
    }
    correct = (answers.is_named & (answers.shares > 0)).sum(axis=1)
    is_exact = (correct == labels.lengths) & (correct == answers.named)
    if is_multiple:
        report["micro_f1"] = float(2 * correct.sum() / (answers.named.sum() + len(labels.values)))
        report["exact_match"] = float(is_exact.mean())
        hits = dict(enumerate((answers.shares[:, :5] > 0).sum(axis=0).cumsum().tolist(), 1))
        report["precision_at"] = {str(k): right / (k * tagged) for k, right in hits.items()}
        report["recall_at"] = {str(k): right / len(labels.values) for k, right in hits.items()}
    elif size <= MAX_CONFUSION:
        cells = labels.values.astype(int) * size + answers.ranked[:, 0]
        report["confusion"] = np.bincount(cells, minlength=size**2).reshape(size, size).tolist()
    if wrong:
        report["wrong"] = _wrong_rows(
            labelled, names, answers, ~is_exact if has_tags else ~is_right & (answers.named > 0)
        )
    return report


def _wrong_rows(
    examples: Examples, names: list[str], answers: _Answers, is_wrong: np.ndarray
) -> list[dict[str, Any]]:
    """The surest mistakes first."""
    rows = np.flatnonzero(is_wrong)
    return [
        examples.describe(row)
        | {
            "predicted": [names[at] for at in answers.ranked[row, : answers.named[row]]],
            "probability": float(answers.confidence[row]),
            "label_probability": float(np.exp(-answers.loss[row])),  # of the given labels
        }
        for row in rows[np.argsort(-answers.confidence[rows], kind="stable")].tolist()
    ]
