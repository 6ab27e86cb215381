"""The compiled loops from words to token ids, and from those to a text's vector."""

import numpy as np

from w2v_torch.jit import jit


@jit
def join_words(
    words: np.ndarray, starts: np.ndarray, tokens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each line's offset, and its words' tokens. Word 0 ends a line."""
    size = lines = 0
    for word in words:
        size += starts[word + 1] - starts[word]
        lines += word == 0
    offsets, ids = np.zeros(lines + 1, np.int64), np.empty(size, np.int32)
    size = lines = 0
    for word in words:
        for at in range(starts[word], starts[word + 1]):
            ids[size] = tokens[at]
            size += 1
        if word == 0:
            lines += 1
            offsets[lines] = size
    return offsets, ids


@jit
def write_means(
    offsets: np.ndarray, ids: np.ndarray, table: np.ndarray, normalize: bool, out: np.ndarray
) -> None:
    """Fetching rows is the cost, so each is fetched once for a text, and four side by side."""
    dim = table.shape[1]
    total = np.empty(dim, np.float32)
    times, rows = np.zeros(len(table), np.float32), np.empty(len(table) + 1, np.uint32)
    for text in range(len(out)):
        distinct = 0
        for row in ids[offsets[text] : offsets[text + 1]]:
            rows[distinct] = row
            distinct += times[row] == 0
            times[row] += 1

        total[:] = 0
        fours = distinct - distinct % 4
        for at in range(0, fours, 4):
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            p, q, r, s = times[a], times[b], times[c], times[d]
            for x in range(dim):
                total[x] += p * table[a, x] + q * table[b, x] + r * table[c, x] + s * table[d, x]
        for a in rows[fours:distinct]:
            p = times[a]
            for x in range(dim):
                total[x] += p * table[a, x]
        for row in rows[:distinct]:
            times[row] = 0

        size = np.float32(offsets[text + 1] - offsets[text])
        if normalize:
            squares = np.float32(0)
            for x in range(dim):
                squares += total[x] * total[x]
            size = np.sqrt(squares)
        scale = np.float32(1 / size if size else 0)
        for x in range(dim):
            out[text, x] = total[x] * scale
