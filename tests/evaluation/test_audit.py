"""The audit, `min_probability`, and the lists of wrong rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import w2v_torch as w2v
from tests.support import TOPICS, topical, write_lines

CHANGED = [3, 50, 51, 120, 199]
TORN = f"{TOPICS[0][0]} {TOPICS[1][0]}"


def mislabelled():
    texts, labels = topical(200)
    for row in CHANGED:
        labels[row] = "t1" if labels[row] == "t0" else "t0"
    texts[3] = f"={texts[3]}"
    return pd.DataFrame(
        {"Ticket ID": [f"é{n}" for n in range(200)], "text": texts, "label": labels}
    )


@pytest.fixture
def trained(run):
    mislabelled().to_csv("rows.csv", index=False)
    run("train", "model=softmax_regression", "data.path=rows.csv", "out=run")


@pytest.mark.parametrize("model", ["softmax_regression", "multinomial_nb"])
def test_the_changed_rows_are_the_first_suspects(model):
    frame = mislabelled()
    frame.loc[0, "text"] = ""  # which is dropped, and must not shift the others' numbers
    report = w2v.audit(frame.text, frame.label, model=model)
    assert sorted(report["suspects"]) == CHANGED
    assert report["accuracy"] == pytest.approx(194 / 199)
    expected = binomtest(194, 199).proportion_ci(method="wilson")
    assert report["interval"] == pytest.approx(list(expected), abs=1e-4)
    assert sum(pair["rows"] for pair in report["confused"]) == len(CHANGED)


def test_copies_of_a_text_do_not_vouch_for_one_another():
    texts, _ = topical(100)
    labels = np.random.default_rng(7).integers(4, size=100).tolist()
    assert w2v.audit(texts * 3, labels * 3, model="multinomial_nb")["accuracy"] < 0.45


def test_a_wrong_tag_is_a_suspect():
    texts, labels = topical(150)
    tags = [[label, "even"] if int(label[1]) % 2 == 0 else [label] for label in labels]
    tags[7] = []
    assert w2v.audit(texts, tags)["suspects"][0] == 7


@pytest.mark.parametrize(
    ("rows", "keywords", "cause"),
    [(6, {}, "10 different texts"), (50, {"out": "x"}, "out"), (50, {"model": "cbow"}, "cbow")],
)
def test_what_cannot_be_audited_is_refused(rows, keywords, cause):
    with pytest.raises(w2v.W2VError, match=cause):
        w2v.audit(*topical(rows), **keywords)


def test_the_table_has_ids_and_is_safe_to_open(run, trained):
    assert "95% interval" in run("audit", "run")
    table = pd.read_csv("audit.csv", encoding="utf-8-sig")
    assert sorted(table["Ticket ID"]) == sorted(f"é{n}" for n in CHANGED)
    assert sorted(table["row"]) == [n + 1 for n in CHANGED]
    assert table.set_index("row").text[4].startswith("'=")
    assert sorted(json.loads(run("audit", "run", "--json", "-k", "2"))["suspects"]) == CHANGED
    assert len(pd.read_csv("audit_2.csv")) == 2


def test_a_table_never_replaces_the_data(run, trained):
    before = Path("rows.csv").read_bytes()
    assert "also an input" in run("audit", "run", "-o", "rows.csv", status=1)
    assert "also an input" in run("evaluate", "run", "rows.csv", "--wrong", "rows.csv", status=1)
    assert Path("rows.csv").read_bytes() == before


def test_evaluate_lists_the_wrong_rows(run, trained):
    texts, labels = topical(30, seed=1)
    labels[4] = "t5" if labels[4] == "t0" else "t0"
    pd.DataFrame({"text": texts, "label": labels, "shop": range(30)}).to_csv("t.csv", index=False)
    assert "coverage" in run("evaluate", "run", "t.csv", "--wrong", "w.tsv", "--keep", "shop")
    [row] = pd.read_csv("w.tsv", sep="\t").to_dict("records")
    assert (row["shop"], row["label"], row["text"]) == (4, labels[4], texts[4])


def test_an_unsure_row_has_no_answer_but_keeps_its_line(run, trained):
    sure = " ".join(TOPICS[2])
    assert w2v.load("run").predict([TORN, sure], min_probability=0.8) == [None, "t2"]
    asked = ("predict", "run", write_lines("new.txt", [TORN, sure]), "--min-probability")
    assert [line.split("\t")[0] for line in run(*asked, "0.8").splitlines()] == ["", "t2"]
    assert json.loads(run(*asked, "0.8", "--json").splitlines()[0])["label"] is None
    assert "from 0 to 1" in run(*asked, "80", status=1)


def test_coverage_is_what_predict_would_answer():
    model, (texts, labels) = w2v.train(*topical(200)), topical(100, seed=1, length=1)
    texts[:20] = [TORN] * 20
    report = w2v.evaluate(model, texts, labels, min_probability=0.65)
    assert 0.65 in [step["min_probability"] for step in report["coverage"]]
    for step in report["coverage"]:
        answers = model.predict(texts, min_probability=step["min_probability"])
        right = [a == b for a, b in zip(answers, labels, strict=True) if a is not None]
        assert step["coverage"] == len(right) / 100
        assert step["accuracy"] == (np.mean(right) if right else None)
