"""The rate through a run, the size of a step, and the callback that sees them."""

import numpy as np
import pytest
import torch

import w2v_torch as w2v
from tests.support import make_task, topical
from w2v_torch.models import SkipGram, SoftmaxRegression
from w2v_torch.training.steps.autograd import AutogradStep


def rates_of(*data, **keywords):
    """Each round's rate, with the share of the run at which it began."""
    seen = []
    w2v.train(*data, lr=0.02, callback=seen.append, device="cpu", **keywords)
    starts = np.array([0, *(one["progress"] for one in seen[:-1])])
    return starts, np.array([one["schedule/lr"] for one in seen]) / 0.02


@pytest.mark.parametrize(
    ("schedule", "formula"),
    [
        ("linear", lambda done: 1 - done),
        ("cosine", lambda done: np.cos(np.pi * done / 2) ** 2),
        ("constant", np.ones_like),
        ("warmup", lambda done: (1 - done) * np.minimum(10 * done, 1)),
        (lambda done: done**2, np.square),
    ],
)
def test_the_fused_step_follows_every_schedule(schedule, formula):
    done, rates = rates_of(topical(100)[0], schedule=schedule, backend="fused", dim=7, epochs=3)
    assert len(done) > 50
    np.testing.assert_allclose(rates, formula(done), atol=1e-9)


def test_a_classifiers_rate_falls_to_zero_in_each_stage():
    done, rates = rates_of(*topical(200), epochs=10)
    np.testing.assert_allclose(rates, np.where(done < 0.6, 1 - done / 0.6, 1 - done), atol=1e-9)


@pytest.mark.parametrize("kind", [SkipGram, SoftmaxRegression])
def test_a_step_has_the_batch_size_that_was_asked(kind, monkeypatch):
    sizes, forward = [], kind.forward
    monkeypatch.setattr(
        kind, "forward", lambda *given: sizes.append(len(given[1])) or forward(*given)
    )
    texts, labels = topical(600)
    w2v.train(
        texts, labels if kind is SoftmaxRegression else None, model=kind, batch_size=50, epochs=1
    )
    assert max(sizes) <= 50 and np.median(sizes) > 35
    with pytest.raises(w2v.W2VError, match="no batch size"):
        w2v.train(texts, batch_size=50, backend="fused")


def test_a_callback_sees_held_out_figures_and_stops_with_a_calibrated_model():
    def enough(seen):
        return seen.get("quality/validation_accuracy") == 1

    classifier = w2v.train(*topical(600), epochs=50, callback=enough, out="run")
    assert classifier.validation["accuracy"] == 1 and classifier.temperature != 1
    assert (
        w2v.resume("run", *topical(600)).validation["log_loss"] < classifier.validation["log_loss"]
    )


def test_adamw_moves_the_rows_that_it_touches_as_torchs_does():
    task = make_task(["a b"] * 9, optimizer="adamw", weight_decay=0.5, dim=7, subsample=0)
    task.minibatch, theirs = 10**6, SkipGram(2, 7)
    task.module.output.weight.data.normal_(generator=torch.Generator().manual_seed(0))
    theirs.load_state_dict(task.module.state_dict())
    step, batch = AutogradStep(task), task.draw(np.arange(task.units), 0)
    optimizer = torch.optim.AdamW(theirs.parameters(), lr=0.1, weight_decay=0.5)
    for _ in range(5):
        step(batch, task.units, 0.1)
        [minibatch] = task._minibatches(batch)
        optimizer.zero_grad()
        theirs(*minibatch).backward()
        optimizer.step()
    torch.testing.assert_close(task.module.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)
