import numpy as np
import pytest
import torch

from tests.support import make_task
from w2v_torch.training.crowding import crowding_share
from w2v_torch.training.distributed.exchange import LONGEST_WAIT, Exchange
from w2v_torch.training.distributed.ranks import Ranks


class Twins(Ranks):
    """Two ranks that always make the same changes. It counts the rows that they send."""

    def __init__(self):
        super().__init__(torch.device("cpu"))
        self.size, self.rows_sent = 2, 0

    def add_up(self, tensor):
        self.rows_sent += len(tensor) * (tensor.dtype == torch.bfloat16 and tensor.ndim == 2)
        return tensor.mul_(2)


def zipf_task():
    lines = [[f"w{n}"] * (3000 // n) + ["end"] for n in range(1, 3000)]
    return make_task(lines, dim=12, min_count=1)


@pytest.mark.parametrize("removed", [1e-6, 0.1, 0.9])
def test_crowded_steps_add_up_to_what_steps_in_turn_would_do(removed):
    share = crowding_share(-torch.tensor(-removed).log1p(), 8).item()
    assert 8 * removed * share == pytest.approx(1 - (1 - removed) ** 8, rel=1e-5)


def test_rare_rows_are_sent_only_if_they_changed_and_their_changes_add_up():
    ranks, task = Twins(), zipf_task()
    exchange, table = Exchange(ranks, task, 1), task.module.input.weight.data
    expected = table.clone()
    table[[1500, 2900]] += 1
    expected[[1500, 2900]] += 2
    exchange(1.0, everything=True)
    assert ranks.rows_sent == 2
    np.testing.assert_allclose(table, expected, atol=1e-3)


def test_common_rows_are_exchanged_every_round_and_every_row_in_the_end():
    ranks, task = Twins(), zipf_task()
    exchange, sent = Exchange(ranks, task, 2_000), []
    for _ in range(LONGEST_WAIT):
        ranks.rows_sent = 0
        for table in task.module.parameters():
            table.data += 0.01
        exchange(1.0, everything=False)
        sent.append(ranks.rows_sent)
    assert 0 < sent[0] == sent[2] < sent[1] < sent[3] < sent[-1] / 10
    assert sent[-1] == 2 * len(task.corpus.words)


def test_changes_to_a_crowded_row_are_averaged_along_the_stiff_direction_alone():
    task = zipf_task()
    task.module.output.weight.data[:, 0] = 10  # so the inputs' loss curves along that axis only
    exchange, table = Exchange(Twins(), task, 20_000), task.module.input.weight.data
    before = table[0].clone()
    table[0] += 1
    exchange(1.0, everything=False)
    np.testing.assert_allclose(table[0] - before, [1] + [2] * 11, atol=1e-3)
