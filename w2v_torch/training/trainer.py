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
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.errors import Interrupted, NotSavedError, W2VError
from w2v_torch.inference.saved import Saved, from_checkpoint
from w2v_torch.storage.checkpoint import FILE_NAME, Checkpoint
from w2v_torch.training.exchange import Exchange
from w2v_torch.training.monitor import Monitor
from w2v_torch.training.ranks import Ranks
from w2v_torch.training.task import Step, Task

log = logging.getLogger(__name__)

MIN_ROUNDS = 100  # so that even a short run draws a curve
FINAL_SAVE_PAUSES = (0.5, 2.0)  # seconds; Windows cannot replace a file while another reads it
LARGEST_WEIGHT = 300.0
LARGEST_LOSS = 30.0  # times the loss of a model that knows nothing


class Chunk(NamedTuple):
    start: int
    stop: int
    units: np.ndarray


class Trainer:
    def __init__(self, task: Task, step: Step, ranks: Ranks) -> None:
        self.task, self.step, self.ranks = task, step, ranks
        self.folder: Path | None = None
        self.position, self.total = 0, task.units * task.epochs
        self.workers = step.threads * ranks.size
        turns = self.total // (MIN_ROUNDS * step.chunk * self.workers)
        self.turns = int(np.clip(turns, *step.chunks_per_round))
        self.signal = 0
        self._saves_are_failing = False
        self._order = (-1, np.empty(0, int))

    def restore(self, checkpoint: Checkpoint) -> None:
        progress = checkpoint.parts["progress"]
        if progress.values["fingerprint"] != self.task.fingerprint:
            raise W2VError("the data has changed since this run began; start anew, or use init=")
        self.position = progress.values["position"]
        log.info(f"going on from {self.position / self.total:.0%}")
        self.task.restore(from_checkpoint(checkpoint))
        self.step.restore(progress.parts["optimizer"])

    def run(self, folder: Path | None = None) -> Saved:
        """Train to the end, or to a signal. With a `folder`, log and save there."""
        task, step, self.folder = self.task, self.step, folder
        plan = hash((self.position, self.total, step.chunk, self.workers)) % 2**31
        self.ranks.require_same(task.fingerprint, "data")
        self.ranks.require_same(plan, "settings, threads and checkpoint")
        if step.name == "fused":  # compile before the clock starts and signals are held back
            step(task.draw(np.arange(1), 0, 0), 0.0)
        task.reached(self.position)
        monitor = Monitor(task, folder, self.position, quiet=self.ranks.rank > 0)
        with closing(monitor), ThreadPoolExecutor(step.threads) as pool, self._catching_signals():
            self._loop(pool, monitor)
            log.info(monitor.summary)
            result = self.task.result()
            if self.position == self.total:
                self._save_finished(result)
            else:
                self._save_progress(result)
        if self.position < self.total:
            raise Interrupted(self.signal or signal.SIGTERM, self.position / self.total, folder)
        return result

    def _loop(self, pool: ThreadPoolExecutor, monitor: Monitor) -> None:
        task, interval = self.task, self.task.settings.trainer.checkpoint_seconds
        per_round = self.turns * self.step.threads * self.step.chunk * task.examples_per_unit
        exchange = Exchange(self.ranks, task, per_round)
        weight_limit = max(LARGEST_WEIGHT, 10 * self._largest_weight())
        saved_at, has_learned = time.monotonic(), self.position > 0
        while True:
            lr, before = self._lr(self.position), self.position
            loss, count = self._train_round(pool)
            is_due = self.folder is not None and time.monotonic() - saved_at >= interval
            loss, count, due, stopped = self.ranks.totals([loss, count, is_due, self.signal])
            if not loss <= LARGEST_LOSS * task.chance_loss * count:
                raise self._diverged(f"the loss is {loss / count:.3g}", lr)
            has_learned |= count > 0
            if self.position == self.total and not has_learned:
                raise W2VError("subsampling left no word with a context; set model.subsample=0")

            is_last = bool(stopped) or self.position == self.total
            will_save, left = bool(due) or is_last, 1 - self.position / self.total
            exchange(left, everything=will_save or self.position in task.barriers())
            if will_save and not (largest := self._largest_weight()) <= weight_limit:
                raise self._diverged(f"a weight has reached {largest:.3g}", lr)
            if self.position > before:  # a signal can end a round before it begins
                task.reached(self.position)
                monitor.update(self.position, loss / count if count else None, lr)
            if is_last:
                return
            if will_save:
                self._save_progress(task.result())
                saved_at = time.monotonic()

    def _lr(self, position: int) -> float:
        """It falls linearly to zero at each barrier, and starts again from the overall line."""
        start, end = self._stage(position)
        first = (self.task.settings.optimizer.lr or 0.0) * (1 - start / self.total)
        return first * (end - position) / (end - start)

    def _stage(self, position: int) -> tuple[int, int]:
        edges = (0, *self.task.barriers(), self.total)
        return max(at for at in edges if at <= position), min(at for at in edges if at > position)

    def _chunks(self) -> Iterator[Chunk]:
        """The next round's, for all the ranks. None crosses the end of an epoch.

        A round ends early where a point of the held-out curves is due.
        """
        start, units = self.position, self.task.units
        _, end = self._stage(start)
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
        batch = self.task.draw(chunk.units, chunk.start // self.task.units, seed)
        return self.step(batch, self._lr(chunk.start))

    def _largest_weight(self) -> float:
        tables = [p.detach() for p in self.task.module.parameters() if p.numel()]
        return float(np.max([[float(table.amax()), -float(table.amin())] for table in tables]))

    def _diverged(self, sign: str, lr: float) -> W2VError:
        step = -(-self.position // self.step.chunk)
        has_saved = self.folder is not None and (self.folder / FILE_NAME).exists()
        kept = "; the last checkpoint stays" if has_saved else ""
        return W2VError(
            f"training diverged at step {step:,} with rate {lr:.4g}: {sign}; "
            f"lower optimizer.lr={self.task.settings.optimizer.lr:g}{kept}"
        )

    def _save_progress(self, result: Saved) -> None:
        """A failure costs only this checkpoint. The next one may well succeed."""
        if self.folder is None:
            return
        checkpoint = result.to_checkpoint()
        values = {"position": self.position, "fingerprint": self.task.fingerprint}
        optimizer = {"optimizer": self.step.state()}
        checkpoint.parts["progress"] = Checkpoint("progress", values, {}, optimizer)
        try:
            checkpoint.save(self.folder / FILE_NAME)
            self._saves_are_failing = False
        except W2VError as error:
            if self.signal or not self._saves_are_failing:
                log.warning(f"no checkpoint at {self.position / self.total:.0%}: {error}")
            self._saves_are_failing = True

    def _save_finished(self, result: Saved) -> None:
        if self.folder is None:
            return
        checkpoint, path = result.to_checkpoint(), self.folder / FILE_NAME
        for pause in FINAL_SAVE_PAUSES:
            try:
                checkpoint.save(path)
                return
            except W2VError:
                time.sleep(pause)
        try:
            checkpoint.save(path)
        except W2VError as error:
            raise NotSavedError.of(result, error) from None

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
