import copy
from collections import Counter

import numpy as np
import pytest
import scipy.linalg

import w2v_torch as w2v
from w2v_torch.inference.weighting import Weighting

WORDS = [f"w{at}" for at in range(300)]
_shares = 1 / np.arange(1, 301)
_lines = np.random.default_rng(0).choice(WORDS, (1_100, 10), p=_shares / _shares.sum())
TEXTS = [" ".join(line) for line in _lines]
ASKED = ["w0 w0 w7 w40 nothing", "w3"]


@pytest.fixture(scope="module")
def trained():
    return w2v.train(TEXTS, dim=7, epochs=2, threads=1)


def reference(vectors, words):
    shares = vectors.counts / vectors.counts.sum()
    lines = Counter(word for text in TEXTS for word in set(text.split()))
    repeats = np.minimum(vectors.counts / [lines[word] for word in vectors.words], 3)
    weights = repeats / (1 + shares * len(vectors) / 40)
    center = np.average(vectors.vectors, axis=0, weights=shares * weights)
    covariance = np.cov(vectors.vectors.T, aweights=shares * weights, bias=True)
    rows = [vectors.index[word] for word in words]
    mean = np.average(vectors.vectors[rows], axis=0, weights=weights[rows])
    return np.linalg.solve(scipy.linalg.sqrtm(covariance), mean - center)


def test_a_document_is_its_weighted_and_whitened_mean():
    vectors = w2v.train(TEXTS, model="ppmi_svd", dim=7)
    words = ["w0", "w0", "w7", "w40"]
    np.testing.assert_allclose(vectors.embed(ASKED[0]), reference(vectors, words), atol=1e-4)
    np.testing.assert_allclose(
        vectors.embed(ASKED[0], plain=True), vectors[words].mean(0), atol=1e-6
    )
    assert not vectors.embed(["nothing", ""]).any()


def test_the_weighting_goes_wherever_the_vectors_go(trained):
    expected = trained.embed(ASKED)
    assert not np.allclose(expected, trained.embed(ASKED, plain=True), atol=0.01)
    trained.save("model.safetensors")
    labelled = (TEXTS[:20], ["a", "b"] * 10)
    w2v.train(*labelled, embeddings="model.safetensors", epochs=1).save("labels.safetensors")
    for other in (
        w2v.load("model.safetensors"),
        trained.using("sum").using("input"),
        w2v.Vectors.from_module(copy.deepcopy(trained.module), trained.words),
        w2v.load("labels.safetensors").featurizer.embedders["embeddings"],
    ):
        np.testing.assert_array_equal(other.embed(ASKED), expected)
    outputs = trained.using("output")
    fresh = w2v.Vectors(trained.words, outputs.vectors, trained.counts, weighting=trained.weighting)
    np.testing.assert_array_equal(outputs.embed(ASKED), fresh.embed(ASKED))


def test_a_stored_rule_outlives_the_defaults_and_other_tools_files_have_none(trained, monkeypatch):
    trained.save("model.safetensors")
    trained.export("model.bin")
    monkeypatch.setattr("w2v_torch.inference.weighting.WHITENED_WORDS", 1)
    np.testing.assert_array_equal(w2v.load("model.safetensors").embed(ASKED), trained.embed(ASKED))
    plain = trained.embed(ASKED, plain=True)
    np.testing.assert_allclose(w2v.load("model.bin").embed(ASKED), plain, atol=1e-6)


def test_an_unseen_word_with_subwords_counts_in_full():
    vectors = w2v.train(TEXTS, model="fasttext", dim=7, epochs=1)
    center, matrix = vectors.whitening
    common = vectors.weighting.weights[0]
    mean = np.average(vectors[["w0", "w123x"]], axis=0, weights=[common, 1])
    np.testing.assert_allclose(vectors.embed("w0 w123x"), (mean - center) @ matrix, atol=1e-3)


def test_counts_stay_non_negative_and_topics_stay_shares():
    counted = w2v.train(TEXTS, model="cooccurrence")
    assert counted.weighting and counted.embed(ASKED).min() >= 0
    topics = w2v.train(TEXTS, model="topics", dim=3, iterations=2)
    np.testing.assert_allclose(topics.embed(ASKED).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (5, 1), (40, 4)])
@pytest.mark.parametrize("rank", [0, 1])
def test_few_words_and_flat_vectors_give_modest_numbers(shape, rank):
    table = np.ones(shape) + rank * np.arange(shape[0])[:, None]
    counts = np.full(shape[0], 10_000)
    weighting = Weighting.for_new_model(table, counts, np.ones(len(counts)))
    vectors = w2v.Vectors(WORDS[: shape[0]], table, counts, weighting=weighting)
    assert np.abs(vectors.embed(["w0", "w0 w1"])).max() < 3
