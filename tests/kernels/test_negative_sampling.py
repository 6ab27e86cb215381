"""Each fused kernel against the module's own gradient, on the same batch."""

import numpy as np
import pytest
import torch

from tests.support import ENVIRONMENT, LECTURE, ROOT, make_task, python, topical
from w2v_torch.families.windows.fused import CpuWindowStep, CudaWindowStep
from w2v_torch.kernels.negative_sampling import train_windows
from w2v_torch.kernels.simd import padded_zeros
from w2v_torch.kernels.window_parts import Tables
from w2v_torch.text.sampler import Windows
from w2v_torch.training.steps.autograd import AutogradStep

HAS_GPU = torch.cuda.is_available()
MODELS = ["skipgram", "cbow", "fasttext", "positional"]
KERNELS = [
    pytest.param(CpuWindowStep, "cpu", id="numba"),
    pytest.param(CudaWindowStep, "cuda", id="triton", marks=pytest.mark.gpu),
    pytest.param(
        CudaWindowStep,
        "cpu",
        id="interpreted",
        marks=pytest.mark.skipif(HAS_GPU, reason="a card runs it"),
    ),
]


def stepped(make_step, device, batch, lr, texts, **keywords):
    """The loss, and how each table moved, after one step from the same random weights."""
    task = make_task(texts, device=device, **keywords)
    generator = torch.Generator().manual_seed(1)
    for parameter in task.module.parameters():
        parameter.data.copy_(torch.randn(parameter.shape, generator=generator) * 0.3)
    task.minibatch = 10**6
    task.hits = {name: hits * 0 for name, hits in task.hits.items()}  # no crowding
    if "places" in task.step_scales:  # whose usual steps would be lost in rounding at these rates
        task.step_scales["places"][:] = np.linspace(0.5, 1, len(task.module.places))
    before, batch = task.weights(), batch(task)
    if make_step is CudaWindowStep:
        pytest.importorskip("triton")
        batch = Windows(*(torch.tensor(part, device=device) for part in batch))
    step = make_step(task)
    if make_step is CudaWindowStep:
        step.programs = 3
    loss, count = step(batch, 1, lr)
    return float(loss), int(count), [task.weights()[name] - before[name] for name in before]


def assert_agree(kernel, device, batch, lr, texts, tolerance, **keywords):
    loss, count, changes = stepped(kernel, device, batch, lr, texts, **keywords)
    true_loss, true_count, true_changes = stepped(AutogradStep, "cpu", batch, lr, texts, **keywords)
    assert count == true_count > 0
    assert loss == pytest.approx(true_loss, rel=tolerance)
    for change, expected in zip(changes, true_changes, strict=True):
        assert np.linalg.norm(change - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize(("kernel", "device"), KERNELS)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("dim", "negatives", "window", "decay"),
    [(7, 5, 2, 0.0), (100, 5, 5, 0.5), (33, 17, 9, 0.1), (20, 12, 3, 0.0), (300, 1, 1, 0.0)],
)
def test_a_batch_moves_the_weights_as_autograd_does(
    kernel, device, model, dim, negatives, window, decay
):
    # The kernels step window by window, which is the same to first order in the rate.
    assert_agree(
        kernel, device, lambda task: task.sampler.draw(np.array([3, 0, 7]), 5),
        1e-4, topical(30)[0], 0.015,
        model=model, dim=dim, negatives=negatives, window=window, weight_decay=decay,
    )  # fmt: skip


@pytest.mark.parametrize(("kernel", "device"), KERNELS[1:])
@pytest.mark.parametrize(("model", "dim"), [("skipgram", 600), ("positional", 70)])
def test_rows_taken_in_slices_decay_as_autograd_does(kernel, device, model, dim):
    assert_agree(
        kernel, device, lambda task: task.sampler.draw(np.array([3]), 5),
        1e-4, topical(30)[0], 0.015,
        model=model, dim=dim, negatives=2, window=10, weight_decay=0.5,
    )  # fmt: skip


@pytest.mark.parametrize("model", MODELS)
def test_one_window_with_repeated_rows_is_exact_at_a_large_rate(model):
    targets = np.array([[1] * 6, [1] * 6, [2, 3, 3, 2, 0, 3], [4] * 6, [1] * 6], np.int32)
    reach = np.array([0, 0, 2, 0, 0], np.int32)
    batch = Windows(targets, reach, reach)
    keywords = {"model": model, "dim": 7, "window": 2}
    assert_agree(CpuWindowStep, "cpu", lambda _: batch, 0.5, LECTURE, 2e-5, **keywords)


@pytest.mark.parametrize("model", MODELS)
def test_the_kernel_scales_each_rows_step_as_autograd_does(model):
    def scaled(task):
        rng = np.random.default_rng(0)
        for scales in task.step_scales.values():
            scales *= rng.random(len(scales))
        task.crowding = lambda name, *_: np.linspace(0.1, 1, len(task.hits[name]), dtype="f4")
        return task.sampler.draw(np.array([3, 0, 7]), 5)

    assert_agree(CpuWindowStep, "cpu", scaled, 1e-4, topical(30)[0], 0.015, model=model, dim=7)


@pytest.mark.parametrize("pooled", [False, True])
def test_the_outputs_feel_a_decay_finer_than_a_floats_last_digit(pooled):
    words, lr, decay = np.arange(1_000, dtype=np.int32), 0.025, 4e-7
    batch = (words[:, None].repeat(6, axis=1), words.clip(max=1), words[::-1].clip(max=1))
    batch[0][:, 1:] = (words[:, None] + 100 * np.arange(1, 6)) % len(words)

    def trained(decay):
        rng, ones = np.random.default_rng(0), np.ones(len(words), np.float32)
        inputs, outputs = (padded_zeros(len(words), 100) for _ in range(2))
        inputs[:, :100], outputs[:, :100] = rng.normal(0, 0.1, (2, len(words), 100))
        tables = Tables(inputs, outputs, ones, ones, np.arange(len(words) + 1), words)
        train_windows(tables, batch, 1, pooled, lr, decay, ones[:0])
        return outputs.astype(float)

    plain, decayed = trained(0), trained(decay)
    shrunk = np.vdot(plain - decayed, plain) / np.vdot(plain, plain)
    assert shrunk == pytest.approx(6 * lr * decay, rel=0.1)  # each row is a target six times


@pytest.mark.parametrize(("kernel", "device"), [*KERNELS, (AutogradStep, "cpu")])
@pytest.mark.parametrize("spans", [1, 9])
def test_the_loss_of_an_untrained_model_is_six_log_two(kernel, device, spans):
    task = make_task(topical(30)[0], device=device, dim=7)
    batch = task.sampler.draw(np.arange(spans), 0)
    if kernel is CudaWindowStep:
        pytest.importorskip("triton")
        batch = Windows(*(torch.tensor(part, device=device) for part in batch))
    loss, count = kernel(task)(batch, 1, 0.0)
    assert float(loss / count) == pytest.approx(6 * np.log(2), rel=1e-5)


def test_the_kernel_needs_no_wide_vectors(tmp_path):
    plain = ENVIRONMENT | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    program = f"""
import pytest, w2v_torch.kernels.simd as simd
assert simd.LANES == 8
chosen = "repeated_rows or (33 and numba)"
raise SystemExit(pytest.main(["-p", "no:cacheprovider", {__file__!r}, "-k", chosen]))
"""
    done = python("-c", program, env=plain, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
