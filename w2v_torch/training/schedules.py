"""A schedule is a function from the share of the run that is done to a share of the rate."""

import math
from collections.abc import Callable
from functools import partial

from w2v_torch.config.settings import ScheduleSettings
from w2v_torch.errors import W2VError


def linear(done: float) -> float:
    return 1 - done


def cosine(done: float) -> float:
    return (1 + math.cos(math.pi * done)) / 2


def constant(done: float) -> float:
    return 1.0


_SHAPES = {"linear": linear, "cosine": cosine, "constant": constant, "warmup": linear}


class Schedule:
    """Over a run of `total` units, whose stages end at the `barriers`."""

    def __init__(self, settings: ScheduleSettings, total: int, barriers: list[int]) -> None:
        self.shape: Callable[[float], float] = _shape(settings)
        self.warmup, self.total = settings.warmup, total
        self.edges = sorted({0, *barriers, total})
        self.restarts = self.shape in (linear, cosine)

    def stage(self, position: int) -> tuple[int, int]:
        return next(
            (a, b) for a, b in zip(self.edges, self.edges[1:], strict=False) if position < b
        )

    def __call__(self, position: int) -> float:
        """Ours fall to zero in each stage, from where the whole run's curve is at its start."""
        done = position / self.total
        if self.restarts:
            start, end = self.stage(position)
            share = self.shape(start / self.total) * self.shape((position - start) / (end - start))
        else:
            share = _checked(self.shape, done)
        return share * done / self.warmup if done < self.warmup else share


def _shape(settings: ScheduleSettings) -> Callable[[float], float]:
    if settings.target is None:
        return _SHAPES[settings.name]
    if isinstance(settings.target, type):
        return settings.target(**settings.own)
    return partial(settings.target, **settings.own)


def _checked(shape: Callable[[float], float], done: float) -> float:
    try:
        share = float(shape(done))
    except TypeError as error:
        raise W2VError(f"a schedule must take one number and return one: {error}") from error
    if not 0 <= share < math.inf:
        raise W2VError(f"the schedule gave {share} at {done:.0%} of the run; it must be 0 or more")
    return share
