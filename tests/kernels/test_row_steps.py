"""The compiled steps of sparse gradients, against torch's own optimizers."""

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import topical
from w2v_torch.kernels import row_steps
from w2v_torch.training.steps.gradients import Treatment

TEXTS, LABELS = topical(40)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adam", "adamw"])
@pytest.mark.parametrize("model", ["skipgram", "softmax_regression", "sparse_regression"])
@pytest.mark.parametrize("decay", [0.0, 0.01])
def test_a_run_ends_where_torchs_optimizer_takes_it(optimizer, model, decay, monkeypatch):
    def trained():
        data = (TEXTS,) if model == "skipgram" else (TEXTS, LABELS)
        keys = {"optimizer": optimizer, "weight_decay": decay, "backend": "autograd"}
        return w2v.train(*data, model=model, epochs=2, threads=1, device="cpu", **keys).weights

    with monkeypatch.context() as only_compiled:
        only_compiled.setattr("torch.Tensor.coalesce", None)
        compiled = trained()
    monkeypatch.setattr(Treatment, "has_compiled_step", lambda _: False)
    for name, expected in trained().items():
        assert np.linalg.norm(compiled[name] - expected) <= 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("seed", range(5))
def test_repeated_rows_are_summed_with_a_decay_for_each_use(seed):
    rng = np.random.default_rng(seed)
    table, values = rng.random((9, 1 + seed), np.float32), rng.random((20, 1 + seed), np.float32)
    rows, shares = rng.integers(9, size=20), rng.random(9, np.float32)
    gradient = row_steps.Gradient(rows, values, shares, np.float32(1))
    found = row_steps.summed(gradient, table, 0.5, shares)
    expected = np.zeros_like(table)
    np.add.at(expected, rows, values + 0.5 * shares[rows, None] * table[rows])
    assert found.rows.tolist() == list(dict.fromkeys(rows.tolist()))
    np.testing.assert_allclose(found.values, expected[found.rows], rtol=1e-5)
