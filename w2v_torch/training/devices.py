"""Where a run trains: its device, its threads and the other ranks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.threads import is_forked, one_blas_thread
from w2v_torch.training.distributed.ranks import Ranks


@contextmanager
def using_device(settings: Settings, distributed: bool) -> Iterator[Ranks]:
    """Choose the device, meet the other ranks, and hold the libraries to `trainer.threads`."""
    device, earlier = _choose_device(settings, distributed), torch.get_num_threads()
    # After a fork, OpenMP would wait for ever for the parent's threads. Our own are not OpenMP's.
    torch.set_num_threads(1 if is_forked() else settings.threads)
    try:
        with torch.enable_grad(), one_blas_thread():
            yield Ranks.join(device) if distributed else Ranks(device)
    except torch.OutOfMemoryError:
        raise W2VError("the GPU is out of memory; lower model.dim, or use the CPU") from None
    finally:
        torch.set_num_threads(earlier)


def _choose_device(settings: Settings, distributed: bool) -> torch.device:
    wanted = settings.trainer.device
    if wanted == "cuda" and not torch.cuda.is_available():
        raise W2VError("trainer.device=cuda, but torch sees no GPU; use trainer.device=cpu")
    if wanted == "auto" and settings.model.gains_from_gpu(settings) and torch.cuda.is_available():
        wanted = "cuda"
    if wanted != "cuda":
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", 0)) if distributed else torch.cuda.current_device()
    if index >= torch.cuda.device_count():
        raise W2VError(f"rank {index} has no GPU of its own; start fewer, or use the CPU")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
