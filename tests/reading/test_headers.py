"""Which line is the header, and whether a file is a table at all."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import w2v_torch as w2v
from tests.support import encode, read, write_lines
from w2v_torch.config import DataSettings
from w2v_torch.reading.sources import read_documents

BARE = ["2,bad service today", "1,great crew", "0,lost my bag", "2,landed at noon"]


def texts(source, **settings):
    return read_documents(source, DataSettings(**settings))


@pytest.mark.parametrize("header", [",text,channel", "id,Text,channel"])
def test_a_cell_that_holds_a_columns_name_is_a_cell(header):
    rows = ["0,charged twice,email", "1,cannot log in,text", "2,text,call"]
    assert texts(write_lines("t.csv", [header, *rows])) == [
        "charged twice",
        "cannot log in",
        "text",
    ]
    with pytest.raises(w2v.W2VError, match="no column 'text'; the columns found are 'id', 'body'"):
        texts(write_lines("t.csv", ["id,body,channel", *rows]))


def test_one_column_keeps_every_row_and_every_comma():
    rows = ["one, two", "text", '"quoted, too"']
    assert texts(write_lines("t.csv", ["text", *rows])) == ["one, two", "text", "quoted, too"]
    with pytest.raises(w2v.W2VError, match="no column 'text'"):
        texts(write_lines("t.csv", ["body", *rows]))


def test_a_title_may_be_the_name_of_a_column_and_is_counted(caplog):
    path = write_lines("t.csv", ["Reviews", "", "id;reviews", "1;good", ";", "2;bad"])
    assert texts(path, text_column="reviews") == ["good", "bad"]
    assert "2 lines above the header; 1 empty rows" in caplog.text


def test_a_header_cell_may_span_lines():
    path = write_lines("t.csv", ['"Time', 'stamp",text,label', "1,a,x"])
    assert read(path) == [["a", "x"]]


def test_joined_files_with_their_columns_in_another_order_are_refused():
    with pytest.raises(w2v.W2VError, match="another order"):
        read(write_lines("t.csv", ["text,label", "a,x", "label,text", "y,b"]))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt", "t.xlsx"])
def test_a_table_with_no_header_is_read_only_when_told(name):
    write_lines(name, [line.replace(",", "\t") if name == "t.tsv" else line for line in BARE])
    pd.DataFrame(line.split(",") for line in BARE).to_excel("t.xlsx", header=False, index=False)
    for keys in ({}, {"text_column": "2", "label_column": "1"}):
        with pytest.raises(w2v.W2VError, match="data.header=false"):
            read(name, **keys)
    rows = read(name, header=False, text_column="2", label_column="1")
    assert rows == [line.split(",")[::-1] for line in BARE]


def test_a_model_trained_with_no_header_reads_other_files_too():
    path = write_lines("t.csv", BARE)
    classifier = w2v.train(path, header=False, text_column=2, label_column=1)
    assert classifier.predict(Path(path)) == ["2", "1", "0", "2"]
    assert classifier.predict(Path(write_lines("new.txt", ["great crew, truly"]))) == ["1"]
    assert classifier.predict(pd.DataFrame({"text": ["great crew"]})) == ["1"]
    named = write_lines("named.csv", ["text,label", "great crew,1"])
    assert w2v.evaluate(classifier, named, header=True)["accuracy"] == 1


def test_two_steady_separators_need_a_key():
    path, keys = write_lines("t.csv", ["0;a, b", "1;c, d"]), {"header": False, "text_column": "2"}
    with pytest.raises(w2v.W2VError, match="data.delimiter="):
        texts(path, **keys)
    assert texts(path, delimiter=";", **keys) == ["a, b", "c, d"]


@pytest.mark.parametrize("first", ["text, label, and more", "Label, text, sound", "text; label"])
def test_prose_that_begins_like_a_header_is_prose(first):
    corpus = encode(write_lines("t.txt", [first, "one, two, three", "four five", "six, seven"]))
    assert {"text", "label", "three", "five", "seven"} <= set(corpus.words)


def test_a_file_of_any_name_is_a_table_only_if_its_rows_agree():
    assert texts(write_lines("t.txt", ["id,text", "1,a b"])) == ["a b"]
    assert texts(write_lines("t.txt", [json.dumps({"id": 1, "text": "a b"})])) == ["a b"]
    path = write_lines("t.txt", ["text,label,and more", "plain words"])
    with pytest.raises(w2v.W2VError, match="data.header=true"):
        texts(path)
    assert texts(path, header=False) == ["text,label,and more", "plain words"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.train"])
def test_fasttext_lines_under_any_name(name):
    path = write_lines(name, ["__label__a one, two", "__label__b three"])
    assert read(path) == [["one, two", "a"], ["three", "b"]]
    with pytest.raises(w2v.W2VError, match="data.header=false"):
        read(write_lines(name, ["__label__a,one two", "__label__b,three"]))


def test_sheets_are_read_passed_over_aloud_or_refused(run, caplog):
    book = openpyxl.Workbook()
    sheets = {
        "cover": [["About"]],
        "first": [["id", "text"], [1, "aa"]],
        "hidden": [["id", "text"], [2, "secret"]],
        "last": [["text"], ["bb"]],
    }
    for name, rows in sheets.items():
        for row in rows:
            (book[name] if name in book else book.create_sheet(name)).append(row)
    book["hidden"].sheet_state = "hidden"
    book.save("t.xlsx")
    assert texts("t.xlsx") == ["aa", "bb"]
    assert "1 rows of sheet 'cover'" in caplog.text and "1 hidden sheets" in caplog.text
    w2v.train(["aa", "bb"], ["x", "y"], model="multinomial_nb", out="run")
    assert "sheet 'last' has no column 'id'" in run(
        "predict", "run", "t.xlsx", "--keep", "id", status=1
    )


def test_a_last_row_of_totals_is_passed_over_aloud(caplog):
    path = write_lines("t.csv", ["text,label", "total,1", "aa,1", "Total,2"])
    assert read(path) == [["total", "1"], ["aa", "1"]]
    assert "1 rows of totals" in caplog.text
