"""This process among the others that torchrun started."""

import atexit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist

from w2v_torch.errors import W2VError

_NAME_THE_NETWORK = "across machines, set GLOO_SOCKET_IFNAME to the network's interface"


@contextmanager
def _as_one_line(problem: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise W2VError(f"{problem} ({str(error).splitlines()[0][:250]})") from None


class Ranks:
    """This process among the others. Alone, every method is trivial."""

    def __init__(self, device: torch.device, joined: bool = False) -> None:
        self.device, self.joined = device, joined
        self.rank, self.size = (dist.get_rank(), dist.get_world_size()) if joined else (0, 1)

    @classmethod
    def join(cls, device: torch.device) -> Ranks:
        if not dist.is_initialized():
            backend = "nccl" if device.type == "cuda" else "gloo"
            with _as_one_line(f"cannot meet the other ranks; {_NAME_THE_NETWORK}"):
                dist.init_process_group(backend, timeout=timedelta(minutes=10))
            atexit.register(dist.destroy_process_group)
        return cls(device, joined=True)

    def add_up(self, tensor: torch.Tensor) -> torch.Tensor:
        """Sum over the ranks, in place."""
        if self.joined:
            with _as_one_line("lost another rank; `w2v resume` goes on from here"):
                dist.all_reduce(tensor)
        return tensor

    def share_weights(self, module: torch.nn.Module) -> None:
        """Every rank begins with the first one's, however a user's module was built."""
        for tensor in module.state_dict().values() if self.joined else ():
            shared = tensor.contiguous()
            with _as_one_line("the ranks do not have the same module"):
                dist.broadcast(shared, 0)
            tensor.copy_(shared)

    def totals(self, numbers: Sequence[float]) -> list[float]:
        if not self.joined:
            return list(numbers)
        return self.add_up(torch.tensor(numbers, dtype=torch.float64, device=self.device)).tolist()

    def require_same(self, number: int, what: str) -> None:
        if any(self.totals([self.totals([number])[0] != number * self.size])):
            raise W2VError(f"the ranks do not have the same {what}")
