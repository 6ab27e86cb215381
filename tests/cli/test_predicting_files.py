import json

import pyarrow
import pyarrow.parquet
import pytest

import w2v_torch as w2v
from tests.support import topical, write_lines
from w2v_torch.cli.main import main
from w2v_torch.reading import files

TEXTS, LABELS = topical(3_000)
FIELDS = {"meta": {"site": "é", "scores": [1, 2.5], "gone": None}, "tags": ["a", "=b"]}


@pytest.fixture(autouse=True)
def model(in_an_empty_folder):
    w2v.train(TEXTS[:40], LABELS[:40]).save("model")


def write(name, records):
    if name.endswith(".parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), name)
        return name
    return write_lines(name, list(map(json.dumps, records)))


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_keep_copies_objects_and_lists(run, name):
    write(name, [{"text": text, "id": 7, **FIELDS} for text in TEXTS[:2]])
    keep = ["--keep=id", "--keep=meta", "--keep=tags"]
    first = json.loads(run("predict", "model", name, *keep, "--json").splitlines()[0])
    assert first["kept"] == {"id": "7", **FIELDS}
    number, meta, tags, label, _ = run("predict", "model", name, *keep).splitlines()[0].split("\t")
    assert (number, label) == ("7", LABELS[0])
    assert {"meta": json.loads(meta), "tags": json.loads(tags)} == FIELDS


def test_many_batches_come_out_in_order_with_their_ids_as_written(run, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 5_000)
    ids = list(map(str, range(len(TEXTS))))
    ids[900], ids[1_500], ids[2_000], ids[2_500] = "1.10", "9" * 30, "1e3", "2.0"
    write_lines(
        "rows.jsonl", list(map('{{"id": {}, "text": "{}"}}'.format, ids, TEXTS, strict=True))
    )
    rows = [
        row.split("\t") for row in run("predict", "model", "rows.jsonl", "--keep=id").splitlines()
    ]
    assert [row[0] for row in rows] == ids
    assert [row[1] for row in rows] == w2v.load("model").predict(TEXTS)


def test_a_number_inside_an_object_loses_no_digit(run):
    write_lines("rows.jsonl", ['{"text": "a", "m": [1.50, 0.12345678901234567891, 1e400]}'])
    kept = json.loads(run("predict", "model", "rows.jsonl", "--keep=m", "--json"))["kept"]
    assert kept == {"m": [1.5, "0.12345678901234567891", "1e400"]}


def test_the_batches_before_a_bad_line_are_answered(capsys, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 5_000)
    write_lines("rows.jsonl", [*(json.dumps({"text": text}) for text in TEXTS), "{broken"])
    assert main(["predict", "model", "rows.jsonl"]) == 1
    output = capsys.readouterr()
    assert "line 3001" in output.err
    assert len(output.out.splitlines()) > len(TEXTS) - 5_000 // 80


def test_keep_does_not_join_columns(run):
    name = write("rows.jsonl", [{"text": "a", "id": 1, "day": 2}])
    assert "once for each" in run("predict", "model", name, "--keep=id,day", status=1)


def test_search_keeps_an_object_as_predict_does(run):
    w2v.train(TEXTS[:20], epochs=1).save("vectors")
    name = write("rows.jsonl", [{"text": TEXTS[0], **FIELDS}])
    hit = json.loads(run("search", "vectors", name, TEXTS[0], "--keep=meta", "--json"))
    assert hit["kept"] == {"meta": FIELDS["meta"]}
