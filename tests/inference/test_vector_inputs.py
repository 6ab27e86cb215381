"""What `Vectors` takes, and that its answers follow its table."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch

import w2v_torch as w2v
from tests.support import LECTURE, write_lines


@pytest.fixture(scope="module")
def subwords():
    return w2v.train(LECTURE, model="fasttext", dim=7, epochs=2)


@pytest.mark.parametrize(
    "form",
    [torch.tensor, np.ndarray.tolist, pd.Series, lambda v: [torch.tensor(v, requires_grad=True)]],
)
def test_a_vector_in_any_form_is_the_same_query(subwords, form):
    vector = subwords["great"]
    assert subwords.most_similar(form(vector)) == subwords.most_similar(vector)
    assert subwords.similarity(form(vector), "great") == pytest.approx(1)


def test_a_table_of_vectors_is_a_batch_of_queries(subwords):
    table = subwords[["great", "job"]]
    assert subwords.most_similar_batch(torch.tensor(table)) == subwords.most_similar_batch(table)
    with pytest.raises(w2v.W2VError, match="list of queries"):
        subwords.most_similar_batch("great")


def test_the_similarity_of_two_lists_is_that_of_their_sums():
    vectors = w2v.Vectors(list("abc"), [[2, 0], [0, 1], [3, 3]])
    assert vectors.similarity(["a", "b"], ["c"]) == pytest.approx(1)


@pytest.mark.parametrize("model", ["skipgram", "cbow", "fasttext", "lsa"])
def test_a_module_goes_back_to_the_same_answers(model):
    vectors = w2v.train(LECTURE * 5, model=model, dim=7, phrases=True)
    back = w2v.Vectors.from_module(copy.deepcopy(vectors.module), vectors.words)
    np.testing.assert_array_equal(back.counts, vectors.counts)
    np.testing.assert_array_equal(back.embed(["Great JOB, Eat"]), vectors.embed(["Great JOB, Eat"]))


def test_answers_are_never_stale():
    table = np.array([[1, 0], [1, 0.1], [0, 1]], np.float32)
    vectors = w2v.Vectors(list("abc"), table)
    table[1] = -1
    assert vectors.most_similar("a", k=1)[0][0] == "b" and vectors["b"][0] == 1
    for one in (vectors, copy.deepcopy(vectors)):
        with pytest.raises(ValueError, match="read-only"):
            one.vectors[1] = -1
    vectors.vectors, vectors.words = table, list("xyz")
    assert vectors.most_similar("x", k=1)[0][0] == "z"


def test_another_tools_words_are_found_as_it_spelled_them():
    lines = ["the 1 0", "paris 0 1", "covid-19 1 1", "US 2 0", "us 0 2", "u.s. 3 3", ", 9 9"]
    vectors = w2v.load(write_lines("glove.txt", lines))
    texts = ["Paris", "(COVID-19),", "US", "Us", "U.S.", "the/Paris , nowhere"]
    expected = [[0, 1], [1, 1], [2, 0], [0, 2], [3, 3], [0.5, 0.5]]
    np.testing.assert_array_equal(vectors.embed(texts), expected)
    np.testing.assert_array_equal(vectors["Paris"], vectors["paris"])


def test_every_verb_takes_the_encoding_of_a_vector_file(run):
    with open("old.vec", "w", encoding="cp1252") as file:
        file.write("café 1 0\nthé 1 1\nvin 0 1\n")
    assert "--encoding" in run("neighbors", "old.vec", "café", status=1)
    write_lines("rated.txt", ["vin vin 1"])
    for verb in (
        "neighbors café",
        "analogy café thé vin",
        "export new.vec",
        "plot",
        "evaluate rated.txt",
    ):
        run(verb.split()[0], "old.vec", *verb.split()[1:], "--encoding", "cp1252")
    for start in ("old.vec", "new.vec"):
        assert "café" in w2v.train(LECTURE, init=start, encoding="cp1252", epochs=1)


def test_vectors_are_scored_on_rows_in_memory_and_baskets_are_refused():
    vectors = w2v.Vectors(list("abc"), [[1, 0], [1, 1], [0, 1]])
    rows = [("a", "b", 5), ("a", "c", 1.5)]
    for source in (rows, pd.DataFrame(rows, columns=["first", "second", "score"])):
        assert w2v.evaluate(vectors, source)["data"]["spearman"] == pytest.approx(1)
    with pytest.raises(w2v.W2VError):
        w2v.evaluate(vectors, [["a", "b"], ["a", "b", "c"]])
