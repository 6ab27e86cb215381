"""A language model is scored by its perplexity."""

from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError, printable, shell_quote

OPTIONS = ("encoding", "text_column", "header", "delimiter")


def score(model: Any, source: Any, data: DataSettings) -> dict[str, Any]:
    if source is None:
        raise W2VError("a language model needs a text to score; name a file")
    return dict(model.score(source, data))


def final_scores(model: Any, data: DataSettings) -> dict[str, Any]:
    return {"test": score(model, data.test_path, data)} if data.test_path else {}


def next_command(model: Any, run: str) -> str:
    return f"echo {shell_quote(printable(model.words[0]))} | w2v predict {run} -k 5"
