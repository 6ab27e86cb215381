"""Random tables, saved as people save them, give back their rows or are refused."""

import csv
import io
import json
import tempfile
from pathlib import Path
from unittest import mock

import openpyxl
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import w2v_torch as w2v
from tests.support import read
from w2v_torch.reading import files

QUICK = settings(max_examples=150, derandomize=True, database=None, deadline=None)
PIECES = [*"ab é日,;|\t\n\"'\\#", "text", "label", "007", "1.0", "NA", ", "]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).map(str.strip)
LABELS = st.sampled_from(["x", "007", "1.0", "NA", "two words", "é", "a,b"])
ROWS = st.lists(st.tuples(TEXTS.filter(bool), LABELS).map(list), min_size=1, max_size=12)


@st.composite
def tables(draw):
    """The rows, and a header and a body with the columns in any order, spelling and company."""
    rows = draw(ROWS)
    order = draw(st.permutations(range(draw(st.integers(2, 4)))))
    spell = draw(st.sampled_from([str, str.upper, " {} ".format]))
    names = [spell(["text", "label", "id", "channel"][at]) for at in order]
    body = [[[*row, str(n), "text"][at] for at in order] for n, row in enumerate(rows)]
    return rows, names, body


def untidy(draw, names, body):
    lines = [names, *body]
    for _ in range(draw(st.integers(0, 2))):
        extra = draw(st.sampled_from([[], [""] * len(names), names]))
        lines.insert(draw(st.integers(1, len(lines))), extra)
    return draw(st.sampled_from([[], [["Tickets, March"]], [["Report"], []]])) + lines


def read_back(name, write, block=files.BLOCK, **keys):
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(files, "BLOCK", block):
        write(Path(folder, name))
        return read(Path(folder, name), **keys)


@QUICK
@given(tables(), st.data())
def test_a_spreadsheets_text_gives_its_rows(table, data):
    (rows, names, body), pick = table, lambda *options: data.draw(st.sampled_from(options))
    delimiter, quoting = pick(*",;|\t"), pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows(untidy(data.draw, names, body))
    text = text.getvalue().removesuffix(pick("", "\n")).replace("\n", pick("\n", "\r\n", "\r"))
    encoding = pick("utf-8", "utf-8-sig", "utf-16")

    def write(path):
        path.write_bytes(text.encode(encoding))

    assert (
        read_back(pick("t.csv", "t.TSV", "t.txt"), write, pick(5, 64, 4096), encoding=encoding)
        == rows
    )


@QUICK
@given(tables(), st.sampled_from([",", "\t"]))
def test_cells_joined_with_no_quoting_give_their_rows_or_a_refusal(table, delimiter):
    rows, names, body = table

    def plain(cell):  # a cell that quotes would enclose is, by any reading, a quoted one
        cell = " ".join(cell.split())
        return cell + "." if cell.endswith('"') else cell.replace('",', '".')

    rows = [[plain(text), label] for text, label in rows]
    lines = [delimiter.join(map(plain, cells)) for cells in [names, *body]]
    if any(line.endswith(",") for line in lines):  # which reads as an empty cell
        return
    try:
        found = read_back("t.csv", lambda path: path.write_text("\n".join(lines), "utf-8"))
    except w2v.W2VError:
        assert delimiter == ","
    else:
        assert found == rows


@settings(QUICK, max_examples=60)
@given(tables(), st.data())
def test_the_other_formats_give_their_rows(table, data):
    rows, names, body = table
    frame = pd.DataFrame(body, columns=names)
    escapes = data.draw(st.booleans())
    lines = [json.dumps(record, ensure_ascii=escapes) for record in frame.to_dict("records")]

    def workbook(path):
        book = openpyxl.Workbook()
        for cells in untidy(data.draw, names, body):
            book.active.append(cells)
        book.save(path)

    writers = {
        "t.jsonl": lambda path: path.write_text("\n\n".join(lines), "utf-8"),
        "t.json": lambda path: frame.to_json(path, orient="records", indent=2),
        "columns.json.gz": frame.to_json,
        "t.parquet": frame.to_parquet,
        "t.xlsx": workbook,
    }
    for name, write in writers.items():
        assert read_back(name, write, 64) == rows
    assert read(frame) == rows
