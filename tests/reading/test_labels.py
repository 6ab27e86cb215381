import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array

import w2v_torch as w2v
from tests.support import read, topical, write_lines

BAYES = {"model": "multinomial_nb"}


def test_labels_in_another_letter_case_give_the_same_model(caplog):
    texts, labels = topical(100)
    typed = [label.upper() if at % 9 == 0 else label for at, label in enumerate(labels)]
    clean, merged = w2v.train(texts, labels, **BAYES), w2v.train(texts, typed, **BAYES)
    assert merged.labels == clean.labels
    np.testing.assert_array_equal(merged.weight, clean.weight)
    assert "merge_labels=false" in caplog.text
    assert w2v.evaluate(clean, texts, typed) == w2v.evaluate(clean, texts, labels)


def test_letter_case_can_be_kept():
    genotypes = w2v.train(["x", "y"], ["Bb", "bb"], merge_labels=False, **BAYES)
    assert genotypes.labels == ["Bb", "bb"]
    assert w2v.evaluate(genotypes, ["y", "x"], ["BB", "Bb"])["unseen_labels"] == ["BB"]


@pytest.mark.parametrize("separator", [", ", ";", "|", " "])
def test_lists_of_tags_are_not_taken_for_labels_unasked(separator):
    cells = list(map(separator.join, [*combinations("abcdefg", 2), "abc"]))
    with pytest.raises(w2v.W2VError, match="label_separator"):
        w2v.train(cells, cells, **BAYES)
    assert w2v.train(cells, cells, label_separator=separator, **BAYES).labels == list("abcdefg")
    whole = w2v.train(cells, cells, label_separator="none", **BAYES)
    assert whole.predict(cells[0]) == cells[0]


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, pd.DataFrame, csr_array])
def test_an_indicator_matrix_is_refused(container):
    with pytest.raises(w2v.W2VError, match="matrix of 0 and 1"):
        w2v.train(["a", "b", "c"], container(np.eye(3, dtype=int)))


def test_labels_in_any_container():
    frame = pd.DataFrame({"Body": ["aa", "bb"], "Team": [3, 5]})
    for model in (
        w2v.train(frame, text_column="body", label_column="team"),
        w2v.train(frame, frame.Team, text_column="body"),
        w2v.train(frame.Body, frame[["Team"]]),
        w2v.train(frame.Body, torch.tensor([3, 5])),
    ):
        assert model.predict(["bb", "aa"]) == [5, 3]
        assert w2v.evaluate(model, ["aa", "bb"], torch.tensor([3, 5]))["accuracy"] == 1


TAGS = [["billing"], ["billing", "urgent"], ["tech", "urgent"], ["tech"]]
NAMES = ["billing", "tech", "urgent"]


def tags_read(columns, name="t.csv", **keys):
    frame = pd.DataFrame(columns).assign(text="some words")
    frame.to_csv("t.csv")
    frame.to_json("t.jsonl", orient="records", lines=True)
    return [sorted(row[1:]) for row in read(frame if name is None else name, **keys)]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", None])
@pytest.mark.parametrize(
    "marks", [(0, 1), (0.0, 1.0), (False, True), ("No", "yes"), (None, "x"), (None, 1), (-1, 1)]
)
def test_indicator_columns_give_labels_named_by_them(name, marks):
    columns = {tag: [marks[tag in row] for row in TAGS] for tag in NAMES}
    assert tags_read(columns, name, label_column="billing,tech,urgent") == TAGS


def test_indicators_beside_texts_and_beside_other_labels():
    flags = [{tag: int(tag in row) for tag in NAMES} for row in TAGS]
    for labels in (flags, pd.DataFrame(flags), list(map(str, flags)), list(map(json.dumps, flags))):
        assert w2v.train(list("abcd"), labels, **BAYES).labels == NAMES
    columns = {"team": [row[0] for row in TAGS], "urgent": [0, 1, 1, 0]}
    assert tags_read(columns, label_column="team+urgent") == TAGS
    with pytest.raises(w2v.W2VError, match="scores"):
        tags_read({"toxic": [0.2, 0], "rude": [1, 0.5]}, label_column="toxic,rude")
    with pytest.raises(w2v.W2VError, match="no names"):
        tags_read({"label": ["[0, 1, 0]", "[1, 1, 0]"]})


@pytest.mark.parametrize("separator", [None, ","])
@pytest.mark.parametrize(
    "spell",
    [str, json.dumps, lambda tags: str(tuple(tags)), lambda tags: str(set(tags))]
    + [lambda tags: str(np.array(tags)), lambda tags: str(list(np.array(tags)))]
    + [lambda tags: f"[{', '.join(tags)}]", lambda tags: "{" + ",".join(tags) + "}"],
)
def test_list_syntax_is_never_part_of_a_label(spell, separator):
    assert tags_read({"label": list(map(spell, TAGS))}, label_separator=separator) == TAGS


def test_brackets_alone_do_not_make_a_list():
    assert tags_read({"label": ["[deleted]", "(none)", "ok"]}) == [
        ["[deleted]"],
        ["(none)"],
        ["ok"],
    ]
    assert tags_read({"label": [json.dumps(["é, è"]), "[]"]}) == [["é, è"], []]


def test_columns_of_one_name_are_read_together():
    lines = ["Summary,Labels,Labels", *(f"a,{','.join([*row, ''][:2])}" for row in TAGS)]
    path, keys = write_lines("t.csv", lines), {"text_column": "summary", "label_column": "labels"}
    for source in (path, pd.read_csv(path)):
        assert [row[1:] for row in read(source, **keys)] == TAGS


@pytest.mark.parametrize(
    ("trained", "tested"),
    [
        (["1.0", "0.0"], ["1", "0"]),
        ([1, 0], ["1,0", "0.000e+00"]),
        ([True, False], ["TRUE", "false"]),
        (["2.5", "0.5"], ["2.50", ".5"]),
        (["café", "ｗｉｄｅ"], ["CAFE\u0301", "\u200bwide "]),
    ],
)
def test_labels_that_a_person_would_call_equal_are_equal(trained, tested):
    classifier = w2v.train(["aa", "bb"], trained, class_weight={tested[0]: 1.5}, **BAYES)
    assert w2v.evaluate(classifier, ["aa", "bb"], tested)["accuracy"] == 1


def test_codes_and_versions_stay_apart():
    labels = ["007", "1", "1,000", "3.1", "3.10", "7"]
    assert w2v.train(labels, labels, **BAYES).labels == labels


def test_labels_of_which_none_was_trained_are_an_error():
    classifier = w2v.train(["aa", "bb"], ["ham", "spam"], **BAYES)
    with pytest.raises(w2v.W2VError, match="'0', '1', and the model knows 'ham', 'spam'"):
        w2v.evaluate(classifier, ["aa", "bb"], [0, 1])
    with pytest.raises(w2v.W2VError, match="none of these labels"):
        path = write_lines("v.csv", ["text,label", "cc,0"])
        w2v.train(["aa", "bb"], ["ham", "spam"], validation_path=path)
