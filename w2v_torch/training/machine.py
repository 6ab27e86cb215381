"""Where and how a run trains: its device, its threads, the other ranks, and its step."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.threads import is_forked, one_blas_thread
from w2v_torch.training.autograd import AutogradStep
from w2v_torch.training.classifiers import ClassifierTask
from w2v_torch.training.fused import KernelError
from w2v_torch.training.lbfgs import LbfgsStep
from w2v_torch.training.ranks import Ranks
from w2v_torch.training.task import Step, Task

log = logging.getLogger(__name__)


@contextmanager
def machine(settings: Settings, launched: bool) -> Iterator[Ranks]:
    """Choose the device, meet the other ranks, and hold the libraries to `trainer.threads`."""
    device, earlier = _choose_device(settings, launched), torch.get_num_threads()
    # After a fork, OpenMP would wait for ever for the parent's threads. Our own are not OpenMP's.
    torch.set_num_threads(1 if is_forked() else settings.threads)
    try:
        with torch.enable_grad(), one_blas_thread():
            yield Ranks.join(device) if launched else Ranks(device)
    except torch.OutOfMemoryError:
        raise W2VError("the GPU is out of memory; lower model.dim, or use the CPU") from None
    finally:
        torch.set_num_threads(earlier)


def _choose_device(settings: Settings, launched: bool) -> torch.device:
    wanted = settings.trainer.device
    if wanted == "cuda" and not torch.cuda.is_available():
        raise W2VError("trainer.device=cuda, but torch sees no GPU; use trainer.device=cpu")
    if wanted == "auto" and _gains_from_gpu(settings) and torch.cuda.is_available():
        wanted = "cuda"
    if wanted != "cuda":
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", 0)) if launched else torch.cuda.current_device()
    if index >= torch.cuda.device_count():
        raise W2VError(f"rank {index} has no GPU of its own; start fewer, or use the CPU")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _gains_from_gpu(settings: Settings) -> bool:
    """A classifier's fused step is on the CPU. Only an encoder's work outweighs it."""
    model = settings.model
    if not model.rates:
        return False
    if model.kind == "classifier":
        return model.encoder is not None and settings.trainer.backend != "fused"
    return True


def choose_step(task: Task, ranks: Ranks) -> Step:
    settings = task.settings
    if settings.optimizer.name == "lbfgs" and ranks.size > 1:
        raise W2VError("optimizer=lbfgs runs in one process; choose another under torchrun")
    step = _fused_step(task) or _torch_step(task)
    threads = step.threads if step.name == "fused" else torch.get_num_threads()
    on_cpu = f"{threads} CPU thread{'s' * (threads > 1)}"
    where = on_cpu if task.device.type == "cpu" else str(task.device)
    where += f" in each of {ranks.size} processes" * (ranks.size > 1)
    log.info(
        f"training {settings.model.name} for {task.epochs} epoch{'s' * (task.epochs > 1)} "
        f"with {settings.optimizer.name}, {step.name} backend, on {where}"
    )
    return step


def _fused_step(task: Task) -> Step | None:
    backend, optimizer = task.settings.trainer.backend, task.settings.optimizer.name
    if backend == "autograd":
        return None
    try:
        if optimizer != "sgd":
            raise W2VError(f"the fused kernels do plain SGD, not optimizer={optimizer}")
        return task.fused_step()
    except W2VError as error:
        if backend == "fused":
            raise W2VError(f"trainer.backend=fused: {error}") from None
        if isinstance(error, KernelError):
            log.warning(f"using the slower autograd backend, because {error}")
        return None


def _torch_step(task: Task) -> Step:
    if task.settings.optimizer.name == "lbfgs" and isinstance(task, ClassifierTask):
        return LbfgsStep(task)
    return AutogradStep(task)
