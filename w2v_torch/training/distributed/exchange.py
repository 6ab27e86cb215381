"""Keep the ranks' copies of the parameters together. Each rank trains its own between rounds.

A common row is exchanged after every round, and a rare one only when it has had time to gather
some updates, so the traffic follows the rows touched rather than the table's size. The ranks'
changes are added, each direction by its `crowding_share`: word vectors have one direction some
fifty times stiffer than the rest, which a plain sum overshoots while a mean would starve the rest.
"""

import numpy as np
import torch
from torch import Tensor

from w2v_torch.training.crowding import crowding_share
from w2v_torch.training.distributed.ranks import Ranks
from w2v_torch.training.task import Task

HITS_PER_EXCHANGE = 1_024  # that a row gathers, on all the ranks together, between exchanges
LONGEST_WAIT = 32  # rounds between two exchanges of the rarest rows
FEW_HITS = 16  # with fewer, a row may well be unchanged, so it pays to ask before sending it
STIFF_DIRECTIONS = 8  # each has a share of its own; the others have one between them
CURVATURE_EVERY = 8  # rounds, once the first few are over
_BLOCK = 1 << 21  # floats in one message


class Exchange:
    def __init__(self, ranks: Ranks, task: Task, examples_per_round: float) -> None:
        names = task.hits if ranks.size > 1 else ()
        self.tables = [SharedTable(ranks, task, name, examples_per_round) for name in names]
        state = task.module.state_dict().items() if ranks.size > 1 else ()
        tables = {table.own.data_ptr() for table in self.tables}
        others = [tensor for _, tensor in state if tensor.data_ptr() not in tables]
        self.ranks, self.others = ranks, list(filter(torch.is_floating_point, others))
        self.rounds = self.since_all = 0

    def __call__(self, rate_share: float, everything: bool) -> None:
        """`rate_share` is the schedule's."""
        self.rounds, self.since_all = self.rounds + 1, self.since_all + 1
        for table in self.tables:
            if self.rounds < CURVATURE_EVERY or self.rounds % CURVATURE_EVERY == 0:
                table.measure_curvature()
            table.exchange(self.since_all, max(rate_share, 0.05), everything)
        for tensor in self.others:  # every example moves all of such a parameter, so take the mean
            tensor.copy_(self.ranks.add_up(tensor.contiguous()) / self.ranks.size)
        if everything:
            self.since_all = 0


class SharedTable:
    """One parameter, with its rows listed commonest first.

    A row's wait is a power of two, so the rows that are due in any round begin that list.
    """

    def __init__(self, ranks: Ranks, task: Task, name: str, examples_per_round: float) -> None:
        self.ranks, self.task, self.name = ranks, task, name
        order = np.argsort(-task.hits[name], kind="stable")
        self.hits = np.maximum(task.hits[name][order] * examples_per_round, 1e-9)  # on one rank
        waits = 2 ** np.ceil(np.log2(HITS_PER_EXCHANGE / ranks.size / self.hits))
        self.waits = waits.clip(1, LONGEST_WAIT).astype(int)
        self.rows = torch.tensor(order, device=task.device)
        self.own = task.module.get_parameter(name).data.reshape(len(order), -1)
        self.agreed = self.own[self.rows].contiguous()  # each row after its last exchange

    def measure_curvature(self) -> None:
        """Find the stiffest directions, and the curvature along each and then along the others."""
        curvature = self.ranks.add_up(self.task.curvature(self.name)) / self.ranks.size
        if not curvature.ndim:
            self.directions = self.own.new_empty(self.own.shape[1], 0)
            self.curvatures = curvature[None]
            return
        values, vectors = torch.linalg.eigh(curvature)
        soft = max(len(values) - STIFF_DIRECTIONS, 1)
        self.directions = vectors[:, soft:].contiguous()
        self.curvatures = torch.cat([values[soft:], values[:soft].mean()[None]])

    def exchange(self, rounds: int, rate_share: float, everything: bool) -> None:
        """`rounds` have passed since all the rows were exchanged together."""
        longest = LONGEST_WAIT if everything else rounds & -rounds  # the largest that divides it
        due = int(self.waits.searchsorted(longest, side="right"))
        step = max(1, _BLOCK // self.own.shape[1])
        for start in range(0, due, step):
            block = slice(start, min(start + step, due))
            hits = self.hits[block] * ((rounds - 1) % self.waits[block] + 1)
            change = self.own.index_select(0, self.rows[block]).sub_(self.agreed[block])
            change = self._add_up(change, hits)
            progress = self.own.new_tensor(hits * rate_share)[:, None] * self.curvatures
            self._apply(block, change, crowding_share(progress, self.ranks.size))

    def _add_up(self, change: Tensor, hits: np.ndarray) -> Tensor:
        """Changes are small beside the weights, so they can travel in half the bits."""
        message = change.bfloat16()
        if np.median(hits) * self.ranks.size >= FEW_HITS:
            self.ranks.add_up(message)
        else:
            touched = self.ranks.add_up(message.abs().amax(1)) != 0
            message[touched] = self.ranks.add_up(message[touched])
        return change.copy_(message)

    def _apply(self, block: slice, change: Tensor, shares: Tensor) -> None:
        stiff, soft = shares[:, :-1], shares[:, -1:]
        agreed = self.agreed[block].addcmul_(change, soft)
        agreed.addmm_((change @ self.directions).mul_(stiff - soft), self.directions.T)
        self.own.index_copy_(0, self.rows[block], agreed)
