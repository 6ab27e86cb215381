"""The shared keys, each with its type, range and help. A family adds those of its models."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

lazy from torch import nn

from w2v_torch.config.keys import key, keys_of
from w2v_torch.config.targets import dotted_name, import_target
from w2v_torch.hardware import usable_cores

IN_MEMORY = "(in memory)"  # in place of the path of a model that Python code gave
Figure = Literal[
    "quality/hit_rate",
    "loss/validation", "loss/held_out", "quality/validation_accuracy", "quality/test",
    "quality/wordsim353", "loss/test", "loss/train",
]  # fmt: skip


class Inputs(NamedTuple):
    """What a run is given beside its settings."""

    data: Any = None
    labels: Any = None
    models: Mapping[str, Any] = {}  # for the keys whose value is `IN_MEMORY`
    weights: Any = None  # of the rows
    validation: Any = None  # a table, or texts and their labels
    earlier: Any = None  # the stopped run's model, whose rules and numbering a resumed run keeps


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """A family extends this with its keys. A model takes those in its file in `conf/model/`."""

    name: str
    target: Any = None  # the dotted name of one of ours, or a user's class
    own: Mapping[str, Any] = field(default_factory=dict)  # the arguments of a user's class
    takes: tuple[str, ...] = ()
    rates: Mapping[str, float] = field(default_factory=dict)  # of each optimizer; the first leads

    needs: ClassVar[tuple[str, ...]] = ()  # the methods of a user's module; none if it takes none
    own_rates: ClassVar[Mapping[str, float]] = {}  # for a user's module that extends none of ours
    paths: ClassVar[tuple[str, ...]] = ()  # the keys that name a file

    @property
    def is_own(self) -> bool:
        return isinstance(self.target, type)

    @property
    def recommends(self) -> bool:
        """Whether its result can predict the rest of a basket."""
        return False

    @property
    def definition(self) -> Any:
        """The module's class, or the function of a model that only counts."""
        return import_target(self.target)

    def to_dict(self) -> dict[str, Any]:
        """A user's class is named under `class`, which, unlike `_target_`, is never imported."""
        named = {"class": dotted_name(self.target)} if self.is_own else {}
        ours = {name: getattr(self, name) for name in self.takes}
        return {"name": self.name, **named, **ours, **self.own}

    def settle(self, settings: Settings) -> Settings:
        """Refuse keys that conflict, and return the defaults that follow from other keys."""
        return settings

    def unused(self, settings: Settings) -> dict[str, str]:
        """The keys that would have no effect, each with the reason."""
        return {}

    def gains_from_gpu(self, settings: Settings) -> bool:
        return bool(self.rates)

    def small_module(self) -> Any:
        """A stand-in for the module, to ask about before any data is read."""
        try:
            return self.target(16, 8, **self.own)
        except Exception:  # it may need the true sizes, and then it is asked later
            return nn.Module()

    def prepare(self, settings: Settings, inputs: Inputs, device: Any) -> Any:
        """Read the data, and return a `Task` to train or a model that is already fitted."""
        raise NotImplementedError


@dataclass(frozen=True)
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
    weight_column: str | None = key(None, "how much each row counts for a classifier")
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
    baskets: bool | None = key(None, "hold some out, for a hit rate; null: with `items`")

    @property
    def has_baskets(self) -> bool:
        return self.tokenizer == "items" if self.baskets is None else self.baskets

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


@dataclass(frozen=True)
class OptimizerSettings:
    name: str | None = None  # one of the choices, or a class's dotted name
    target: Any = None  # that class
    own: Mapping[str, Any] = field(default_factory=dict)  # its arguments
    lr: float | None = key(None, "the rate before the schedule; null: the model's", 0)
    weight_decay: float | None = key(
        None, "L2 strength; null: 0 for embeddings, by rows for classifiers", 0
    )

    @property
    def is_plain_sgd(self) -> bool:
        return self.name == "sgd" and not self.own


@dataclass(frozen=True)
class ScheduleSettings:
    name: str = "linear"
    target: Any = None  # a user's function from the share of the run to a share of the rate
    own: Mapping[str, Any] = field(default_factory=dict)
    warmup: float = key(0.0, "the share of the run over which the rate rises from 0", 0, 1)


@dataclass(frozen=True)
class TrainerSettings:
    epochs: int | None = key(None, "passes over the data; null: more for less data", 1, 1_000_000)
    batch_size: int | None = key(None, "windows or rows in an autograd step; null: by data", 1)
    threads: int | None = key(None, "null: every core that the process may use", 1, 1_024)
    device: Literal["auto", "cpu", "cuda"] = key("auto", "auto takes a GPU if it is faster")
    backend: Literal["auto", "fused", "autograd"] = key("auto", "auto takes the fastest that fits")
    checkpoint_seconds: float = key(60.0, "time between checkpoints", 0)


@dataclass(frozen=True)
class Settings:
    model: Any  # a family's `ModelSettings`
    data: DataSettings = DataSettings()
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    trainer: TrainerSettings = TrainerSettings()
    seed: int = key(0, "with one thread, a seed fixes every bit of the result", 0, 2**32 - 1)
    out: str | None = key(None, "the run folder; null: a new one under outputs/")
    init: str | None = key(None, "a run or vector file to start from")
    freeze: bool = key(False, "keep the vectors from `init` as they are")
    objective: Figure | None = key(None, "what a sweep ranks by; null: a held-out figure")
    given: tuple[str, ...] = ()  # the keys that the user set
    swept: tuple[str, ...] = ()  # those that differ between the trials of a sweep
    always_kept: bool = False  # as on the command line, where no `out` means a new folder

    def where(self, section: str, **values: Any) -> Settings:
        """A copy with other values in one section."""
        return replace(self, **{section: replace(getattr(self, section), **values)})

    def to_dict(self) -> dict[str, Any]:
        """As `resolve` takes them."""
        values = {"model": self.model.to_dict()}
        for name in SHARED_SECTIONS:
            section = getattr(self, name)
            named = {"name": section.name} if hasattr(section, "name") else {}
            keys = {key: getattr(section, key) for key in keys_of(section)}
            values[name] = named | keys | dict(getattr(section, "own", {}))
        return values | {key: getattr(self, key) for key in keys_of(self)}

    @property
    def is_kept(self) -> bool:
        return bool(self.out) or self.always_kept

    @property
    def threads(self) -> int:
        ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return self.trainer.threads or max(1, usable_cores() // ranks)


SHARED_SECTIONS: dict[str, Any] = {
    "data": DataSettings,
    "optimizer": OptimizerSettings,
    "schedule": ScheduleSettings,
    "trainer": TrainerSettings,
}
SHARED_KEYS = {
    name: entry
    for section, keys in SHARED_SECTIONS.items()
    for name, entry in keys_of(keys, f"{section}.").items()
} | keys_of(Settings)
