import tracemalloc

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import w2v_torch as w2v
from tests.support import LECTURE, topical
from w2v_torch.features import featurizer as features
from w2v_torch.features import ngrams
from w2v_torch.features.ngram_loops import CHARACTER_LENGTH
from w2v_torch.reading.examples import Texts


def named(classifier, texts):
    rows = classifier.features(texts).toarray()
    name = classifier.featurizer.names_in(Texts(LECTURE))
    return {name(at): rows[:, at] for at in range(rows.shape[1])}


def test_tfidf_of_word_and_character_ngrams_is_scikit_learns():
    def words(text):
        tokens = ["<s>", *text.split(), "</s>"]
        return tokens[1:-1] + [f"{a} {b}" for a, b in zip(tokens, tokens[1:], strict=False)]

    def characters(text):
        marked = [f"<{word}>" for word in text.split()]
        return [
            f"[{w[at : at + n]}]" for w in marked for n in (2, 3) for at in range(len(w) - n + 1)
        ]

    tests = ["great great banana", "a new job", "make it " * 70]
    ours = named(w2v.train(LECTURE, list("aaabbb"), max_n=3, relevance=0, epochs=1), tests)
    for analyzer, length in [(words, 1), (characters, CHARACTER_LENGTH)]:
        theirs = TfidfVectorizer(analyzer=analyzer, sublinear_tf=True).fit(LECTURE)
        columns = np.array([ours.pop(name) for name in theirs.get_feature_names_out()]).T
        np.testing.assert_allclose(columns, length * theirs.transform(tests).toarray(), atol=1e-6)
    assert not ours


def test_relevance_is_the_divergence_from_the_overall_labels():
    from scipy.sparse import csr_array

    present = np.random.default_rng(0).random((40, 9)) < 0.2
    shares = np.eye(3)[np.arange(40) % 3]
    counts = present.T @ shares
    overall = counts.sum(axis=0) / counts.sum()
    found = features.relevance(csr_array(present * 0.3), csr_array(shares), np.zeros(40, bool))
    np.testing.assert_allclose(
        found, [entropy(row + overall, overall) for row in counts], atol=1e-6
    )


def test_slabs_and_threads_do_not_change_the_rows(monkeypatch):
    texts, labels = topical(200)
    classifier = w2v.train(texts, labels, epochs=1)
    whole = classifier.features([*texts, ""]).toarray()
    probabilities = classifier.predict_proba(texts)
    monkeypatch.setattr(ngrams, "_SLAB", 800)
    np.testing.assert_array_equal(classifier.features([*texts, ""]).toarray(), whole)
    np.testing.assert_array_equal(classifier.predict_proba(texts), probabilities)
    np.testing.assert_allclose(list(map(classifier.predict_proba, texts)), probabilities, rtol=1e-6)


def test_the_number_of_features_is_bounded():
    assert 0 < len(w2v.train(*topical(200), max_features=500, epochs=1).weight) <= 500


@pytest.mark.parametrize("presence", [False, True])
def test_the_term_document_matrix_is_scikit_learns(presence):
    texts = [*topical(30)[0], "", "one more"]
    matrix, words = w2v.term_document_matrix(texts, presence)
    expected = CountVectorizer(vocabulary=words, binary=presence).transform(texts)
    assert set(words) == set(" ".join(texts).split())
    np.testing.assert_array_equal(matrix.toarray(), expected.toarray())


def test_cooccurrence_counts_agree_with_scikit_learns_bigrams():
    texts = topical(300)[0]
    matrix, words = w2v.cooccurrence_matrix(texts, window=1)
    bigrams = CountVectorizer(
        ngram_range=(2, 2), vocabulary=[f"{a} {b}" for a in words for b in words]
    )
    forward = np.asarray(bigrams.transform(texts).sum(axis=0)).reshape(len(words), -1)
    np.testing.assert_array_equal(matrix.toarray(), forward + forward.T)


def test_ppmi_of_a_small_table():
    counts = np.array([[2, 0], [1, 3]])  # 6 in all; the rows sum to 2 and 4, the columns to 3 and 3
    expected = [[np.log((2 / 6) / (2 / 6 * 3 / 6)), 0], [0, np.log((3 / 6) / (4 / 6 * 3 / 6))]]
    np.testing.assert_allclose(w2v.ppmi(counts).toarray(), expected, atol=1e-6)
    np.testing.assert_allclose(
        w2v.ppmi(counts, shift=1.5).toarray(), [[np.log(2 / 1.5), 0], [0, 0]], atol=1e-6
    )
    smoothed = w2v.ppmi(np.array([[4, 0], [5, 1]]), smoothing=0.5)  # P(context) is 3/4 and 1/4
    np.testing.assert_allclose(smoothed.toarray(), np.log([[4 / 3, 1], [10 / 9, 1]]), atol=1e-6)


def test_a_long_row_is_counted_in_bounded_memory(monkeypatch):
    texts, labels = topical(100)
    classifier = w2v.train(texts, labels, model="multinomial_nb", word_ngrams=2, max_n=4)
    long = ["aa", " ".join(texts * 40), texts[0]]
    expected = classifier.features(long).toarray()
    monkeypatch.setattr(ngrams, "_LONGEST", 500)
    monkeypatch.setattr("w2v_torch.reading.files.BLOCK", 3000)
    tracemalloc.start()
    found = classifier.features(long)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found.toarray(), expected)
    assert peak < 4 * expected.sum()  # half of what a value and a column for each would take
