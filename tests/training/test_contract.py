"""What every model promises, with every optimizer and on every device."""

import numpy as np
import pytest
import torch

import w2v_torch as w2v
from tests.support import DEVICES, TOPICS, purity, topical, write_lines
from w2v_torch.config.choices import choices, preset


def cases(kind, trained):
    presets = [preset("model", name) for name in choices("model")]
    chosen = [p for p in presets if p["family"] in kind.split() and ("rates" in p) == trained]
    return [(p["name"], optimizer) for p in chosen for optimizer in p.get("rates", [None])]


def on_devices(kind):
    on_card = [pytest.param(*case, "cuda", marks=pytest.mark.gpu) for case in cases(kind, True)]
    return [(*case, "cpu") for case in cases(kind, True) + cases(kind, False)] + on_card


def train_and_load(*data, model, optimizer, **keywords):
    if optimizer:
        keywords |= {"optimizer": optimizer, "weight_decay": 1e-4, "epochs": 5}
    trained = w2v.train(*data, model=model, out="run", **keywords)
    return trained, w2v.load("run")


@pytest.mark.parametrize(
    ("model", "optimizer", "device"), on_devices("windows full_softmax counting")
)
def test_every_embedding_learns_the_topics(model, optimizer, device):
    sized = {"dim": 12} if "dim" in preset("model", model) else {}
    trained, loaded = train_and_load(
        topical(300)[0], model=model, optimizer=optimizer, device=device, **sized
    )
    assert loaded.words == trained.words
    np.testing.assert_array_equal(loaded[loaded.words], trained[trained.words])
    assert purity(loaded) > 0.9
    rated = [f"{a[0]}\t{b[1]}\t{int(a is b)}" for a in TOPICS for b in TOPICS]
    assert w2v.evaluate("run", write_lines("rated.tsv", rated))["rated.tsv"]["spearman"] > 0.55
    assert isinstance(loaded.module, torch.nn.Module)


@pytest.mark.parametrize(("model", "optimizer", "device"), on_devices("classifiers"))
def test_every_classifier_learns_the_topics(model, optimizer, device):
    trained, loaded = train_and_load(*topical(200), model=model, optimizer=optimizer, device=device)
    texts, labels = topical(50, seed=1)
    probabilities = loaded.predict_proba(texts)
    np.testing.assert_array_equal(probabilities, trained.predict_proba(texts))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert w2v.evaluate(loaded, texts, labels)["accuracy"] == 1
    scores = loaded.module.scores(loaded.features(texts)).detach() / loaded.temperature
    np.testing.assert_allclose(scores.softmax(1), probabilities, atol=1e-4)


@pytest.mark.parametrize(("model", "optimizer", "device"), on_devices("language"))
def test_every_language_model_beats_chance(model, optimizer, device):
    trained, loaded = train_and_load(
        topical(600)[0], model=model, optimizer=optimizer, device=device
    )
    texts = topical(50, seed=1)[0]
    assert w2v.evaluate(loaded, texts)["perplexity"] == trained.perplexity(texts) < 20


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["fused", "autograd"])
@pytest.mark.parametrize("model", ["skipgram", "cbow", "fasttext", "positional"])
def test_a_tiny_vocabulary_in_which_one_item_is_half_the_text_is_stable(model, backend, device):
    lines = 40_000 if backend == "fused" or device == "cuda" else 2_000
    texts = [text.replace(" ", " hub ") for text in topical(lines, length=6)[0]]
    vectors = w2v.train(
        texts, model=model, backend=backend, device=device, dim=7, epochs=2, subsample=0
    )
    assert np.abs(vectors.vectors).max() < 20
    assert purity(vectors) > 0.9


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adam", "adamw"])
def test_weight_decay_shrinks_the_weights(optimizer, device):
    def sizes(decay):
        common = {"optimizer": optimizer, "weight_decay": decay, "epochs": 2, "device": device}
        vectors = w2v.train(topical(100)[0], dim=12, **common).vectors
        return np.linalg.norm(vectors), np.linalg.norm(w2v.train(*topical(100), **common).weight)

    assert (np.array(sizes(10.0)) < 0.9 * np.array(sizes(0.0))).all()
