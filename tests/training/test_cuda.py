"""On a real card: quality on real text, no waiting, and moving between devices."""

import numpy as np
import pytest
import torch

import w2v_torch as w2v
from tests.support import make_task, purity, python, stop_at, topical, write_lines
from w2v_torch.training.steps.autograd import AutogradStep

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("model", ["skipgram", "cbow", "fasttext", "positional"])
def test_the_card_reaches_the_quality_of_the_cpu_on_real_text(model):
    def quality(device):
        scores = w2v.evaluate(w2v.train(model=model, device=device, epochs=5))
        return scores["wordsim353.tsv"]["spearman"] + scores["questions-words.txt"]["accuracy"]

    assert quality("cuda") > quality("cpu") - 0.06


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("make_step", [lambda task: task.fused_step(), AutogradStep])
def test_no_step_waits_for_the_host(make_step):
    task = make_task(topical()[0], device="cuda", dim=7)
    step = make_step(task)
    step(task.draw(np.arange(8), 0), 8, 0.01)
    before = task.weights()["input.weight"]
    torch.cuda.set_sync_debug_mode("error")
    try:
        step(task.draw(np.arange(8), 1), 8, 0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (task.weights()["input.weight"] != before).any()


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_begun_on_one_device_finishes_on_the_other(first, second, optimizer, tmp_path):
    path = write_lines("corpus.txt", topical(300)[0])
    with stop_at(0.4):
        w2v.train(path, device=first, optimizer=optimizer, dim=12, epochs=4, out="run")
    config = tmp_path / "run" / "config.yaml"
    config.write_text(config.read_text().replace(f"device: {first}", f"device: {second}"))
    assert purity(w2v.resume("run")) > 0.9


def test_auto_takes_the_card_and_the_fused_kernel_under_torchrun_with_nccl():
    path = write_lines("corpus.txt", topical()[0])
    launch = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=1"]
    done = python(
        *launch, "-m", "w2v_torch", "train", f"data.path={path}", "trainer.epochs=5", "out=run"
    )
    assert done.returncode == 0, done.stderr
    assert "fused backend, on cuda:0" in done.stderr
    assert purity(w2v.load("run")) > 0.9
