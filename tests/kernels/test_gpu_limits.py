"""What a GPU can hold and when it is chosen, with no card."""

import sys
from unittest import mock

import pytest
import torch

import w2v_torch as w2v
from tests.support import ENVIRONMENT, purity, python, topical
from w2v_torch.families.settings import from_keywords
from w2v_torch.families.windows.fused import CudaWindowStep
from w2v_torch.families.windows.table_task import TableTask
from w2v_torch.training.devices import _choose_device

SHARED_MEMORY = {75: 64 * 1024, 86: 99 * 1024, 90: 227 * 1024}  # a T4, an RTX 3090, an H100
COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from w2v_torch.kernels import negative_sampling_cuda as cuda

for architecture, limit, model, window, dim in {cases}:
    tile = cuda.choose_tile(window, dim, limit)
    kernel = cuda.sliced_step if tile.is_slice else cuda.step
    pooled, has_places = model != "skipgram", model == "positional"
    places = ["*fp32" if has_places else "constexpr"] * 2
    arrays = ["*fp32"] * 4 + ["*i64"] + ["*i32"] * 4 + places + ["*i32"]
    arrays += ["*fp32"] * (1 + tile.is_slice)
    kinds = arrays + ["fp32"] * 2 + ["i32"] * 3 + ["constexpr"] * 4
    signature = dict(zip(kernel.arg_names, kinds, strict=True))
    constants = dict(POOLED=pooled, CENTERS=cuda.CENTERS, NEAR=tile.near, COLUMNS=tile.columns)
    if not has_places:
        constants |= dict(places=None, place_scales=None)
    source = triton.compiler.ASTSource(kernel, signature, constants)
    options = dict(num_warps=tile.warps, num_stages=1)
    compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), options)
    shared = compiled.metadata.shared
    assert compiled.asm["cubin"] and shared <= tile.shared_bytes <= limit, (tile, model, shared)
"""


def test_the_compiled_kernel_fits_each_cards_shared_memory():
    pytest.importorskip("triton")
    shapes = {
        75: [("skipgram", 5, 100), ("skipgram", 5, 300), ("cbow", 10, 200)],
        86: [("skipgram", 5, 256), ("cbow", 5, 300), ("skipgram", 10, 200)],
        90: [("skipgram", 5, 512), ("cbow", 56, 128), ("cbow", 1, 7), ("skipgram", 10, 300)],
    }
    shapes[75].append(("positional", 10, 100))  # in slices
    shapes[90].append(("positional", 10, 100))
    cases = [(card, SHARED_MEMORY[card], *shape) for card in shapes for shape in shapes[card]]
    done = python("-c", COMPILE.format(cases=cases), env=ENVIRONMENT | {"TRITON_INTERPRET": "0"})
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("limit", SHARED_MEMORY.values())
def test_every_card_has_a_tile_for_any_dim_at_the_usual_windows(limit):
    cuda = pytest.importorskip("w2v_torch.kernels.negative_sampling_cuda")
    for window in (1, 5, 10, 56):
        for dim in (1, 100, 200, 300, 10_000):
            assert cuda.choose_tile(window, dim, limit).shared_bytes <= limit
    assert cuda.choose_tile(1000, 100, limit) is None


@pytest.mark.parametrize("fault", ["no triton", "no compiler"])
def test_auto_uses_autograd_and_says_why_if_triton_fails(fault, monkeypatch, caplog):
    cuda = pytest.importorskip("w2v_torch.kernels.negative_sampling_cuda")
    monkeypatch.setattr(TableTask, "fused_step", lambda task: CudaWindowStep(task))
    if fault == "no triton":
        monkeypatch.delattr("w2v_torch.kernels.negative_sampling_cuda")
        monkeypatch.setitem(sys.modules, cuda.__name__, None)
    else:
        monkeypatch.setattr(cuda, "train_windows", mock.Mock(side_effect=RuntimeError(fault)))
    options = {"dim": 7, "epochs": 2, "device": "cpu"}
    assert purity(w2v.train(topical()[0], **options)) > 0.9
    assert "autograd backend, because Triton cannot build" in caplog.text
    with pytest.raises(w2v.W2VError, match="backend=fused: Triton cannot build"):
        w2v.train(topical()[0], backend="fused", **options)


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({}, "cuda"),
        ({"model": "lsa"}, "cpu"),
        ({"model": "softmax_regression"}, "cpu"),
        ({"model": "softmax_regression", "encoder": "bert"}, "cuda"),
        ({"model": "softmax_regression", "device": "cuda"}, "cuda"),
    ],
    ids=str,
)
def test_auto_leaves_a_classifier_on_the_cpu(keywords, expected, monkeypatch):
    for name, answer in {"is_available": True, "current_device": 0, "device_count": 1}.items():
        monkeypatch.setattr(torch.cuda, name, mock.Mock(return_value=answer))
    monkeypatch.setattr(torch.cuda, "set_device", mock.Mock())
    assert _choose_device(from_keywords(keywords), distributed=False).type == expected
