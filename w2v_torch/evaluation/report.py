"""The scores of one test set, as a line for people and as figures for a sweep."""

from typing import Any

HELD_OUT_BASKETS = "held-out baskets"
_QUALITIES = ("spearman", "accuracy", "macro_f1", "micro_f1", "hit_rate_at_10")
_BASELINES = ("popularity_hit_rate_at_10",)
_LOSSES = ("log_loss", "perplexity", "calibration_error")


def describe(scores: dict[str, Any]) -> str:
    parts = [
        f"{name.replace('_', ' ')} {'not defined' if value is None else f'{value:.3f}'}"
        for name, value in scores.items()
        if name in _QUALITIES + _BASELINES + _LOSSES
    ]
    covered = f"{scores['covered']:,} of " if "covered" in scores else ""
    return f"{', '.join(parts)} on {covered}{scores['rows']:,} rows"


def as_figures(test_set: str, scores: dict[str, Any]) -> dict[str, float]:
    """Under their names in TensorBoard, which are also the values of the key `objective`."""
    tags = {
        "validation": ("quality/validation_accuracy", "loss/validation"),
        HELD_OUT_BASKETS: ("quality/hit_rate", ""),
        "wordsim353.tsv": ("quality/wordsim353", ""),
    }.get(test_set, ("quality/test", "loss/test"))
    figures = {}
    for tag, names in zip(tags, (_QUALITIES, _LOSSES), strict=True):
        if values := [scores[name] for name in names if scores.get(name) is not None]:
            figures[tag] = values[0]
    return figures
