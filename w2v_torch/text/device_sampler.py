"""`Sampler`'s draw as tensor operations, for a GPU. No shape depends on the data, so none waits."""

from typing import Any

import numpy as np
import torch

from w2v_torch.text.ids import END
from w2v_torch.text.sampler import Sampler, Windows

_UPLOAD = 1 << 24  # ids copied to the card at a time


class DeviceSampler:
    def __init__(self, sampler: Sampler, device: torch.device) -> None:
        self.sampler, self.device = sampler, device
        self.ids = torch.empty(len(sampler.ids), dtype=torch.int32, device=device)
        for at in range(0, len(sampler.ids), _UPLOAD):
            self.ids[at : at + _UPLOAD] = torch.tensor(sampler.ids[at : at + _UPLOAD])
        tables = (sampler.keep, sampler.chance, sampler.alias)
        self.keep, self.chance, self.alias = (torch.tensor(t, device=device) for t in tables)
        self.steps = torch.arange(-sampler.halo, sampler.span + sampler.halo + 1, device=device)
        self.generator = torch.Generator(device)

    def draw(self, spans: np.ndarray, seed: int) -> Windows:
        """The dropped words leave positions with no context at the end of the batch."""
        sampling = self.sampler.sampling
        random: dict[str, Any] = {"generator": self.generator, "device": self.device}
        self.generator.manual_seed(seed)
        bounds = torch.from_numpy(np.stack(self.sampler.bounds(spans))[:, :, None])
        starts, stops = bounds.to(self.device, non_blocking=True)
        at = starts + self.steps
        words = self.ids[at.clamp(0, len(self.ids) - 1)].masked_fill(at < 0, END)
        words[:, -1] = END
        words, is_center = words.flatten(), ((at >= starts) & (at < stops)).flatten()
        size = len(words)

        ends = words == END
        kept = (torch.rand(size, **random) < self.keep[words]) & ~ends
        place, line = kept.cumsum(0) - 1, ends.cumsum(0)
        lengths = torch.zeros(size + 1, dtype=torch.int64, device=self.device)
        line_stop = lengths.index_add_(0, line, kept.long()).cumsum(0)
        shortest = 1 if sampling.shrink_window else sampling.window
        reach = torch.randint(shortest, sampling.window + 1, (size,), **random) * is_center
        left = reach.minimum(place - (line_stop - lengths)[line])
        right = reach.minimum(line_stop[line] - 1 - place)

        packed = torch.zeros(3, size, dtype=torch.int32, device=self.device)
        place = torch.where(kept, place, size - (~kept).cumsum(0))
        packed[:, place] = torch.stack([words, left.int(), right.int()]) * kept
        shape = (size, sampling.negatives)
        picks = torch.randint(len(self.alias), shape, dtype=torch.int32, **random)
        noise = picks.where(torch.rand(shape, **random) < self.chance[picks], self.alias[picks])
        return Windows(torch.cat([packed[0, :, None], noise], dim=1), packed[1], packed[2])
