"""The distinct runs of bytes between white space. A piece is known by its 64-bit hash."""

import numpy as np

from w2v_torch.jit import jit

_MIX = np.uint64(0x9E3779B97F4A7C15)


class Pieces:
    """Numbers up to `room` different pieces from 1, in the order in which it meets them."""

    def __init__(self, room: int) -> None:
        self.room, self.size = room, 0
        self.table = np.zeros(2 << room.bit_length(), np.int32)
        self.hashes = np.empty(room + 1, np.uint64)

    def number(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each piece's number, with 0 for a line break; and the new pieces, one on each line.

        `data` ends with white space, and the caller sees to it that there is room.
        """
        numbers, new, self.size = _number(data, self.table, self.hashes, self.size)
        return numbers, new


def find_pieces(text: str) -> tuple[np.ndarray, np.ndarray]:
    """`Pieces.number`, for one text by itself."""
    data = np.frombuffer(text.encode("utf-8", "surrogatepass") + b" ", np.uint8)
    return Pieces(int(np.count_nonzero(data <= 32))).number(data)


@jit
def _number(
    data: np.ndarray, table: np.ndarray, hashes: np.ndarray, known: int
) -> tuple[np.ndarray, np.ndarray, int]:
    numbers, new = np.empty(len(data), np.int32), np.empty(len(data), np.uint8)
    count = size = start = 0
    code = np.uint64(0)
    for at, byte in enumerate(data):
        if byte > 32:
            code = (code ^ (code >> np.uint64(32)) ^ np.uint64(byte)) * _MIX
            continue
        if at > start:
            slot = np.int64((code >> np.uint64(32)) * np.uint64(len(table)) >> np.uint64(32))
            while table[slot] and hashes[table[slot]] != code:
                slot = (slot + 1) & (len(table) - 1)
            if not table[slot]:
                known += 1
                table[slot], hashes[known] = known, code
                for i in range(start, at):
                    new[size + i - start] = data[i]
                size += at - start + 1
                new[size - 1] = 10
            numbers[count] = table[slot]
            count += 1
        if byte == 10:
            numbers[count] = 0
            count += 1
        start, code = at + 1, np.uint64(0)
    return numbers[:count], new[:size], known
