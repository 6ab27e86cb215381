from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array

import w2v_torch as w2v
from tests.support import topical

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
    assert w2v.evaluate(genotypes, ["y"], ["BB"])["unseen_labels"] == ["BB"]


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
