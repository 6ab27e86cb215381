"""64-bit keys, and a hash table of them, for compiled loops. Stored classifiers hold such keys."""

from typing import Any

import numpy as np

from w2v_torch.jit import inline

MIX = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(key: Any, value: Any) -> Any:
    """The key of a sequence, from that of all but its last value."""
    return (key ^ key >> np.uint64(29) ^ np.uint64(value)) * MIX


@inline
def find_slot(slots: np.ndarray, keys: np.ndarray, key: Any) -> int:
    """The slot that holds the key's place in `keys` plus one, or else the empty one for it."""
    slot: Any = np.int64((key >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))
    while slots[slot] and keys[slots[slot] - 1] != key:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return int(slot)
