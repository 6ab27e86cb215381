from collections import Counter

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import LECTURE, TOPICS, topical


def test_the_reduced_ppmi_matrix_is_numpys_svd():
    texts = topical()[0]
    rows = w2v.train(texts, model="cooccurrence").vectors.toarray()
    left, singular, _ = np.linalg.svd(rows)
    expected = left[:, :6] * singular[:6] ** 0.5
    found = w2v.train(texts, model="ppmi_svd", dim=6, singular_weight=0.5).vectors
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


def test_lsa_is_the_svd_of_the_term_document_matrix():
    counts, words = w2v.term_document_matrix(LECTURE)
    found = w2v.train(LECTURE, model="lsa", weighting="counts", singular_weight=1)[words]
    np.testing.assert_allclose(found @ found.T, (counts.T @ counts).toarray(), atol=1e-4)


def test_topics_are_distributions_and_can_be_listed():
    vectors = w2v.train(topical()[0], model="topics", dim=12)
    np.testing.assert_allclose(vectors.vectors.sum(axis=1), 1, rtol=1e-5)
    tops = [{word for word, _ in ranking} for ranking in vectors.topics(3)]
    assert {at for top in tops for at, topic in enumerate(TOPICS) if top <= set(topic)} == set(
        range(6)
    )


def textbook_kneser_ney(sentences, order, discount, vocabulary):
    padded = [("<s>", *sentence.split(), "</s>") for sentence in sentences]
    counts = Counter(
        s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1)
    )

    def count(gram):
        if len(gram) == order or gram[0] == "<s>":
            return counts[gram]
        return sum(longer[1:] == gram for longer in counts)

    def probability(word, history):
        lower = probability(word, history[1:]) if history else 1 / len(vocabulary)
        followers = [count((*history, other)) for other in vocabulary]
        if not sum(followers):
            return lower
        kept = max(count((*history, word)) - discount, 0)
        return (kept + discount * np.count_nonzero(followers) * lower) / sum(followers)

    return lambda word, context: probability(
        word, ("<s>", *context.split())[1 - order :] if order > 1 else ()
    )


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_kneser_ney_agrees_with_the_textbooks_recursion(order):
    model = w2v.train(LECTURE, model="ngram_lm", order=order, discount=0.6)
    reference = textbook_kneser_ney(LECTURE, order, 0.6, model.words)
    for context in ["", "make", "make america great", "banana great", "job job", "great zebra"]:
        expected = [reference(word, context) for word in model.words]
        np.testing.assert_allclose(model.distribution(context), expected)
        assert model.distribution(context).sum() == pytest.approx(1)
    steps = [
        ("great", ""),
        ("<unk>", "great"),
        ("again", "great zebra"),
        ("</s>", "great zebra again"),
    ]
    expected = np.prod([reference(*step) for step in steps]) ** (-1 / 4)
    assert model.perplexity(["Great zebra again", ""]) == pytest.approx(expected)


def test_the_unsmoothed_model_agrees_with_nltk():
    from nltk.lm import MLE
    from nltk.lm.preprocessing import padded_everygram_pipeline

    theirs = MLE(3)
    theirs.fit(*padded_everygram_pipeline(3, [line.split() for line in LECTURE]))
    ours = w2v.train(LECTURE, model="ngram_lm", smoothing="none")
    expected = [theirs.score(word, ["america", "great"]) for word in ours.words]
    np.testing.assert_allclose(ours.distribution("make america great"), expected)
    assert ours.next_words("make") == [("america", 1.0)]
    assert ours.perplexity("banana america") == np.inf
