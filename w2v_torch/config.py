"""Every setting with its type, range and help. The defaults of each choice are in `conf/`."""

import codecs
import math
import numbers
import os
from collections.abc import Iterator, Mapping
from dataclasses import Field, asdict, dataclass, field, fields
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml

from w2v_torch.errors import W2VError, did_you_mean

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
    label_separator: str | None = key(None, "splits a cell into several labels; none: never")
    merge_labels: bool = key(True, "labels that differ only in letter case or spaces are one")
    min_count: int | None = key(None, "drop rarer words and features; null: by data size", 1)
    tokenizer: Literal["words", "whitespace", "items"] = key(
        "words", "the last two keep IDs as written, between spaces or between commas"
    )
    lowercase: bool | None = key(None, "null: true for `words` alone")
    encoding: str = key("utf-8", "of the text files")
    phrases: bool = key(False, "join collocations, as in new_york")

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
_DEFAULTS = Settings()
_IDENTITY = ("model.name", "model.kind", "model.rates", "data.name", "optimizer.name")
_CLASSIFIER_KEYS = (
    "data.label_column",
    "data.pair_column",
    "data.label_separator",
    "data.merge_labels",
    "data.validation_path",
)
_OURS = {  # for gensim's and fastText's names
    "vector_size": "dim", "size": "dim", "sg": "model", "ws": "window", "neg": "negatives",
    "alpha": "lr", "iter": "epochs", "workers": "threads", "ns_exponent": "noise_exponent",
}  # fmt: skip
_DESCENT_KEYS = ("optimizer.name", "optimizer.lr", "optimizer.weight_decay", "trainer.epochs")


def usable_cores() -> int:
    """The cores that this process may use, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores or 1, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no container, or a quota of "max"
        return cores or 1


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


def check_key(name: str) -> None:
    if name not in KEYS and name not in _IDENTITY:
        same_ending = [known for known in KEYS if known.split(".")[-1] == name.split(".")[-1]]
        hint = f"; did you mean {same_ending[0]!r}?" if same_ending else did_you_mean(name, KEYS)
        raise W2VError(f"unknown key {name!r}{hint or '; `w2v --help` lists the keys'}")


def from_keywords(keywords: Mapping[str, Any]) -> Settings:
    """Settings from the last parts of their keys, as `train` takes them."""
    full = {name.split(".")[-1]: name for name in [*KEYS, *GROUPS]}
    for name in keywords:
        if name not in full:
            hint = f"; here it is {_OURS[name]!r}" if name in _OURS else did_you_mean(name, full)
            raise W2VError(f"unknown keyword {name!r}{hint}")
    return resolve({full[name]: value for name, value in keywords.items()})


def resolve(values: Mapping[str, Any]) -> Settings:
    """Lay `values` over the defaults of the chosen model, data and optimizer, and check them."""
    given = dict(flatten(values))
    model = preset("model", given.get("model.name") or ModelSettings.name)
    data = preset("data", given["data.name"]) if given.get("data.name") else {}
    settings = Settings(given=frozenset(given))
    for name, value in (dict(flatten({"model": model, "data": data})) | given).items():
        check_key(name)
        section, _, last = name.rpartition(".")
        if section == "model" and last not in model:
            taken = ", ".join(other for other in model if f"model.{other}" in KEYS)
            raise W2VError(f"{name} does not apply to model={model['name']}, which takes {taken}")
        if name in KEYS:
            value = _checked(name, value)
        if value is not None or name in KEYS:
            setattr(getattr(settings, section) if section else settings, last, value)
    _check_together(settings)
    return settings


def alternatives(name: str) -> list[Any]:
    """The types and literal values that a key accepts."""
    kind = KEYS[name].type
    kinds = [kind] if get_origin(kind) is Literal else get_args(kind) or [kind]
    return [
        item
        for one in kinds
        for item in (get_args(one) if get_origin(one) is Literal else [get_origin(one) or one])
    ]


def describe_values(name: str) -> str:
    low, high = KEYS[name].metadata["low"], KEYS[name].metadata["high"]
    span = f" from {low:,} to {high:,}" if high < math.inf else f" from {low:,}"
    words = {int: f"a whole number{span}", float: f"a number{span}", bool: "true or false"}
    words |= {str: "text", dict: "a mapping", type(None): "null"}
    return " or ".join(words.get(one, one) for one in alternatives(name))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _checked(name: str, value: Any) -> Any:
    allowed, limits = alternatives(name), KEYS[name].metadata
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if _is_number(value) and limits["low"] <= value <= limits["high"]:
        if float in allowed:
            return float(value)
        if int in allowed and value == int(value):
            return int(value)
    if isinstance(value, Mapping) and dict in allowed:
        weights = {str(label): float(w) for label, w in value.items() if _is_number(w) and w > 0}
        if len(weights) == len(value):
            return weights
    is_plain = isinstance(value, str | bool | None) and value != ""
    if is_plain and (type(value) in allowed or value in allowed):
        return value
    raise W2VError(f"{name}={value!r}: it must be {describe_values(name)}")


def _check_together(settings: Settings) -> None:
    """Refuse what the chosen model would have to ignore."""
    model, optimizer = settings.model, settings.optimizer
    unused = [] if model.kind == "classifier" else [*_CLASSIFIER_KEYS]
    if not model.rates:
        unused += [*_DESCENT_KEYS, "trainer.backend"]
        unused += ["trainer.device"] if settings.trainer.device == "cuda" else []
    if not model.rates or model.kind != "vectors":
        unused += ["init"]
    for name in unused:
        if (value := attrgetter(name)(settings)) != attrgetter(name)(_DEFAULTS):
            shown = f"{name.removesuffix('.name')}={value}"
            fix = "; for a classifier, add model=softmax_regression" * (name in _CLASSIFIER_KEYS)
            raise W2VError(f"{shown} does not apply to model={model.name}{fix}")
    if model.rates:
        optimizer.name = preset("optimizer", optimizer.name or next(iter(model.rates)))["name"]
        if optimizer.name not in model.rates:
            taken = ", ".join(model.rates)
            raise W2VError(f"optimizer={optimizer.name}: model={model.name} takes {taken}")
        optimizer.lr = model.rates[optimizer.name] if optimizer.lr is None else optimizer.lr
    if settings.freeze and not settings.init:
        raise W2VError("freeze=true needs init=RUN, the vectors to keep")
    if model.max_n and model.max_n < model.min_n:
        raise W2VError(f"model.max_n={model.max_n} is under model.min_n={model.min_n}")
    try:
        "".encode(codecs.lookup(settings.data.encoding).name)
    except LookupError:
        raise W2VError(f"data.encoding={settings.data.encoding} is no known encoding") from None
