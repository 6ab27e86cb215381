import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import w2v_torch as w2v
from tests.support import topical
from w2v_torch.families.windows.fused import CpuWindowStep
from w2v_torch.training import monitor


def assert_twenty_even_points(tag, end):
    steps = [event.step for event in EventAccumulator("run").Reload().Scalars(tag)]
    assert len(steps) >= 20 and steps[-1] == end
    assert np.diff([0, *steps]).max() <= 2 * end / 20


@pytest.fixture(autouse=True)
def a_busy_machine(monkeypatch):
    minutes = itertools.count(step=60)
    clock = SimpleNamespace(**vars(monitor.time) | {"perf_counter": lambda: next(minutes)})
    monkeypatch.setattr(monitor, "time", clock)


def test_the_held_out_loss_has_twenty_points_however_long_a_round_is(monkeypatch):
    monkeypatch.setattr(CpuWindowStep, "chunks_per_round", (64, 64))  # as with many threads
    w2v.train(topical()[0], dim=7, epochs=1, device="cpu", out="run")
    assert_twenty_even_points("loss/held_out", 6_000)


@pytest.mark.parametrize(("epochs", "held"), [(2, 1), (5, 3)])
def test_a_classifier_has_twenty_points_within_its_validation_stage(epochs, held):
    w2v.train(*topical(600), epochs=epochs, out="run")
    assert_twenty_even_points("loss/validation", held * 600)
