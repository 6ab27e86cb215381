"""The one way of reading input: from a path, texts, token lists or a DataFrame to documents."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading import files, tables
from w2v_torch.reading.columns import Row, as_text, count_named
from w2v_torch.reading.delimited import DELIMITERS, split_line
from w2v_torch.text.blocks import Block, document_blocks, regrouped
from w2v_torch.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

LABEL_PREFIX = "__label__"
Source = str | os.PathLike[str] | Iterable[Any]


@dataclass
class Tally:
    """What a run read and what it left out."""

    rows: int = 0
    rows_dropped: int = 0
    tokens: int = 0
    tokens_dropped: int = 0

    def report(self, aloud: bool = True) -> None:
        """`aloud` makes dropped rows a warning, which Python callers see too."""
        message = f"read {self.rows:,} rows and {self.tokens:,} tokens; "
        message += f"dropped {self.rows_dropped:,} empty or incomplete rows "
        message += f"and {self.tokens_dropped:,} rare or overlong tokens"
        log.log(logging.WARNING if self.rows_dropped and aloud else logging.INFO, message)


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_frame(source: object) -> bool:
    return hasattr(source, "columns")


def column_names(data: DataSettings, labelled: bool) -> list[str]:
    """The columns to read: the text, its pair if it has one, then the label if it is wanted."""
    names = [data.text_column or "text", *filter(None, [data.pair_column])]
    return [*names, data.label_column or "label"] if labelled else names


def read_rows(
    source: Any,
    data: DataSettings,
    labelled: bool,
    whole_files: bool = True,
    also: Sequence[str] = (),
) -> Iterator[list[Row]]:
    """Batches of rows with the cells of `column_names` and `also`, from a path or a DataFrame.

    With `whole_files`, each text file in a folder of folders is one row, labelled by its folder.
    """
    columns = [*column_names(data, labelled), *also]
    if is_frame(source):
        yield from _in_batches(tables.frame_rows(source, columns), data)
        return
    paths, root = files.find_files(source), files.locate(source)
    subfolders = {path.relative_to(root).parts[0] for path in paths if root in path.parent.parents}
    by_folder = whole_files and len(subfolders) > (0 if labelled else 1)
    for path in paths:
        rows, text = _open(path, data, columns)
        if rows is not None:
            yield from _in_batches(rows, data)
        elif by_folder and not data.pair_column and not also:
            label = path.relative_to(root).parts[0] if path.parent != root else ""
            yield [["".join(text), label][: len(columns)]]
        elif len(columns) > 1:
            lines = chain.from_iterable(files.line_batches(text, path))
            yield from _in_batches(tables.parse_table(lines, path, columns), data)
        else:
            yield from ([[line] for line in lines] for lines in files.line_batches(text, path))


def read_documents(source: Any, data: DataSettings) -> Iterable[Any]:
    """Each row's text, whole."""
    if not is_path(source) and not is_frame(source):
        return list(source)
    return (row[0] for batch in read_rows(source, data, False, whole_files=False) for row in batch)


def read_blocks(source: Any, data: DataSettings) -> Iterator[Block]:
    """A corpus, a few megabytes at a time. A block of text may end in the middle of a line."""
    if is_frame(source):
        rows = tables.frame_rows(source, column_names(data, labelled=False))
        source = (as_text(row[0], keep_lists=True) for row in rows)
    if not is_path(source):
        if not isinstance(source, Iterable):
            raise W2VError(f"expected a path, texts or token lists, not {type(source).__name__}")
        return document_blocks(source)
    pieces = chain.from_iterable(_corpus_text(path, data) for path in files.find_files(source))
    return regrouped(pieces, ",;" if data.tokenizer == "items" else " \t")


def _in_batches(rows: Iterable[Row], data: DataSettings) -> Iterator[list[Row]]:
    """To `words`, a list in a text's place is of sentences. To the others it is of tokens."""
    batch, size = [], 0
    texts, keep_lists = range(len(column_names(data, labelled=False))), data.tokenizer != "words"
    for row in rows:
        for at in texts:
            if not isinstance(row[at], str):
                row[at] = as_text(row[at], keep_lists)
        batch.append(row)
        size += len(row[0]) + 100
        if size > files.BLOCK:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _open(
    path: Path, data: DataSettings, columns: list[str]
) -> tuple[Iterator[Row] | None, Iterator[str]]:
    """The file's rows if it has columns, else its text."""
    if files.suffix(path) in tables.TABLE_SUFFIXES and not _is_bare_items(path, data):
        return tables.read_table(path, columns, data.encoding), iter(())
    text = files.read_text(path, data.encoding)
    start = next(text, "")
    text = chain([start], text)
    first = start[:10_000].lstrip().partition("\n")[0]
    lines = chain.from_iterable(files.line_batches(text, path))
    is_fasttext = any(word.startswith(LABEL_PREFIX) for word in first.split())
    if is_fasttext and columns[1:] in ([], [data.label_column or "label"]):
        return (_fasttext_row(line)[: len(columns)] for line in lines if line.strip()), text
    if _is_header(first, data):
        return tables.parse_table(lines, path, columns), text
    return None, text


def _is_header(line: str, data: DataSettings) -> bool:
    """A file with no table suffix is a table if its first line names two of the columns."""
    columns, needed = column_names(data, labelled=True), 1 if data.text_column else 2
    splits = (split_line(line, one) for one in DELIMITERS)
    return any(len(cells) > 1 and count_named(cells, columns) >= needed for cells in splits)


def _is_bare_items(path: Path, data: DataSettings) -> bool:
    """Whether each row of a CSV is a list of items. A header's names would not come again."""
    is_delimited = files.suffix(path) in (".csv", ".tsv")
    if data.tokenizer != "items" or data.text_column or not is_delimited:
        return False
    lines = next(files.read_text(path, data.encoding), "").split("\n")[:5_000]
    rows = list(map(Tokenizer("items", lowercase=False).split, lines))
    at = next((at for at, cells in enumerate(rows) if len(cells) > 1), 0)  # below any title
    if any(count_named(cells, ["text"]) for cells in rows[: at + 1]):
        return False
    has_index = lines[at].startswith(tuple(DELIMITERS))  # as pandas writes by default
    if has_index or set(rows[at]).isdisjoint(chain.from_iterable(rows[at + 1 :])):
        raise W2VError(
            f"{path}, line {at + 1}: {lines[at][:60]!r} may be a header; if so, name the column "
            "with data.text_column=, and if not, rename the file to .txt"
        )
    return True


def _fasttext_row(line: str) -> Row:
    words = line.split()
    labels = [word.removeprefix(LABEL_PREFIX) for word in words if word.startswith(LABEL_PREFIX)]
    text = " ".join([word for word in words if not word.startswith(LABEL_PREFIX)])
    return [text, labels]


def _corpus_text(path: Path, data: DataSettings) -> Iterator[Block]:
    columns = column_names(data, labelled=False)
    rows, text = _open(path, data, columns)
    if rows is None and data.text_column:
        lines = chain.from_iterable(files.line_batches(text, path))
        rows = tables.parse_table(lines, path, columns)
    if rows is not None:
        yield from document_blocks(row[0] for batch in _in_batches(rows, data) for row in batch)
        return
    last = "\n"
    for last in text:
        yield last
    if not last.endswith("\n"):
        yield "\n"
