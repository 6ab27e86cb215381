"""A classifier is scored on labelled rows."""

from collections.abc import Sequence
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError, shell_quote
from w2v_torch.evaluation.classification import evaluate_classifier
from w2v_torch.inference.classifier import Classifier
from w2v_torch.reading.examples import demo_examples, read_examples

OPTIONS = (
    "labels", "encoding", "text_column", "label_column", "pair_column", "label_separator",
    "merge_labels", "header", "delimiter", "min_probability", "wrong", "keep",
)  # fmt: skip


def score(
    model: Classifier,
    source: Any,
    data: DataSettings,
    labels: Any = None,
    min_probability: float | None = None,
    wrong: bool = False,
    keep: Sequence[str] = (),
) -> dict[str, Any]:
    """With `wrong`, the report lists the wrong rows, each with its cells of the `keep` columns."""
    if source is not None:
        known = set(map(str, model.labels))
        examples = read_examples(
            source, labels, data, known, keep=[keep] if isinstance(keep, str) else keep
        )
        return evaluate_classifier(model, examples, min_probability, wrong)
    if _is_demo(data):
        return evaluate_classifier(model, demo_examples("sotu", test=True), min_probability, wrong)
    if not model.validation or wrong or min_probability is not None:
        raise W2VError("this classifier has no test data of its own; name a labelled file")
    return {"data": "validation rows, scored before they joined the training", **model.validation}


def _is_demo(data: DataSettings) -> bool:
    return data.name == "sotu" and not data.path


def final_scores(model: Classifier, data: DataSettings) -> dict[str, Any]:
    scores = {"validation": model.validation} if model.validation else {}
    if data.test_path or _is_demo(data):
        scores["test"] = score(model, data.test_path, data)
    return scores


def next_command(model: Classifier, run: str) -> str:
    if "class" in model.model_keys:
        run += f" --module {shell_quote(model.model_keys['class'])}"
    return f"w2v top {run}\nor:    w2v predict {run} FILE"
