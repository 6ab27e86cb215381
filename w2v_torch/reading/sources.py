"""The one way of reading input: from any file or Python container to batches of named columns.

Every row is in a batch, or is counted in the log with the reason.
"""

import logging
import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading import files
from w2v_torch.reading.binary_tables import WORKBOOK_SUFFIXES, read_parquet, read_workbook
from w2v_torch.reading.cells import Document
from w2v_torch.reading.columns import Batch, find_places, listed, matches, missing
from w2v_torch.reading.containers import read_container
from w2v_torch.reading.folders import folder_labels, partitions
from w2v_torch.reading.records import read_json
from w2v_torch.reading.text_files import DELIMITED_SUFFIXES, JSON_SUFFIXES, TextFile

log = logging.getLogger(__name__)

Source = str | os.PathLike[str] | Iterable[Any]
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")
_NOTES = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)


@dataclass
class Wanted:
    """What a caller wants of a source, beside each row's text."""

    labels: bool = False
    others: Sequence[str] = ()  # more columns, by name
    every_column: bool = False  # also those that a format could leave unread
    corpus: bool = False  # plain text comes as `Batch.prose`, and a file is never one row
    tokens: Container[str] = ()  # known to be single ones, although they may hold spaces


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def read_batches(source: Any, data: DataSettings, wanted: Wanted) -> Iterator[Batch]:
    columns = [*data.text_columns, *([data.labels] if wanted.labels else []), *wanted.others]
    if is_path(source):
        batches = _Files(data, wanted, columns).read(source)
    else:
        batches = read_container(source, data, columns, wanted.tokens)
    has_told = wanted.every_column
    for batch in batches:
        if batch.origin in ("table", "frame") and not has_told:
            used = [at for c in columns for at in find_places(batch.names, c, batch.where, True)]
            log.info(f"{batch.where}: reading {listed([batch.names[at] for at in used])}")
            has_told = True
        if len(batch) or batch.prose:
            yield batch


def documents_in(batch: Batch, column: str, data: DataSettings, of_words: bool) -> list[Document]:
    """To `words`, a list in a table is of sentences, except in a frame for a model `of_words`."""
    in_memory = ("list", "frame") if of_words else ("list",)
    return batch.texts(column, data.tokenizer != "words" or batch.origin in in_memory)


def read_documents(source: Any, data: DataSettings, tokens: Container[str] = ()) -> list[Document]:
    """Each row's text, for a model of words."""
    batches = read_batches(source, data, Wanted(tokens=tokens))
    return list(chain.from_iterable(documents_in(b, data.text, data, True) for b in batches))


@dataclass
class _Files:
    data: DataSettings
    wanted: Wanted
    columns: list[str]
    passed_over: Counter[str] = field(default_factory=Counter)

    def read(self, source: str | os.PathLike[str]) -> Iterator[Batch]:
        paths, root = files.find_files(source), files.locate(source)
        if root.is_dir() and any(files.suffix(path) in TABLE_SUFFIXES for path in paths):
            notes = [path for path in paths if _NOTES.fullmatch(path.name)]
            self.passed_over.update(f"file {path.name}" for path in notes)
            paths = [path for path in paths if path not in notes]
        if len(paths) > 1:
            log.info(f"reading {len(paths):,} files: {listed([path.name for path in paths], 4)}")
        classes = self._classes(root, paths)
        for path in paths:
            constants = partitions(path)
            columns = self.columns[:1] + missing(list(constants), self.columns[1:])
            columns = columns if constants else self.columns
            for batch in self._read_file(path, columns, classes.get(path)):
                added = [name for name in constants if not matches(batch.names, name)]
                batch.columns += [[constants[name]] * len(batch) for name in added]
                batch.names = batch.names + added
                yield batch
        if counts := [f"{n:,} {reason}" for reason, n in self.passed_over.items() if n]:
            log.warning(f"{os.fspath(source)}: passed over {'; '.join(counts)}")

    def _classes(self, root: Path, paths: list[Path]) -> dict[Path, str]:
        """In a folder of folders, each text file is one row, and its folder is its label."""
        texts = [path for path in paths if files.suffix(path) not in TABLE_SUFFIXES]
        tops = {path.relative_to(root).parts[0] for path in texts if root in path.parent.parents}
        if self.wanted.corpus or len(tops) < (1 if self.wanted.labels else 2):
            return {}
        if not self.wanted.labels:
            return dict.fromkeys(texts, "")
        return folder_labels(root, texts, self.data.label_column)

    def _read_file(self, path: Path, columns: list[str], label: str | None) -> Iterable[Batch]:
        data, wanted, suffix = self.data, self.wanted, files.suffix(path)
        named = [] if wanted.every_column else columns
        if suffix in WORKBOOK_SUFFIXES:
            return read_workbook(path, columns, data.header, self.passed_over)
        if suffix == ".parquet":
            return read_parquet(path, named)
        file, names = TextFile(path, data), [data.text, data.labels]
        if suffix in JSON_SUFFIXES or (label is None and file.is_json()):
            return read_json(file.blocks(), path, named)
        if file.is_fasttext() and not missing(names, columns):
            return file.fasttext(names, self.passed_over)
        if label is not None and not missing(names, columns) and not file.is_table(data.text):
            return [Batch(path, names, [["".join(file.pieces)], [label]], "lines")]
        is_named = wanted.corpus and data.text_column and data.header is not False
        if len(columns) > 1 or is_named or file.is_table(data.text):
            return file.table(columns, self.passed_over)
        if data.header is False and data.text_column and wanted.corpus:
            raise W2VError(f"{path} has no columns, so data.text_column does not apply")
        if wanted.corpus:
            return _prose(file)
        lines = files.line_batches(file.pieces, path)
        return (Batch(path, [data.text], [some], "lines") for some in lines)


def _prose(file: TextFile) -> Iterator[Batch]:
    last = ""
    for last in file.pieces:
        yield Batch(file.path, [], [], "lines", prose=last)
    if last and not last.endswith("\n"):
        yield Batch(file.path, [], [], "lines", prose="\n")
