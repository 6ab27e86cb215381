"""The one training loop. It knows a `Task` and a `Step`, and no model.

A position counts the units trained since the start. Each chunk's data, seed and rate follow from
its position alone, so that a resumed run repeats the unbroken one. Threads work through a round of
chunks together; between rounds the loop exchanges, checks, logs and saves.
"""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from w2v_torch.errors import Interrupted, W2VError
from w2v_torch.training.checkpoints import Checkpoints
from w2v_torch.training.distributed.exchange import Exchange
from w2v_torch.training.distributed.ranks import Ranks
from w2v_torch.training.monitor import Callback, Monitor
from w2v_torch.training.schedules import Schedule
from w2v_torch.training.step import Step
from w2v_torch.training.task import Task

log = logging.getLogger(__name__)

MIN_ROUNDS = 100  # so that even a short run draws a curve
LARGEST_LOSS = 30.0  # times the loss of a model that knows nothing


class Chunk(NamedTuple):
    start: int
    stop: int
    units: np.ndarray


class Loop:
    def __init__(
        self,
        task: Task,
        step: Step,
        ranks: Ranks,
        checkpoints: Checkpoints,
        callback: Callback | None,
    ) -> None:
        self.task, self.step, self.ranks = task, step, ranks
        self.checkpoints, self.callback = checkpoints, callback
        self.position, self.total = task.position, task.units * task.epochs
        self.schedule = Schedule(task.settings.schedule, self.total, task.barriers())
        self.workers = step.threads * ranks.size
        turns = self.total // (MIN_ROUNDS * step.chunk * self.workers)
        self.turns = int(np.clip(turns, *step.chunks_per_round))
        self.signal = 0
        self._order = (-1, np.empty(0, int))

    def run(self) -> tuple[Any, dict[str, float]]:
        """Train to the end, a signal or the callback's word. Return the result and the figures."""
        task, step, folder = self.task, self.step, self.checkpoints.folder
        if self.ranks.joined:
            plan = hash((self.position, self.total, step.chunk, self.workers)) % 2**31
            self.ranks.require_same(task.fingerprint, "data")
            self.ranks.require_same(plan, "settings, threads and checkpoint")
        if step.name == "fused":  # compile before the clock starts and signals are held back
            step(task.draw(np.arange(1), 0), 1, 0.0)
        task.reached(self.position)
        monitor = Monitor(task, folder, self.callback, quiet=self.ranks.rank > 0)
        with closing(monitor), ThreadPoolExecutor(step.threads) as pool, self._catching_signals():
            was_signalled = self._loop(pool, monitor)
            log.info(monitor.summary)
            result = task.result()
            if self.position == self.total:
                self.checkpoints.save_finished(result)
            else:
                self.checkpoints.save_progress(result, is_last=True)
        if self.position < self.total and was_signalled:
            raise Interrupted(self.signal or signal.SIGTERM, self.position / self.total, folder)
        return result, monitor.figures

    def _loop(self, pool: ThreadPoolExecutor, monitor: Monitor) -> bool:
        """Return whether a signal ended it."""
        task, interval = self.task, self.task.settings.trainer.checkpoint_seconds
        per_round = self.turns * self.step.threads * self.step.chunk * task.examples_per_unit
        exchange = Exchange(self.ranks, task, per_round)
        loss_limit = LARGEST_LOSS * max(task.chance_loss, self.step.first_loss)
        weight_limit = max(task.largest_weight, 10 * self._largest_weight())
        saved_at, has_learned = time.monotonic(), self.position > 0
        while True:
            lr, before = self._lr(self.position), self.position
            loss, count = self._train_round(pool)
            is_due = bool(self.checkpoints.folder) and time.monotonic() - saved_at >= interval
            loss, count, due, signalled = self.ranks.totals([loss, count, is_due, self.signal])
            if not loss <= loss_limit * count:
                raise self._diverged(f"the loss is {loss / count:.3g}", lr)
            has_learned |= count > 0
            if self.position == self.total and not has_learned:
                raise W2VError(
                    "no batch had anything to learn from; for words, try model.subsample=0"
                )

            is_last = bool(signalled) or self.position == self.total
            is_whole = bool(due) or is_last or self.position in task.barriers()
            exchange(lr / (task.settings.optimizer.lr or 1), everything=is_whole)
            if self.position > before:  # a signal can end a round before it begins
                task.reached(self.position)
                monitor.update(self.position, loss / count if count else None, lr)
            if self.callback and any(self.ranks.totals([monitor.wants_to_stop])):
                exchange(0, everything=True)
                is_last = True
            if (due or is_last) and not (largest := self._largest_weight()) < weight_limit:
                raise self._diverged(f"a weight has reached {largest:.3g}", lr)
            if is_last:
                return bool(signalled)
            if due:
                self.checkpoints.save_progress(task.result())
                saved_at = time.monotonic()

    def _lr(self, position: int) -> float:
        return (self.task.settings.optimizer.lr or 0.0) * self.schedule(position)

    def _chunks(self) -> Iterator[Chunk]:
        """The next round's, for all the ranks. None crosses the end of an epoch.

        A round ends early where a point of the held-out curves is due.
        """
        start, units = self.position, self.task.units
        _, end = self.schedule.stage(start)
        points = self.task.curve_points(start)
        for _ in range(self.turns * self.workers):
            epoch, first = divmod(start, units)
            if self._order[0] != epoch:
                rng = np.random.default_rng([self.task.settings.seed, epoch])
                self._order = (epoch, rng.permutation(units))
            chosen = self._order[1][first : first + self.step.chunk]
            yield Chunk(start, start + len(chosen), chosen)
            start += len(chosen)
            if start == end or self.task.curve_points(start) > points:
                return

    def _train_round(self, pool: ThreadPoolExecutor) -> tuple[float, float]:
        chunks = list(self._chunks())
        waiting, done = chunks[self.ranks.rank :: self.ranks.size][::-1], []

        def work() -> None:
            while not (self.signal and not self.ranks.joined):
                try:
                    chunk = waiting.pop()
                except IndexError:
                    return
                done.append(self._train_chunk(chunk))

        helpers = [pool.submit(work) for _ in range(self.step.threads - 1)]
        work()
        for helper in helpers:
            helper.result()
        self.position = waiting[-1].start if waiting else chunks[-1].stop
        return float(sum(loss for loss, _ in done)), float(sum(count for _, count in done))

    def _train_chunk(self, chunk: Chunk) -> tuple[Any, Any]:
        seeds = np.random.SeedSequence([self.task.settings.seed, chunk.start])
        seed = int(seeds.generate_state(1, np.uint64)[0]) >> 1
        if self.step.name != "fused":  # for dropout, and whatever else a module draws
            torch.default_generator.manual_seed(seed)
            if self.task.device.type == "cuda":
                torch.cuda.manual_seed(seed)
        batch = self.task.draw(chunk.units, seed)
        return self.step(batch, len(chunk.units), self._lr(chunk.start))

    def _largest_weight(self) -> float:
        tables = [p.detach() for p in self.task.module.parameters() if p.numel()]
        return float(np.max([[float(table.amax()), -float(table.amin())] for table in tables]))

    def _diverged(self, sign: str, lr: float) -> W2VError:
        step = -(-self.position // self.step.chunk)
        kept = "; the last checkpoint stays" if self.checkpoints.has_saved else ""
        return W2VError(
            f"training diverged at step {step:,} with rate {lr:.4g}: {sign}; "
            f"lower optimizer.lr={self.task.settings.optimizer.lr:g}{kept}"
        )

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Turn Ctrl-C and SIGTERM into a request to stop at the next chunk."""

        def request_stop(number: int, frame: object) -> None:
            self.signal = number

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        earlier = {number: signal.signal(number, request_stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
