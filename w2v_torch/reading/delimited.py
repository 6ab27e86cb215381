"""The body of a CSV or TSV file, which pyarrow parses.

pyarrow lets a stray quote swallow the rows after it, so the quotes are checked first.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow.csv

from w2v_torch.errors import W2VError
from w2v_torch.hardware import usable_cores
from w2v_torch.reading.columns import Batch
from w2v_torch.reading.files import MAX_LINE
from w2v_torch.threads import map_ahead

_QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_UNUSED = "\x1f"  # one column needs no separator, so any is a part of its text


@dataclass
class DelimitedBody:
    path: Path
    names: list[str]
    delimiter: str
    line: int  # the number of the next one

    def __post_init__(self) -> None:
        self.is_tsv = self.delimiter == "\t"
        if len(self.names) == 1:
            self.delimiter = _UNUSED

    def batches(self, blocks: Iterable[str], passed_over: Counter[str]) -> Iterator[Batch]:
        """`blocks` are of whole lines."""
        for batch, short in map_ahead(self._parse, self._rows(blocks), usable_cores()):
            passed_over["missing cells at the ends of rows"] += short
            yield batch

    def _rows(self, blocks: Iterable[str]) -> Iterator[tuple[bytes, int]]:
        """Blocks of whole rows, each with the number of its first line."""
        text, unfinished = "", 0
        for block in chain(filter(None, blocks), [""]):
            text += block
            is_last = not block or len(text) > MAX_LINE
            if len(text) < 2 * unfinished and not is_last:  # or a long row would take square time
                continue
            rows, used = self._with_plain_quotes(text, is_last)
            if data := rows.encode():
                yield data, self.line
            self.line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            text = text[used:]
            unfinished = len(text)

    @cached_property
    def _plain(self) -> re.Pattern[str]:
        """Text up to the first quote that needs a closer look."""
        edge = re.escape(self.delimiter) + r"\n"
        quoted = r'"(?:[^"\t\n]++|"")*+"' if self.is_tsv else _QUOTED.pattern
        inside = rf'(?<=[^{edge}{"" if self.is_tsv else " "}])"'
        return re.compile(rf'[^"]*+(?:(?:(?<![^{edge}]){quoted}(?=[{edge}])|{inside})[^"]*+)*+')

    def _with_plain_quotes(self, text: str, is_last: bool) -> tuple[str, int]:
        """The whole rows at the start of `text`, quoted by the standard, and where they end."""
        pieces, done, at = [], 0, 0
        while (at := self._plain.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line_start = text.rfind("\n", 0, at) + 1
            start = max(line_start, text.rfind(self.delimiter, line_start, at) + 1)
            if text[start:at].strip():  # in the middle of a cell
                at += 1
                continue
            quoted = _QUOTED.match(text, at)
            if not quoted and not is_last:  # it may close in the next block
                return self._with_plain_quotes(text[:line_start], is_last)
            end = self._cell_end(text, quoted.end() if quoted else at)
            if quoted and self._encloses_a_cell(text, line_start, quoted.end(), end):
                cell = quoted[0]
            elif self.is_tsv or start < at:
                end = self._cell_end(text, at)
                cell = '"' + text[start:end].replace('"', '""') + '"'
            else:
                line = self.line + text.count("\n", 0, at)
                raise W2VError(
                    f"{self.path}, line {line}: a quote is not closed properly; a quoted cell "
                    'must end with its quote, and a quote inside it is written ""'
                )
            pieces += [text[done:start], cell]
            done = at = end
        return "".join([*pieces, text[done:]]), len(text)

    def _cell_end(self, text: str, at: int) -> int:
        line_end = text.index("\n", at)
        found = text.find(self.delimiter, at, line_end)
        return line_end if found < 0 else found

    def _encloses_a_cell(self, text: str, line_start: int, closed: int, end: int) -> bool:
        """Scripts write TSV with no quoting, so there a quote never joins rows that are whole."""
        if not self.is_tsv:
            return not text[closed:end].strip()
        lines = filter(None, text[line_start : text.index("\n", end)].split("\n"))
        tabs = len(self.names) - 1
        return closed == end and not (tabs and all(line.count("\t") == tabs for line in lines))

    def _parse(self, block: tuple[bytes, int]) -> tuple[Batch, int]:
        """The rows, and how many cells were missing at their ends."""
        uneven = []

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        (data, line), keys = block, list(map(str, range(len(self.names))))
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(keys, pyarrow.string())
            ),
        )
        batch, short = Batch(self.path, self.names, table.columns), 0
        for row in uneven:
            [cells] = csv.reader([row.text], delimiter=self.delimiter)
            if "".join(cells[len(keys) :]).strip():
                line += data.count(b"\n", 0, (b"\n" + data).find(f"\n{row.text}\n".encode()))
                raise W2VError(
                    f"{self.path}, line {line}: {len(cells)} cells in a table of {len(keys)} "
                    f"columns; put quotes around text that holds {self.delimiter!r}"
                )
            absent = max(len(keys) - len(cells), 0)
            short += absent if row.text.strip() else 0
            for at, cell in enumerate(cells[: len(keys)] + [""] * absent):
                batch.cells(at).insert(row.number - 1, cell)
        return batch, short
