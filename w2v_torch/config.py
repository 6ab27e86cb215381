"""Every setting with its type, range and help. The defaults of each choice are in `conf/`."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import Field, asdict, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

from w2v_torch.errors import W2VError
from w2v_torch.hardware import usable_cores

_PACKAGE = Path(__file__).parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("model", "data", "optimizer")


def key(default: Any, help: str, low: float = -math.inf, high: float = math.inf) -> Any:
    return field(default=default, metadata={"help": help, "low": low, "high": high})


@dataclass
class ModelSettings:
    """A model takes only the keys in its file under `conf/model/`, which also sets defaults."""

    name: str = "skipgram"
    kind: str = "vectors"
    rates: dict[str, float] | None = None  # each optimizer's default rate; the first is the default
    dim: int = key(100, "length of a vector, or number of topics", 1, 10_000)
    window: int = key(5, "context words on each side", 1, 1_000)
    shrink_window: bool = key(False, "draw each window's reach from 1 to `window`")
    negatives: int = key(0, "noise words for each window", 1, 200)
    subsample: float | None = key(0.0, "thin words above this share; null: by corpus size", 0, 1)
    noise_exponent: float = key(0.75, "noise and PPMI contexts follow count ** this", -2, 2)
    vectors: Literal["input", "output", "sum"] = key("input", "which table a query sees")
    min_n: int = key(3, "shortest character n-gram", 1, 20)
    max_n: int | None = key(0, "longest character n-gram; 0: none; null: by data size", 0, 20)
    buckets: int = key(2_000_000, "hash buckets for character n-grams", 1, 2**31 - 1)
    word_ngrams: int = key(1, "longest word n-gram; 0: no word features", 0, 5)
    weighting: Literal["presence", "counts", "tfidf", "ppmi"] = key("counts", "a cell's value")
    relevance: float | None = key(
        0.0, "TF-IDF times (what a feature says of the label) ** this", 0, 2
    )
    margin: float | None = key(
        0.0, "lead asked of the true label's score; null: by the data", 0, 100
    )
    max_features: int = key(1_000_000, "keep this many of the commonest features", 1, 20_000_000)
    class_weight: Literal["balanced"] | dict[str, float] | None = key(
        None, "weight of each label's rows, as in {spam:5}"
    )
    embeddings: str | None = key(None, "a run whose document vectors join the features")
    encoder: str | None = key(None, "a BERT-like model whose vectors join the features")
    smoothing: float | Literal["none", "kneser_ney"] = key(
        1.0, "naive Bayes: the count added; ngram_lm: the method", 0
    )
    order: int = key(3, "words in an n-gram of the language model", 1, 10)
    discount: float | None = key(None, "Kneser-Ney's discount; null: from the counts", 0.001, 1)
    shift: float = key(1.0, "PPMI subtracts the log of this", 0.001)
    singular_weight: float = key(0.5, "vectors are U times S ** this", 0, 1)
    iterations: int = key(50, "passes of the SVD or of the topic model", 1, 10_000)


@dataclass
class DataSettings:
    name: str | None = None
    path: str | None = key(None, "a file, a folder or a glob; null: the `data=` choice")
    test_path: str | None = key(None, "data to score on when training is over")
    validation_path: str | None = key(None, "a classifier's validation rows; null: a split")
    text_column: str | None = key(None, "a table's column of text, or a+b; null: `text`")
    label_column: str | None = key(None, "a table's column of labels; null: `label`")
    pair_column: str | None = key(None, "a second text to compare with the first")
    group_column: str | None = key(
        None, "rows with the same value make a basket, or stay together in a split; none: never"
    )
    header: bool | None = key(None, "false: columns are numbered from 1; null: find it")
    delimiter: str | None = key(None, "between cells where there is no header; null: find it")
    label_separator: str | None = key(None, "splits a cell into several labels; none: never")
    merge_labels: bool = key(True, "spellings of one label, such as Spam and spam, are one")
    min_count: int | None = key(None, "drop rarer words and features; null: by data size", 1)
    tokenizer: Literal["words", "whitespace", "items"] = key(
        "words", "the last two keep IDs as written, between spaces or between commas"
    )
    lowercase: bool | None = key(None, "null: true for `words` alone")
    encoding: str = key("utf-8", "of the text files")
    phrases: bool = key(False, "join collocations, as in new_york")

    @property
    def text(self) -> str:
        return self.text_column or "text"

    @property
    def text_columns(self) -> list[str]:
        return [self.text, self.pair_column] if self.pair_column else [self.text]

    @property
    def labels(self) -> str:
        return self.label_column or "label"

    @property
    def groups(self) -> str | None:
        return None if self.group_column == "none" else self.group_column

    @property
    def separator(self) -> str | None:
        return None if self.label_separator == "none" else self.label_separator


@dataclass
class OptimizerSettings:
    name: str | None = None
    lr: float | None = key(None, "the first rate, falling linearly to 0; null: the model's", 0)
    weight_decay: float | None = key(
        None, "L2 strength; null: 0 for embeddings, by rows for classifiers", 0
    )


@dataclass
class TrainerSettings:
    epochs: int | None = key(None, "passes over the data; null: more for less data", 1, 1_000_000)
    threads: int | None = key(None, "null: every core that the process may use", 1, 1_024)
    device: Literal["auto", "cpu", "cuda"] = key("auto", "auto takes a GPU if there is one")
    backend: Literal["auto", "fused", "autograd"] = key("auto", "auto takes the fastest that fits")
    checkpoint_seconds: float = key(60.0, "time between checkpoints", 0)


@dataclass
class Settings:
    model: ModelSettings = field(default_factory=ModelSettings)
    data: DataSettings = field(default_factory=DataSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    seed: int = key(0, "with one thread, a seed fixes every bit of the result", 0, 2**32 - 1)
    out: str | None = key(None, "the run folder; null: a new one under outputs/")
    init: str | None = key(None, "a run or vector file to start from")
    freeze: bool = key(False, "keep the vectors from `init` as they are")
    given: frozenset[str] = frozenset()  # the keys that the user set

    def to_dict(self) -> dict[str, Any]:
        """The settings that apply to this model, as `resolve` takes them."""
        values = asdict(self)
        del values["given"]
        values["model"] = {name: values["model"][name] for name in preset("model", self.model.name)}
        return values

    @property
    def threads(self) -> int:
        ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return self.trainer.threads or max(1, usable_cores() // ranks)


SECTIONS: dict[str, Any] = {
    "model": ModelSettings,
    "data": DataSettings,
    "optimizer": OptimizerSettings,
    "trainer": TrainerSettings,
}
KEYS: dict[str, Field[Any]] = {
    prefix + entry.name: entry
    for prefix, section in [*((f"{name}.", cls) for name, cls in SECTIONS.items()), ("", Settings)]
    for entry in fields(section)
    if entry.metadata
}


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


@cache
def preset(group: str, name: str) -> dict[str, Any]:
    if name not in choices(group):
        raise W2VError(f"{group}={name} is not one of {', '.join(choices(group))}")
    text = (CONF / group / f"{name}.yaml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(text))


def flatten(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Nested settings as dotted keys, with `model: cbow` standing for `model.name`."""
    for name, value in values.items():
        if name in SECTIONS and isinstance(value, Mapping):
            yield from ((f"{name}.{inner}", item) for inner, item in value.items())
        else:
            yield f"{name}.name" if name in GROUPS else name, value


def as_yaml(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
