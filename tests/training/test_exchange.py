import numpy as np
import pytest
import torch

from tests.support import make_task
from w2v_torch.training.crowding import crowding_share
from w2v_torch.training.exchange import Exchange
from w2v_torch.training.ranks import Ranks


@pytest.mark.parametrize("removed", [1e-6, 0.1, 0.9])
def test_crowded_steps_add_up_to_what_steps_in_turn_would_do(removed):
    share = crowding_share(-np.log1p(np.array([-removed])), 8)
    assert 8 * removed * share == pytest.approx(1 - (1 - removed) ** 8, rel=1e-5)


def test_only_rows_that_changed_are_sent():
    class Counting(Ranks):
        def add_up(self, tensor):
            sizes.append(tuple(tensor.shape))
            return tensor

    sizes, ranks = [], Counting(torch.device("cpu"))
    ranks.joined = True
    task = make_task([[f"w{n}" for n in range(3000)]], dim=7)
    exchange = Exchange(ranks, task, 100)
    task.module.input.weight.data[[5, 900]] += 1
    exchange(1.0, everything=True)
    assert [size for size in sizes if len(size) == 2 and size != (7, 7)] == [(2, 7), (0, 7)]
