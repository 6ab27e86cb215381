"""Keep the ranks' copies of the parameters together. Each rank trains its own between rounds.

A common row is exchanged after every round, and a rare one only when it has had time to gather
some updates, so the traffic follows the rows touched rather than the table's size. The ranks'
changes are added, each direction by its `crowding_share`: word vectors have one direction some
fifty times stiffer than the rest, which a plain sum overshoots while a mean would starve the rest.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from w2v_torch.training.crowding import crowding_share
from w2v_torch.training.ranks import Ranks
from w2v_torch.training.task import Task

HITS_PER_EXCHANGE = 512
LONGEST_WAIT = 32  # rounds between two exchanges of the rarest rows
_LEVELS = 2 ** np.arange(-8, 24, 0.25)  # of hits, at which the shares are worked out
_BLOCK = 1 << 20  # floats in one message


@dataclass
class _Table:
    name: str
    own: Tensor  # (rows, columns), this rank's
    agreed: Tensor  # each row as it was after its last exchange
    hits: np.ndarray  # expected in a round, on one rank
    wait: np.ndarray  # rounds between a row's exchanges
    last: np.ndarray  # the round of its last one


class Exchange:
    def __init__(self, ranks: Ranks, task: Task, examples_per_round: float) -> None:
        self.ranks, self.task, self.rounds, self.tables = ranks, task, 0, []
        for name, shares in task.hits.items() if ranks.joined else ():
            hits = np.maximum(shares * examples_per_round, 1e-9)
            wait = np.clip(2 ** np.ceil(np.log2(HITS_PER_EXCHANGE / hits)), 1, LONGEST_WAIT)
            own = task.module.get_parameter(name).data.reshape(len(hits), -1)
            agreed = own.clone(memory_format=torch.contiguous_format)
            self.tables.append(_Table(name, own, agreed, hits, wait, np.zeros(len(hits))))

    def __call__(self, rate_share: float, everything: bool) -> None:
        """`rate_share` is how much of the first learning rate is left."""
        self.rounds += 1
        for table in self.tables:
            curvature = self.ranks.add_up(self.task.curvature(table.name)) / self.ranks.size
            curvature, basis = torch.linalg.eigh(curvature) if curvature.ndim else (curvature, None)
            progress = _LEVELS[:, None] * curvature.cpu().numpy() * max(rate_share, 0.05)
            shares = torch.tensor(
                crowding_share(progress, self.ranks.size), device=self.task.device
            )
            due = np.flatnonzero((self.rounds - table.last >= table.wait) | everything)
            step = max(1, _BLOCK // table.own.shape[1])
            for start in range(0, len(due), step):
                self._merge(table, due[start : start + step], shares, basis)

    def _merge(self, table: _Table, due: np.ndarray, shares: Tensor, basis: Tensor | None) -> None:
        hits = table.hits[due] * (self.rounds - table.last[due])
        levels = torch.tensor(_LEVELS[:-1].searchsorted(hits), device=shares.device)
        table.last[due] = self.rounds
        rows = torch.tensor(due, device=shares.device)
        agreed = table.agreed.index_select(0, rows)
        change = table.own.index_select(0, rows).sub_(agreed)
        touched = self.ranks.add_up(change.abs().amax(1)) != 0
        if not touched.all():
            rows, levels, agreed, change = (
                part[touched] for part in (rows, levels, agreed, change)
            )
        change, scale = self.ranks.add_up(change), shares.index_select(0, levels)
        if basis is None:
            agreed.addcmul_(change, scale)
        else:
            agreed.addmm_((change @ basis).mul_(scale), basis.T)
        table.own.index_put_((rows,), agreed)
        table.agreed.index_copy_(0, rows, agreed)
