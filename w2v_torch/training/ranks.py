"""Several processes under torchrun. Each trains its share of the chunks on its own copy.

Between rounds they exchange changes: a common row after every round, a rare one only when it has
had time to gather a few updates. So the traffic follows the rows touched, not the table's size.
"""

import atexit
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist

from w2v_torch.errors import W2VError
from w2v_torch.training.crowding import crowding_share
from w2v_torch.training.task import Task

UPDATES_PER_EXCHANGE = 256
LONGEST_WAIT = 32  # rounds between two exchanges of the rarest rows
SETTLES_AFTER = 1024


class Ranks:
    """This process among the others. Alone, every method is trivial."""

    def __init__(self, device: torch.device, joined: bool = False) -> None:
        self.device, self.joined = device, joined
        self.rank, self.size = (dist.get_rank(), dist.get_world_size()) if joined else (0, 1)

    @classmethod
    def join(cls, device: torch.device) -> "Ranks":
        if not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(minutes=10))
            atexit.register(dist.destroy_process_group)
        return cls(device, joined=True)

    def add_up(self, tensor: torch.Tensor) -> torch.Tensor:
        """Sum over the ranks, in place."""
        if self.joined:
            try:
                dist.all_reduce(tensor)
            except RuntimeError as error:
                reason = str(error).splitlines()[0][:200]
                raise W2VError(f"lost another rank; `w2v resume` goes on from here ({reason})") from None
        return tensor

    def totals(self, numbers: Sequence[float]) -> list[float]:
        if not self.joined:
            return list(numbers)
        return self.add_up(torch.tensor(numbers, dtype=torch.float64, device=self.device)).tolist()

    def require_same(self, number: int, what: str) -> None:
        if any(self.totals([self.totals([number])[0] != number * self.size])):
            raise W2VError(f"the ranks do not have the same {what}")


class Exchange:
    """Keeps the ranks' copies of a task's parameters together."""

    def __init__(self, ranks: Ranks, task: Task, examples_per_round: float) -> None:
        self.ranks, self.rounds, self.floats_sent = ranks, 0, 0
        self.tables = []
        for name, hits in task.hits.items() if ranks.joined else ():
            per_round = np.maximum(hits * examples_per_round, 1e-9)
            wait = 2 ** np.ceil(np.log2(UPDATES_PER_EXCHANGE / per_round)).clip(0, np.log2(LONGEST_WAIT))
            table = task.module.get_parameter(name).data.reshape(len(hits), -1)
            wait, per_round = (torch.tensor(a, device=task.device) for a in (wait.astype(int), per_round))
            self.tables.append((table, table.clone(memory_format=torch.contiguous_format), wait, per_round, torch.zeros_like(wait)))

    def __call__(self, everything: bool) -> None:
        self.rounds += 1
        for table, agreed, wait, per_round, last in self.tables:
            due = torch.nonzero((self.rounds - last >= wait) | everything)[:, 0]
            waited, last[due] = self.rounds - last[due], self.rounds
            change = table.index_select(0, due).sub_(agreed.index_select(0, due))
            touched = self.ranks.add_up(change.any(1).int()) > 0
            rows, change = due[touched], self.ranks.add_up(change[touched])
            hits = (per_round[rows] * waited[touched]).cpu().numpy()
            share = torch.tensor(crowding_share(hits, self.ranks.size, SETTLES_AFTER), device=rows.device)
            merged = agreed.index_select(0, rows).addcmul_(change, share[:, None])
            table.index_copy_(0, rows, merged)
            agreed.index_copy_(0, rows, merged)
            self.floats_sent += len(due) + change.numel()
