"""The fastest step that does what was asked."""

import logging

import torch

from w2v_torch.errors import W2VError
from w2v_torch.training.distributed.ranks import Ranks
from w2v_torch.training.step import KernelError, Step
from w2v_torch.training.steps.autograd import AutogradStep
from w2v_torch.training.steps.lbfgs import LbfgsStep
from w2v_torch.training.task import Task

log = logging.getLogger(__name__)


def choose_step(task: Task, ranks: Ranks) -> Step:
    optimizer = task.settings.optimizer.name
    if optimizer == "lbfgs" and ranks.size > 1:
        raise W2VError("optimizer=lbfgs runs in one process; choose another under torchrun")
    step = _fused_step(task) or (LbfgsStep(task) if optimizer == "lbfgs" else AutogradStep(task))
    threads = step.threads if step.name == "fused" else torch.get_num_threads()
    where = _counted(threads, "CPU thread") if task.device.type == "cpu" else str(task.device)
    if ranks.size > 1:
        where += f" in each of {ranks.size} processes"
    model = task.settings.model.to_dict()
    log.info(
        f"training {model.get('class', model['name'])} for {_counted(task.epochs, 'epoch')} "
        f"with {optimizer}, {step.name} backend, on {where}"
    )
    return step


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _fused_step(task: Task) -> Step | None:
    trainer, optimizer = task.settings.trainer, task.settings.optimizer
    if trainer.backend == "autograd":
        return None
    try:
        if not optimizer.is_plain_sgd:
            given = ", ".join([f"optimizer={optimizer.name}", *optimizer.own])
            raise W2VError(f"the fused kernels do plain SGD, not {given}")
        if trainer.batch_size:
            raise W2VError("the fused kernels step one example at a time, with no batch size")
        return task.fused_step()
    except W2VError as error:
        if trainer.backend == "fused":
            raise W2VError(f"trainer.backend=fused: {error}") from None
        if isinstance(error, KernelError):
            log.warning(f"using the slower autograd backend, because {error}")
        return None
