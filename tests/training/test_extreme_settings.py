"""The ends of each key's range train at the default rate, in little memory."""

import numpy as np
import pytest
import torch
import yaml

import w2v_torch as w2v
from tests.support import make_task, stop_at, topical, write_lines

CROWDED = {"subsample": 0, "noise_exponent": 2}


def zipf_line(length):
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 2_001)
    words = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 5)) for _ in shares]
    return [" ".join(rng.choice(words, length, p=shares / shares.sum()))]


@pytest.mark.parametrize("model", ["skipgram", "cbow", "fasttext", "positional"])
@pytest.mark.parametrize(
    "options",
    [{"negatives": 200}, {"negatives": 200, **CROWDED}, {"window": 1000, **CROWDED}],
    ids=str,
)
def test_extreme_settings_train_at_the_default_rate(model, options):
    vectors = w2v.train(zipf_line(6_000), model=model, dim=7, epochs=2, device="cpu", **options)
    assert 0.3 < np.abs(vectors.weights["input.weight"]).max() < 30


def test_only_a_default_rate_is_lowered():
    def rate(**options):
        return make_task(topical(30)[0], **options).settings.optimizer.lr

    assert rate() == rate(negatives=20, window=10) == rate(negatives=200, lr=0.05) == 0.05
    assert rate(negatives=40) == rate(negatives=40, lr=None) == pytest.approx(0.025)


def test_a_resumed_run_keeps_the_rate_in_its_folder(tmp_path):
    path = write_lines("corpus.txt", topical(60)[0])
    options = {"dim": 7, "window": 100, "epochs": 2, "threads": 1, "device": "cpu"}
    with stop_at(0.5):
        w2v.train(path, out="run", **options)
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text())["optimizer"]["lr"] == 0.005
    np.testing.assert_array_equal(w2v.resume("run").vectors, w2v.train(path, **options).vectors)


@pytest.mark.parametrize("model", ["skipgram", "cbow", "fasttext", "skipgram_softmax"])
def test_a_wide_window_is_spelled_out_only_where_it_trains(model):
    task = make_task(zipf_line(6_000), model=model, dim=7, window=1000)
    with torch.profiler.profile(profile_memory=True) as profile:
        task.validate()
        list(task.losses(task.draw(np.array([100]), 0), 1))
    assert max(event.cpu_memory_usage for event in profile.events()) < 10e6


def test_the_longest_vectors_train_on_autograd(caplog):
    assert w2v.train(topical(3)[0], dim=10_000, epochs=1, device="cpu").dim == 10_000
    assert "autograd backend, because over model.dim" in caplog.text
