"""The one compiled call, against the tokenizer's pattern and the rows that training sees."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax

import w2v_torch as w2v
from tests.support import topical
from w2v_torch.inference import classifier as classifier_module
from w2v_torch.kernels.products import multiply, with_full_rows
from w2v_torch.text.plain_words import character_kinds, space_tokens, split_odd
from w2v_torch.text.tokenizer import Tokenizer

PARTS = [
    *"abZ019_ .,'+#-(\t\n\x00\x1f\x7f\xa0éİΣςд’—…€™½ﬁ٣ªーカな東ก้ั가ᅡ",
    *["\u0301", "\u093f", "क", "\u094d", "\u200c", "\u200d", "\xad", "\ufe0f", "\uff9e", "ℹ"],
    *["😀", "🏽", "🇫", "𝐀", "\ud83d", "l'", "eau", "C++", "3.14", "</s>", "x" * 1_001],
]


def random_texts(seed, count):
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(PARTS), size=rng.integers(9)) for _ in range(count))
    return ["".join(PARTS[at] for at in draw) for draw in draws]


def by_shortcut(texts, tokenizer):
    lines = "".join(tokenizer.normalize(text.replace("\n", " ")) + "\n" for text in texts)
    data, kinds = lines.encode("utf-8", "surrogatepass"), character_kinds(tokenizer.punctuation)
    _, odd = space_tokens(data, b"", kinds)
    spaced, _ = space_tokens(data, split_odd(odd, tokenizer), kinds)
    return [
        [token.decode() for token in line.split()] for line in spaced.tobytes().split(b"\n")[:-1]
    ]


@pytest.mark.parametrize("rules", [1, 2])
@pytest.mark.parametrize("punctuation", [False, True])
def test_the_shortcut_splits_as_the_pattern_does(rules, punctuation):
    tokenizer, texts = Tokenizer(punctuation=punctuation, rules=rules), random_texts(rules, 8_000)
    assert by_shortcut(texts, tokenizer) == list(map(tokenizer, texts))


@pytest.mark.parametrize("rules", [1, 2])
def test_every_character_is_split_as_the_pattern_splits_it(rules):
    tokenizer = Tokenizer(lowercase=False, punctuation=True, rules=rules)
    characters = [*map(chr, range(33, 0x4E80)), *map(chr, range(0x9F00, 0xAD00))]
    texts = [f"{c} a{c}a 1{c}1 東{c} {c}東 .{c} {c}.{c} {c}\u0301" for c in characters]
    assert by_shortcut(texts, tokenizer) == list(map(tokenizer.split, texts))


def from_rows(model, texts):
    rows = model.features(texts)
    scores = rows @ model.weight
    scores = scores.toarray() if hasattr(scores, "toarray") else scores
    chances = softmax((scores + model.bias) / model.temperature, axis=1)
    return np.where(np.diff(rows.indptr)[:, None] > 0, chances, model.prior), np.diff(rows.indptr)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"model": "sparse_regression", "word_ngrams": 3},
        {"model": "bernoulli_nb"},
        {"model": "multinomial_nb"},
        {"word_ngrams": 0, "lowercase": False},
        {"optimizer": "lbfgs", "epochs": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("labels", [3, 11])
def test_one_text_and_many_get_the_scores_of_their_rows(keywords, labels):
    texts = [f"{a} {b}" for a, b in zip(topical(44)[0], random_texts(3, 44), strict=True)]
    model = w2v.train(texts, np.arange(44) % labels, **keywords)
    asked = [*texts, "", " \n", *random_texts(4, 1_500)]
    expected, known = from_rows(model, asked)
    np.testing.assert_allclose(model.predict_proba(asked), expected, atol=1e-5)
    assert model.known_features(asked) == known.tolist()
    best = model.predict(asked)
    assert best == [first for [first] in model.predict(asked, k=1)]
    assert best[:200] == list(map(model.predict, asked[:200]))


def test_a_very_long_text_takes_the_way_that_bounds_memory(monkeypatch):
    texts, labels = topical(60)
    model = w2v.train(texts, labels)
    expected = model.predict_proba(texts)
    monkeypatch.setattr(classifier_module, "LONGEST_TEXT", 5)
    monkeypatch.setattr(model._compiled, "score", None)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-6)
    assert model.predict(texts[0]) == labels[0]


def test_a_used_classifier_serves_threads_and_can_be_pickled():
    texts, labels = topical(200)
    model = w2v.train(texts, labels)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, texts)) == labels
    assert pickle.loads(pickle.dumps(model)).predict(texts) == labels


@pytest.mark.parametrize("name", ["softmax_regression", "sparse_regression"])
def test_what_is_assigned_after_a_prediction_counts_and_is_saved(name):
    texts, labels = topical(60)
    model = w2v.train(texts, labels, model=name)
    model.predict(texts)
    model.weight, model.bias = model.weight * 0.1, model.bias + np.arange(6)
    model.labels[5] = "renamed"
    model.save("changed")
    for one in (model, w2v.load("changed")):
        np.testing.assert_allclose(one.predict_proba(texts), from_rows(model, texts)[0], atol=1e-5)
        assert "renamed" in one.predict(texts, k=6)[0]


@pytest.mark.parametrize("entries", [127, 128, 32_768])
def test_a_table_is_the_same_with_its_rows_filled_in(entries):
    dense = np.random.default_rng(0).random((entries // 4 + 1, 4), np.float32)
    dense[:-1, 1], dense[-1] = 0, [0, 0, 0, entries % 4]
    filled = with_full_rows(csr_array(dense), least=2)
    assert filled.nnz == entries // 4 * 4 + bool(entries % 4)
    rows = csr_array(np.ones((1, len(dense)), np.float32))
    np.testing.assert_allclose(multiply(filled, rows)[0], dense.sum(axis=0), rtol=1e-4)
