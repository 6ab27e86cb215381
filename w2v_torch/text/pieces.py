"""The distinct runs of bytes between white space. A piece is known by its 64-bit hash."""

import numpy as np

from w2v_torch.jit import jit
from w2v_torch.text.hashing import find_slot, mix


class Pieces:
    """Numbers up to `room` different pieces from 1, in the order in which it meets them."""

    def __init__(self, room: int) -> None:
        self.room, self.size = room, 0
        self.table = np.zeros(2 << room.bit_length(), np.int32)
        self.hashes = np.empty(room, np.uint64)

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
            code = mix(code, byte)
            continue
        if at > start:
            slot = find_slot(table, hashes, code)
            if not table[slot]:
                hashes[known] = code
                table[slot] = known = known + 1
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
