"""skipgram_softmax, trained from the counts."""

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import w2v_torch as w2v
from tests.support import LECTURE, TOPICS, make_task, stop_at, topical
from w2v_torch.models import SkipGramSoftmax

KEYS = {"model": "skipgram_softmax", "dim": 6, "threads": 1, "device": "cpu"}


class Watched(SkipGramSoftmax):
    calls = 0

    def forward(self, center, context, noise=None):
        Watched.calls += self.training
        return super().forward(center, context)


def test_the_loss_from_counts_and_its_gradient_are_those_over_the_pairs():
    texts = topical(60, length=7)[0]  # too few words for any to be held out
    task = make_task(texts, window=2, **KEYS)
    module, ids = task.module, {word: at for at, word in enumerate(task.corpus.words)}
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, generator=generator)
    lines = [[ids[word] for word in text.split()] for text in texts]
    pairs = [
        (center, context)
        for line in lines
        for i, center in enumerate(line)
        for j, context in enumerate(line)
        if 0 < abs(i - j) <= 2
    ]
    expected = module(*torch.tensor(pairs).T) * len(pairs)
    gradients = torch.autograd.grad(expected, list(module.parameters()))

    assert task.units > len(ids)  # so some words are shared out among units
    total = predictions = 0
    for units in np.array_split(np.random.default_rng(0).permutation(task.units), 5):
        [loss] = task.losses(task.draw(units, 0), len(units))
        loss.total.backward()
        total, predictions = total + loss.total.item(), predictions + loss.predictions.item()
    assert predictions == pytest.approx(len(pairs))
    assert total == pytest.approx(expected.item(), rel=1e-5)
    for parameter, gradient in zip(module.parameters(), gradients, strict=True):
        found = parameter.grad.to_dense()
        torch.testing.assert_close(found, gradient.to_dense(), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("has_bias", [True, False])
def test_context_probabilities_are_the_modules(has_bias):
    w2v.train(LECTURE, epochs=3, frequency_bias=has_bias, out="run", **KEYS)
    vectors = w2v.load("run")
    assert vectors.module.bias.any() == has_bias
    losses = [vectors.module(torch.tensor([1]), torch.tensor([at])) for at in range(len(vectors))]
    expected = torch.stack(losses).detach().neg().exp()
    np.testing.assert_allclose(vectors.context_probabilities(vectors.words[1]), expected, rtol=1e-5)


def test_a_run_resumes_exactly_and_has_twenty_points_of_held_out_loss():
    texts, keys = topical(300)[0], KEYS | {"epochs": 2, "subsample": 0.005, "batch_size": 16}
    whole = w2v.train(texts, weight_decay=0.01, **keys)
    with stop_at(0.5):
        w2v.train(texts, weight_decay=0.01, out="run", **keys)
    np.testing.assert_array_equal(w2v.resume("run", texts).vectors, whole.vectors)
    curve = [point.value for point in EventAccumulator("run").Reload().Scalars("loss/held_out")]
    assert len(curve) == 20 and curve[-1] < curve[0] - 0.5


def test_held_out_windows_are_not_in_the_counts():
    task = make_task([" ".join(TOPICS[0][:2] * 2_000)], window=1, **KEYS)
    [loss] = task.losses(task.draw(np.arange(task.units), 0), task.units)
    held = task.sampler.held_out()
    assert (held.left + held.right).sum() > 0
    assert loss.predictions.item() == pytest.approx(2 * 3_999 - (held.left + held.right).sum())


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
def test_weight_decay_shrinks_the_vectors(optimizer):
    keys = KEYS | {"optimizer": optimizer, "epochs": 10, "batch_size": 4}
    free, decayed = (w2v.train(LECTURE * 5, weight_decay=d, **keys).vectors for d in (0, 1))
    assert np.linalg.norm(decayed) < 0.8 * np.linalg.norm(free)


def test_frozen_vectors_stay_while_new_words_learn():
    start = w2v.train(LECTURE, epochs=3, **KEYS)
    more = w2v.train(["eat fresh banana"] * 3, init=start, freeze=True, epochs=5, **KEYS)
    np.testing.assert_array_equal(more[start.words], start.vectors)
    assert np.abs(more["fresh"]).max() > 0.2


def test_a_subclass_has_its_own_forward_called():
    vectors = w2v.train(LECTURE, epochs=2, **KEYS | {"model": Watched})
    assert Watched.calls >= 2 and vectors.model_keys["from_counts"] is False
    assert not vectors.module.bias.any()
    for name in ("from_counts", "frequency_bias"):
        with pytest.raises(w2v.W2VError, match="its own `forward`"):
            w2v.train(LECTURE, **KEYS | {"model": Watched, name: True})


def test_a_small_run_in_two_dimensions_records_its_path():
    vectors = w2v.train(LECTURE, epochs=10, **KEYS | {"dim": 2})
    assert len(vectors.weights["path"]) > 20
    np.testing.assert_array_equal(vectors.weights["path"][-1], vectors.vectors)
