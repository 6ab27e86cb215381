"""Tables with a row for each item of an order."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import Document, whole_text
from w2v_torch.reading.columns import Batch, find_places
from w2v_torch.reading.label_sets import label_key

log = logging.getLogger(__name__)

_SAMPLE = 10_000  # rows


def gather_baskets(batches: Iterable[Batch], data: DataSettings, column: str) -> list[Document]:
    """The items of each value of `column`, in the table's order. Its rows may stand anywhere."""
    baskets: defaultdict[str, list[str]] = defaultdict(list)
    rows = incomplete = 0
    key_of = cache(lambda group: label_key(group) if group[0].isdecimal() else group)  # 7.0 is 7
    for batch in batches:
        rows += len(batch)
        for group, item in zip(_names(batch, column), _names(batch, data.text), strict=True):
            if group and item:
                baskets[key_of(group)].append(item)
            else:
                incomplete += 1
    log.info(f"{rows:,} rows make {len(baskets):,} groups")
    if incomplete:
        log.warning(f"dropped {incomplete:,} rows with no {column!r} or no {data.text!r}")
    if data.tokenizer == "items":
        return list(baskets.values())
    return ["\t".join(texts) for texts in baskets.values()]


def _names(batch: Batch, column: str) -> list[str]:
    found = map(batch.cells, find_places(batch.names, column, batch.where))
    names = (" ".join(map(whole_text, cells)) for cells in zip(*found, strict=True))
    return [name.replace("\xa0", " ").strip() for name in names]


def may_be_items(texts: list[Document]) -> bool:
    """Whether the texts are short and repeat, as the names of products do."""
    sample = texts[:_SAMPLE]
    if not all(isinstance(text, str) and len(text) < 100 for text in sample):
        return False
    return len(set(sample)) <= 0.7 * len(sample)


def refuse_long_format(batch: Batch, data: DataSettings) -> None:
    """An order has several items, seldom one twice, and an item comes in several orders."""
    items = batch.texts(data.text)[:_SAMPLE]
    for at, name in enumerate(batch.names):
        cells = batch.cells(at)[:_SAMPLE]
        if not all(isinstance(cell, str | int | float | None) for cell in cells):
            continue
        groups = list(map(whole_text, cells))
        pairs = len(set(zip(groups, items, strict=True)))
        if 1 < len(set(groups)) <= 0.7 * len(items) and pairs >= 0.9 * len(items):
            raise W2VError(
                f"each row of {batch.where} seems to be one item; set data.group_column={name} "
                "to make a basket of each, or =none to train on the rows as they are"
            )
