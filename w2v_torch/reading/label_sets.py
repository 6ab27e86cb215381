"""When two labels are the same, and which labels a classifier has."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError, did_you_mean

log = logging.getLogger(__name__)

MAX_LABELS = 20_000
# No leading zero, since `007` is a code. No comma before three digits, since `1,000` is not one.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,20})?(\.\d+|,\d\d?|(?<=\d))(e[-+]\d\d?)?", re.ASCII)
_TYPESET = str.maketrans("‘’‐‑–−", "''----")


def label_key(label: str) -> str:
    """The same for labels that differ in case, spaces, invisible marks or a number's spelling."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).translate(_TYPESET).replace("İ", "i")
        label = "".join(letter for letter in label if unicodedata.category(letter) != "Cf")
    key = " ".join(label.split()).casefold()
    if _NUMBER.fullmatch(key):
        return f"{Decimal(key.replace(',', '.')).normalize():f}"
    return key


def choose_labels(rows: Sequence[tuple[str, ...]], data: DataSettings) -> list[str]:
    """The labels in order. Of the spellings of one label, the commonest stays."""
    counts = Counter(chain.from_iterable(rows))
    names = _usual_spellings(counts) if data.merge_labels else sorted(counts)
    if len(names) == 1 and all(rows):
        raise W2VError(f"every row has the label {names[0][:60]!r}; a classifier needs two or more")
    if not data.label_separator and max(map(len, rows)) == 1:
        _refuse_lists(names)
    if len(names) > MAX_LABELS:
        raise W2VError(
            f"{len(names):,} labels are over the limit of {MAX_LABELS:,}; check the label column"
        )
    if 2 * len(names) > len(rows) > 40:
        log.warning(
            f"there are {len(names):,} labels for {len(rows):,} rows; is it the right column?"
        )
    return names


def _usual_spellings(counts: Counter[str]) -> list[str]:
    keys = {name: label_key(name) for name in counts}
    for name, key in keys.items():
        if re.fullmatch(r"\d+\.\d+", key):  # side by side, 3.1 and 3.10 are versions or sections
            keys[name] = name
    usual = {keys[name]: name for name in sorted(sorted(counts), key=counts.__getitem__)}
    if others := sorted(name for name in counts if usual[keys[name]] != name):
        log.warning(
            f"read {others[0]!r} as {usual[keys[others[0]]]!r} (spellings merged: "
            f"{len(others):,}); data.merge_labels=false keeps them apart"
        )
    return sorted(usual.values())


def _refuse_lists(names: list[str]) -> None:
    """Labels that are many combinations of far fewer parts are probably lists of tags."""
    for separator in ",;| ":
        parts = {part.strip() for name in names for part in name.split(separator)}
        are_two_part_names = separator == " " and len({name.count(" ") for name in names}) == 1
        are_many = 2 * len(parts) < len(names) and not are_two_part_names
        joins_labels = separator != " " and not parts.difference(names) and len(parts) < len(names)
        if are_many or joins_labels:
            example = next(name for name in names if separator in name)
            raise W2VError(
                f"labels such as {example[:60]!r} look like lists of tags; set "
                f"data.label_separator={separator!r} to split them, or =none to keep them whole"
            )


def number_labels(
    labels: Iterable[str], names: Sequence[str], merge: bool
) -> tuple[dict[str, int], list[str]]:
    """Each label's place in `names`, and those names followed by any that are new."""
    places, extended = {name: at for at, name in enumerate(names)}, list(names)
    key = label_key if merge else str
    by_key = {key(name): at for name, at in places.items()}
    for label in sorted(set(labels).difference(names)):
        places[label] = by_key.setdefault(key(label), len(extended))
        if places[label] == len(extended):
            extended.append(label)
    return places, extended


def find_label(label: Any, labels: Sequence[Any], merge: bool, problem: str) -> int:
    names = list(map(str, labels))
    at = number_labels([str(label)], names, merge)[0][str(label)]
    if at == len(names):
        raise W2VError(f"{problem} {label!r}{did_you_mean(str(label), names)}")
    return at
