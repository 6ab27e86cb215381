"""What a text file holds: a table, JSON, fastText's lines, or plain lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading import files, header
from w2v_torch.reading.columns import Batch, find_places, missing, parts
from w2v_torch.reading.delimited import DelimitedBody
from w2v_torch.reading.header import DELIMITERS, HEADER_SEARCH, Line
from w2v_torch.reading.records import record_in

LABEL_PREFIX = "__label__"
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ITEM = re.compile(r"""[^\s,;|"'\[\]()](?:[^\t,;|"'\[\]()]*[^\s,;|"'\[\]()])?""")
_TOP = 1 << 20  # characters in which to look for a header
_SURELY_A_TABLE = "set data.header=true (after training, --header true) if it is a table"


class TextFile:
    """An open file, and what its first lines say about it."""

    def __init__(self, path: Path, data: DataSettings) -> None:
        self.path, self.data, self.suffix = path, data, files.suffix(path)
        self.start, self.rest = "", files.read_text(path, data.encoding)
        self._look_at(1 if path == files.STDIN else HEADER_SEARCH)  # a pipe is answered at once

    def _look_at(self, lines: int) -> None:
        while self.start.count("\n", 0, _TOP) < lines and len(self.start) < _TOP:
            if not (piece := next(self.rest, "")):
                break
            self.start += piece
        self.top = self.start[:_TOP].split("\n", HEADER_SEARCH)[:HEADER_SEARCH]
        self.filled = list(filter(str.strip, self.top))
        self.__dict__.pop("lines", None)

    @property
    def pieces(self) -> Iterator[str]:
        return chain([self.start], self.rest)

    @cached_property
    def lines(self) -> list[Line]:
        """The top, as each delimiter would split it."""
        return [line for one in DELIMITERS for line in header.split_lines(self.top, one)]

    def blocks(self) -> Iterator[str]:
        return files.whole_lines(self.pieces, self.path)

    def is_json(self) -> bool:
        if self.suffix in JSON_SUFFIXES:
            return True
        return bool(self.filled) and self.filled[0][0] == "{" and bool(record_in(self.filled[0]))

    def is_fasttext(self) -> bool:
        if self.data.header is not None or not any(LABEL_PREFIX in line for line in self.filled):
            return False
        labels = [_fasttext_row(line)[1] for line in self.filled]
        is_usual = bool(labels[0]) or 2 * sum(map(bool, labels)) > len(labels)
        if not is_usual or header.find_header(self.lines, [self.data.text_column or "text"]):
            return False
        if all(re.search("[,;|]", " ".join(some)) for some in labels if some):
            raise W2VError(
                f"{self.path} has labels that run into its text; if it is a table, set "
                "data.header=false and name its columns by number, from 1"
            )
        return True

    def is_table(self, text_column: str) -> bool:
        """For a caller that wants only the text, which plain lines would give too."""
        data = self.data
        if self.suffix in DELIMITED_SUFFIXES:
            is_bare = data.tokenizer == "items" and not data.text_column and not data.header
            return not (is_bare and self._is_bare_items())
        if data.header is not None:
            return data.header or (bool(data.text_column) and self._is_bare_table())
        if not any(part.lower() in "\n".join(self.top).lower() for part in _words(text_column)):
            return False
        found = header.find_header(self.lines, [text_column])
        if not found or found.filled < 2:
            return False
        self._look_at(HEADER_SEARCH)
        rows = [line for line in self.lines if line.delimiter == found.delimiter and line.filled]
        is_cut = len(self.top) == HEADER_SEARCH or len(self.start) > _TOP
        rows = [line for line in (rows[:-1] if is_cut else rows) if line.end > found.end]
        is_even = all(len(line.cells) == len(found.cells) for line in rows)
        if f"{found.delimiter} " in self.top[found.end - 1]:  # as in a sentence
            return is_even and bool(rows) and not any(" " in n.strip() for n in found.cells)
        if not is_even and found.end == 1:
            raise W2VError(
                f"{self.path} begins like a table, but its lines differ in width; "
                f"{_SURELY_A_TABLE}, or false if it is plain text"
            )
        return is_even and bool(rows)

    def _is_bare_table(self) -> bool:
        """In a sentence, a space follows the comma."""
        steady = header.steady_delimiters(self.lines)
        return any(not re.search(f"^[^{one}]*[{one}] ", self.filled[0]) for one in steady)

    def _is_bare_items(self) -> bool:
        """Whether each line of a CSV is a basket. A header's names would not come again."""
        if self.data.header is None and header.find_header(self.lines, ["text"]):
            return False
        lines = [line for line in self.start.split("\n", 5_000)[:5_000] if line.strip()]
        baskets = [_ITEM.findall(line) for line in lines]
        at = next((at for at, items in enumerate(baskets) if len(items) > 1), 0)  # below any title
        if self.data.header is False or not lines:
            return True
        comes_again = not set(baskets[at]).isdisjoint(chain.from_iterable(baskets[at + 1 :]))
        if comes_again and not lines[at].startswith(tuple(DELIMITERS)):  # as pandas' index does
            return True
        raise W2VError(
            f"{self.path}: {lines[at][:60]!r} may be a header; if so, name the column with "
            "data.text_column=, and data.group_column= if each row is one item of an order; "
            "if not, set data.header=false"
        )

    def table(self, columns: Sequence[str], passed_over: Counter[str]) -> Iterator[Batch]:
        self._look_at(HEADER_SEARCH)
        if not self.filled and len(self.top) < HEADER_SEARCH:
            return
        found = self._numbered(columns) if self.data.header is False else self._header(columns)
        delimiter = found.delimiter
        if len(found.cells) == 1:
            delimiter = "," if self.suffix == ".csv" else "\t"
        passed_over["lines above the header"] += sum(
            line.delimiter == found.delimiter and line.end < found.end for line in self.lines
        )
        blocks = self.blocks()
        start = next(blocks).split("\n", found.end)[-1]
        body = DelimitedBody(self.path, found.cells, delimiter, found.end + 1)
        first = find_places(found.cells, columns[0], self.path)[0]
        is_spaced = bool(found.end) and f"{delimiter} " in self.top[found.end - 1]
        for batch in body.batches(chain([start], blocks), passed_over):
            for at in range(len(found.cells)) if is_spaced else ():
                batch.columns[at] = [cell.lstrip(" ") for cell in batch.cells(at)]
            yield header.only_rows(batch, first, passed_over)

    def _header(self, columns: Sequence[str]) -> Line:
        found = header.find_header(self.lines, columns, bool(self.data.header))
        if found is None:
            raise header.no_header(self.lines, columns, self.path)
        return found

    def _numbered(self, columns: Sequence[str]) -> Line:
        """The header that a table without one is read with."""
        given = self.data.delimiter
        steady = [given] if given else header.steady_delimiters(self.lines) or [","]
        if len(steady) > 1:
            raise W2VError(
                f"{self.path} may be separated by {steady[0]!r} or by {steady[1]!r}; "
                "say which with data.delimiter= (after training, --delimiter)"
            )
        width = header.usual_width(header.split_lines(self.top, steady[0]))
        names = [str(at + 1) for at in range(width)]
        if width == 1 and not self.data.text_column:
            names = [columns[0]]
        if absent := missing(names, columns):
            raise W2VError(
                f"{self.path} has no column {absent[0]!r}: with data.header=false, "
                f"data.text_column= and data.label_column= are numbers from 1 to {width}"
            )
        return Line(0, names, steady[0])

    def fasttext(self, names: list[str], passed_over: Counter[str]) -> Iterator[Batch]:
        for lines in files.line_batches(self.pieces, self.path):
            rows = [_fasttext_row(line) for line in lines if line.strip()]
            passed_over["empty rows"] += len(lines) - len(rows)
            yield Batch(self.path, names, [[row[at] for row in rows] for at in (0, 1)], "lines")


def _words(column: str) -> list[str]:
    return [word for part in parts(column) for word in part.replace("_", " ").split()]


def _fasttext_row(line: str) -> tuple[str, list[str]]:
    words = line.split()
    labels = [word.removeprefix(LABEL_PREFIX) for word in words if word.startswith(LABEL_PREFIX)]
    return " ".join([word for word in words if not word.startswith(LABEL_PREFIX)]), labels
