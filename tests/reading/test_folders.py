from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

import w2v_torch as w2v
from tests.support import read

ROWS = [["refund me", "a b"], ["log in", "tech"]]


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("dear reader")


@pytest.mark.parametrize("tops", [("train", "test"), ("Training", "dev"), ("2020", "2021")])
def test_folders_that_are_not_labels_are_refused(tops):
    make(*(f"mail/{top}/{label}/1.txt" for top in tops for label in ("billing", "tech")))
    with pytest.raises(w2v.W2VError, match=f"such as mail.{tops[0]}"):
        read("mail")
    assert {label for _, label in read(f"mail/{tops[0]}")} == {"billing", "tech"}
    assert {label for _, label in read("mail", label_column="2")} == {"billing", "tech"}


def test_a_class_may_be_named_train():
    make("trips/train/1.txt", "trips/bus/1.txt")
    assert [label for _, label in read("trips")] == ["bus", "train"]


@pytest.mark.parametrize("name", ["_SUCCESS", "desktop.ini", "Thumbs.db", "1.txt~", "_metadata"])
def test_what_systems_leave_in_a_folder_is_not_data(name):
    make("mail/ham/1.txt", "mail/_spam/1.txt", f"mail/ham/{name}", f"mail/{name}")
    assert [label for _, label in read("mail")] == ["_spam", "ham"]


def test_parquet_as_spark_and_hive_write_it(caplog):
    pd.DataFrame(ROWS, columns=["text", "label"]).to_parquet("parts", partition_cols=["label"])
    make("parts/_SUCCESS", "parts/README.md")
    assert read("parts") == ROWS
    assert "README.md" in caplog.text
    columns = {"text": [b"refund me", b"log in"], "label": [[b"a b"], [b"tech"]]}
    pyarrow.parquet.write_table(pyarrow.table(columns), "bytes.parquet")
    assert read("bytes.parquet") == ROWS


def test_a_run_begins_with_what_it_understood(run, caplog):
    pd.DataFrame(ROWS * 2, columns=["Body", "Team"]).to_csv("t.csv")
    keys = "data.path=t.csv data.text_column=body data.label_column=team model.max_features=3"
    Path("t.csv").write_text(Path("t.csv").read_text() + "4,log out,tech\n5,no label,\n")
    run("train", "model=multinomial_nb", *keys.split())
    for said in (
        "'Body', 'Team'",
        "'tech' (3), 'a b' (2)",
        "1 with no label",
        "kept the commonest 1 of 5 features",
    ):
        assert said in caplog.text
