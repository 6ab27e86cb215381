import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import w2v_torch as w2v
from tests.support import damaged, read, write_lines
from w2v_torch.reading.examples import demo_examples

ROWS = [
    ['He said "hi", twice; loudly', "007"],
    ["a quoted\nline break", "NA"],
    ["x" * 150_000, "1.0"],
    ["naïve café", "two words"],
    ["", "007"],
]


def delimited(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_tables_as_spreadsheets_save_them(delimiter, ending, quoting):
    rows = [["Tickets, March", ""], [], [" TEXT ", "Label"], *ROWS[:2], ["", ""], [], *ROWS[2:]]
    text = delimited(rows, delimiter=delimiter, quoting=quoting).replace("\r\n", ending)
    Path("t.CSV").write_bytes(text.encode("utf-8-sig"))
    assert read("t.CSV") == ROWS


def test_every_format_gives_the_same_rows():
    frame = pd.DataFrame(ROWS, columns=["text", "label"])
    frame.to_parquet("t.parquet")
    frame.to_json("t.jsonl.gz", orient="records", lines=True)
    frame.to_json("t.json", orient="records", indent=2)
    frame.to_csv("t.tsv.xz", sep="\t", index=False)
    frame.to_csv("t.txt", sep="\t", index=False)
    for source in ("t.parquet", "t.jsonl.gz", "t.json", "t.tsv.xz", "t.txt", frame):
        assert read(source) == ROWS


def test_several_columns_make_one_text_unless_one_has_that_name():
    frame = pd.DataFrame({"Body": ["b"], "label": ["x"], "Subject": ["a"], "Q+A": ["c"]})
    frame.to_csv("t.csv")
    frame.to_parquet("t.parquet")
    frame.to_json("t.jsonl", orient="records", lines=True)
    frame.to_excel("t.xlsx")
    for source in ("t.csv", "t.parquet", "t.jsonl", "t.xlsx", frame):
        assert read(source, text_column="subject+body") == [["a\tb", "x"]]
        assert read(source, text_column="body", label_column="label+subject") == [["b", "x", "a"]]
        assert read(source, text_column="q+a") == [["c", "x"]]
        with pytest.raises(w2v.W2VError, match="no column 'title'"):
            read(source, text_column="title,body")


def test_a_repeated_header_is_no_row_whatever_its_spaces():
    assert read(write_lines("t.csv", ["text, label", "a, x"] * 2)) == [["a", "x"]] * 2


def test_a_list_of_sentences_is_one_text():
    write_lines("t.jsonl", ['{"text": ["The cat sat.", ["It", "ran."]], "label": "x"}'])
    assert read("t.jsonl") == [["The cat sat.\tIt\tran.", "x"]]


def test_a_workbook_with_a_cover_sheet_and_a_title():
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet()
    for row in [["Tickets"], [], ["Text", "Label"], *ROWS[:2], [], ["a number", 3]]:
        sheet.append(row)
    book.save("t.xlsx")
    assert read("t.xlsx") == [*ROWS[:2], ["a number", "3"]]


def test_json_numbers_keep_their_spelling_and_lists_are_several_labels():
    write_lines("t.jsonl", ['{"text": "a", "label": 1.10}', "", '{"label": ["x", 7], "Text": "b"}'])
    assert read("t.jsonl") == [["a", "1.10"], ["b", "x", "7"]]


def test_fasttext_lines_and_a_folder_for_each_class():
    assert read(write_lines("t.txt", ["__label__a __label__b one two", "three __label__c"])) == [
        ["one two", "a", "b"],
        ["three", "c"],
    ]
    for name in ("mail/ham/1", "mail/spam/old/2.txt"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text("dear\nreader")
    assert read("mail") == [["dear\nreader", "ham"], ["dear\nreader", "spam"]]


@pytest.mark.parametrize("order", [1, -1])
def test_an_unmatched_quote_in_a_tsv_swallows_nothing(order):
    rows = [
        ['"open', "a"],
        ["plain", "b"],
        ['close"', "c"],
        ['"Both" ends "here"', "d"],
        ['"', "e"],
    ]
    write_lines("t.tsv", ["\t".join(row[::order]) for row in [["text", "label"], *rows]])
    assert read("t.tsv") == rows


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["body,team", "a,b"], "no column 'text'; the columns found are 'body', 'team'"),
        (["A title", "body;team", "a;b"], "the columns found are 'body', 'team'"),
        (["text,label", "a,b", "one, two,b"], "line 3: 3 cells"),
        (["text,label", "a,b", '"open,b', "c,d"], "line 3: a quote"),
        (["Text,TEXT,label", "a,b,c"], "more than one column 'text'"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(lines, message):
    with pytest.raises(w2v.W2VError, match=message):
        read(write_lines("t.csv", lines))


def test_a_file_gives_the_same_model_as_memory_and_skipped_rows_are_counted(caplog):
    Path("t.csv").write_bytes(delimited([["text", "label"], *ROWS]).encode("utf-8-sig"))
    options = {"model": "softmax_regression", "threads": 1, "device": "cpu"}
    from_file = w2v.train("t.csv", **options)
    assert "dropped 1 empty or incomplete rows" in caplog.text
    assert from_file.labels == ["007", "1.0", "NA", "two words"]
    np.testing.assert_array_equal(
        from_file.weight, w2v.train(*zip(*ROWS, strict=True), **options).weight
    )


@pytest.mark.parametrize("delimiter", ",\t")
def test_random_cells_survive_a_spreadsheets_quoting(delimiter):
    rng, letters = np.random.default_rng(0), 'ab ",;\n'
    rows = [["x" + "".join(letters[at] for at in rng.integers(7, size=8)), "y"] for _ in range(300)]
    Path("t.csv").write_bytes(delimited([["text", "label"], *rows], delimiter=delimiter).encode())
    assert read("t.csv") == rows


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.jsonl", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_damage_gives_rows_or_our_error(name):
    rows = ROWS[:2] * 3
    frame = pd.DataFrame(rows, columns=["text", "label"])
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx")
    frame.to_csv("t.csv")
    frame.to_csv("t.tsv", sep="\t")
    Path("t.csv.gz").write_bytes(gzip.compress(Path("t.csv").read_bytes()))
    write_lines("t.jsonl", [json.dumps({"text": text, "label": label}) for text, label in rows])
    assert read(name) == rows
    assert damaged(name, read) > 0


def test_the_demo_split_keeps_each_speech_whole():
    train, test = demo_examples("sotu"), demo_examples("sotu", test=True)
    assert test.groups
    assert not set(train.groups) & set(test.groups)
