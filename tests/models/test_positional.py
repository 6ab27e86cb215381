"""CBOW with position weights: its loss, its vectors, and what they survive."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import w2v_torch as w2v
from tests.support import TOPICS, TORCHRUN, make_task, purity, python, stop_at, topical, write_lines
from w2v_torch.models import Positional

SMALL = {"model": "positional", "dim": 7, "negatives": 5, "threads": 1, "device": "cpu"}
# A word with its last letter doubled or changed keeps some of its n-grams.
MISSPELLED = {
    word[:-1] + end: word for topic in TOPICS for word in topic for end in ("z", word[-1] * 2)
}


@pytest.fixture(scope="module")
def trained():
    return w2v.train(topical()[0], epochs=10, buckets=50_000, **SMALL)


def unit(table):
    return table / np.linalg.norm(table, axis=-1, keepdims=True)


def test_each_context_word_is_multiplied_by_the_weights_of_its_place():
    torch.manual_seed(0)
    module = Positional(list("abcde"), 4, window=2, max_n=0)
    for parameter in module.parameters():
        parameter.data.normal_()
    loss = module(torch.tensor([0]), torch.tensor([[-1, 1, 2, 3]]), torch.tensor([[4]]))
    v, u, d = module.input.weight, module.output.weight, module.places
    mean = (d[1] * v[1] + d[2] * v[2] + d[3] * v[3]) / 3
    torch.testing.assert_close(loss, -F.logsigmoid(u[0] @ mean) - F.logsigmoid(-u[4] @ mean))


def test_a_context_of_another_width_is_refused():
    with pytest.raises(w2v.W2VError, match=r"needs \(windows, 4\)"):
        Positional(list("abc"), 4, window=2)(*map(torch.tensor, ([0], [1], [[2]])))


def test_it_learns_an_order_that_a_bag_of_words_cannot_see():
    texts = ["a x b", "b y a"] * 200
    options = SMALL | {"window": 1, "subsample": 0, "epochs": 60}
    module = w2v.train(texts, **options).module
    a, b, x, y = (torch.tensor([module.origin.words.index(word)]) for word in "abxy")
    as_written = module(x, torch.stack([a, b], 1), y[None])
    swapped = module(x, torch.stack([b, a], 1), y[None])
    assert as_written < swapped / 2


def test_balanced_vectors_add_the_centred_unit_input_and_output(trained):
    rows, outputs, places = map(trained.weights.get, ("input.weight", "output.weight", "places"))
    offsets, bags = trained.module.bags
    inputs = np.array(
        [
            np.average(rows[bag], axis=0, weights=[0.25] + [1] * (len(bag) - 1))
            for bag in np.split(bags, offsets[1:-1])
        ]
    )
    outputs = outputs * places.mean(0)
    expected = unit(inputs - inputs.mean(0)) + 0.7 * unit(outputs - outputs.mean(0))
    np.testing.assert_allclose(trained.vectors, expected, atol=1e-5)


def test_a_misspelling_lies_among_its_topic_and_is_about_as_long_as_a_word(trained):
    topic_of = {word: topic for topic in TOPICS for word in topic}
    hits = [
        trained.most_similar(typed, k=1)[0][0] in topic_of[word]
        for typed, word in MISSPELLED.items()
    ]
    assert np.mean(hits) > 0.95
    lengths = np.linalg.norm(trained[list(MISSPELLED)], axis=1)
    assert 0.3 < np.median(lengths) / np.linalg.norm(trained.vectors, axis=1).mean() < 1.2


def test_unseen_words_are_the_same_in_a_checkpoint_a_document_and_a_classifier(trained):
    typed = list(MISSPELLED)
    trained.save("model.safetensors")
    np.testing.assert_array_equal(w2v.load("model.safetensors")[typed], trained[typed])
    classifier = w2v.train(*topical(30), embeddings=trained, epochs=1)
    kept = classifier.featurizer.embedders["embeddings"]
    np.testing.assert_allclose(kept.embed(typed), trained.embed(typed), atol=1e-6)


def test_fasttext_and_gensim_give_the_same_vectors_from_an_export(trained):
    gensim, fasttext = pytest.importorskip("gensim"), pytest.importorskip("fasttext")
    words = [*trained.words, *MISSPELLED]
    trained.export("ours.bin")
    in_gensim = gensim.models.fasttext.load_facebook_vectors("ours.bin")
    np.testing.assert_allclose(in_gensim[words], trained[words], atol=1e-5)
    native = fasttext.load_model("ours.bin")  # some builds scale a vector to length 1
    theirs = np.array([native.get_word_vector(word) for word in words])
    np.testing.assert_allclose(unit(theirs), unit(trained[words]), atol=1e-5)


@pytest.mark.parametrize(("small", "max_n", "min_n"), [(10**6, 5, 3), (10, 5, 5), (10, 4, 4)])
def test_the_shortest_ngram_follows_the_size_of_the_corpus(small, max_n, min_n, monkeypatch):
    monkeypatch.setattr("w2v_torch.families.windows.preparing.SMALL_CORPUS", small)
    assert make_task(topical(30)[0], max_n=max_n, **SMALL).module.subwords.min_n == min_n


def test_without_ngrams_a_bin_file_is_word2vecs():
    gensim = pytest.importorskip("gensim")
    vectors = w2v.train(topical(30)[0], max_n=0, epochs=1, **SMALL)
    vectors.export("ours.bin")
    theirs = gensim.models.KeyedVectors.load_word2vec_format("ours.bin", binary=True)
    np.testing.assert_array_equal(theirs.vectors, vectors.vectors)


def test_the_module_gives_back_the_same_vectors(trained):
    words = [*trained.words, *MISSPELLED]
    again = w2v.Vectors.from_module(trained.module, trained.words)
    np.testing.assert_array_equal(again[words], trained[words])


def test_a_module_of_ones_own_loop_keeps_its_window():
    module = Positional(TOPICS[0], 4, window=3)
    module.places.data.normal_()
    vectors = w2v.Vectors.from_module(module, TOPICS[0])
    assert vectors.model_keys["vectors"] == "balanced"
    torch.testing.assert_close(vectors.module.places, module.places)


def test_training_goes_on_from_the_places_and_window_of_init():
    first = w2v.train(topical(30)[0], window=3, epochs=3, **SMALL)
    still = w2v.train(topical(30)[0], init=first, lr=0, epochs=1, **SMALL)
    np.testing.assert_array_equal(still.weights["places"], first.weights["places"])
    np.testing.assert_array_equal(still.vectors, first.vectors)
    with pytest.raises(w2v.W2VError, match=r"model.window=4, but init=.* has 3"):
        w2v.train(topical(30)[0], init=first, window=4, **SMALL)


@pytest.mark.parametrize(
    "options", [{}, {"optimizer": "adamw"}, {"model": "fasttext", "backend": "autograd"}], ids=str
)
def test_frozen_vectors_keep_every_bit_when_words_are_added(trained, options):
    texts = [f"{text} newcomer{at % 3}" for at, text in enumerate(topical(30)[0])]
    more = w2v.train(
        texts, init=trained, freeze=True, weight_decay=0.1, epochs=1, **SMALL | options
    )
    assert len(more) == len(trained) + 3
    np.testing.assert_array_equal(more.vectors[: len(trained)], trained.vectors)


def test_a_model_without_ngrams_cannot_freeze_vectors_that_rest_on_them(trained):
    with pytest.raises(w2v.W2VError, match="without their character n-grams"):
        w2v.train(topical(30)[0], model="cbow", init=trained, freeze=True)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_resumed_run_equals_the_unbroken_one(optimizer):
    path = write_lines("corpus.txt", topical(20)[0])
    options = SMALL | {"optimizer": optimizer, "weight_decay": 0.01, "epochs": 3}
    with stop_at(0.5):
        w2v.train(path, out="run", **options)
    resumed, whole = w2v.resume("run"), w2v.train(path, **options)
    np.testing.assert_array_equal(resumed.weights["places"], whole.weights["places"])
    np.testing.assert_array_equal(resumed.vectors, whole.vectors)


def test_two_ranks_train_the_places_together():
    path = write_lines("corpus.txt", topical()[0])
    keys = ["model=positional", "model.dim=7", "model.negatives=5", "trainer.epochs=5", "out=run"]
    done = python(
        *TORCHRUN, "-m", "w2v_torch", "train", f"data.path={path}", "trainer.device=cpu", *keys
    )
    assert done.returncode == 0, done.stderr
    vectors = w2v.load("run")
    assert purity(vectors) > 0.9
    assert np.abs(vectors.weights["places"] - 1).max() > 0.01
