"""N-grams of word ids as a trie of sorted arrays.

Level n lists the distinct n-grams as keys, `node * size + word`, where `node` is the place of the
first n - 1 words in the level before. A sentence is padded with a start and an end symbol.
"""

import numpy as np

from w2v_torch.text.ids import END


def pad_sentences(ids: np.ndarray, start: int, end: int) -> np.ndarray:
    """From ids with `END` after each line."""
    after = np.flatnonzero(ids == END)[:-1] + 1
    return np.insert(np.where(ids == END, end, ids).astype(np.int64), np.append(0, after), start)


def extend(nodes: np.ndarray, symbols: np.ndarray, start: int, size: int) -> np.ndarray:
    """The key of the n-gram that ends at each place, from the (n - 1)-grams' nodes; or -1."""
    before = np.append(-1, nodes[:-1])
    return np.where((before >= 0) & (symbols != start), before * size + symbols, -1)


def look_up(level: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's node, or -1."""
    if not len(level):
        return np.full(len(keys), -1)
    nodes = level.searchsorted(keys).clip(max=len(level) - 1)
    return np.where(level[nodes] == keys, nodes, -1)
