"""fastText's hierarchical softmax: a label's chance is the product of the turns that lead to it.

The labels are the nodes 0 to n - 1. Node n + i is fork i, and the last fork is the root. A text
turns right at fork i with the chance sigmoid(outputs[i] · hidden).
"""

import heapq
import math

import numpy as np

from w2v_torch.jit import jit


class LabelTree:
    def __init__(self, counts: np.ndarray, outputs: np.ndarray) -> None:
        self.size = len(counts)
        self.forks = outputs[: self.size - 1]
        self.children = _huffman(counts.tolist())  # (forks, 2): left, then right

    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        """(texts, labels), from `hidden` of (texts, dim)."""
        from scipy.special import expit

        result = np.empty((len(hidden), self.size))
        _share_out(self.children, expit(hidden @ self.forks.T, dtype=float), result)
        return result

    def likeliest(self, hidden: np.ndarray, k: int) -> np.ndarray:
        """(texts, k) labels, best first. Only the forks on the way to them are scored."""
        result = np.empty((len(hidden), min(k, self.size)), np.int64)
        _search(self.children, self.forks, hidden, result)
        return result

    def directions(self) -> np.ndarray:
        """(labels, dim): the gradient of each label's log chance, at a hidden vector of zeros."""
        sums = np.zeros((2 * self.size - 1, self.forks.shape[1]), np.float32)
        for fork in reversed(range(self.size - 1)):
            left, right = self.children[fork]
            sums[left] = sums[self.size + fork] - self.forks[fork] / 2
            sums[right] = sums[self.size + fork] + self.forks[fork] / 2
        return sums[: self.size]


def _huffman(counts: list[int]) -> np.ndarray:
    """`counts` is in falling order. Ties break as in fastText, whose files do not hold the tree."""
    size, children = len(counts), []
    leaf, fork = size - 1, size  # the rarest of each kind that has no parent yet
    for _ in range(size - 1):
        for _ in range(2):
            if leaf >= 0 and (fork == len(counts) or counts[leaf] < counts[fork]):
                children.append(leaf)
                leaf -= 1
            else:
                children.append(fork)
                fork += 1
        counts.append(counts[children[-2]] + counts[children[-1]])
    return np.array(children, np.int64).reshape(-1, 2)


@jit
def _share_out(children: np.ndarray, rights: np.ndarray, result: np.ndarray) -> None:
    size = result.shape[1]
    chances = np.ones(2 * size - 1)
    for text in range(len(result)):
        for fork in range(size - 2, -1, -1):
            here, right = chances[size + fork], rights[text, fork]
            chances[children[fork, 0]] = here * (1 - right)
            chances[children[fork, 1]] = here * right
        for label in range(size):
            result[text, label] = chances[label]


@jit
def _search(
    children: np.ndarray, forks: np.ndarray, hidden: np.ndarray, result: np.ndarray
) -> None:
    """A turn never raises a chance, so the labels leave the heap in order."""
    size = len(children) + 1
    for text in range(len(result)):
        heap, found = [(-1.0, 2 * size - 2)], 0  # minus the chance, and the node
        while found < result.shape[1]:
            chance, node = heapq.heappop(heap)
            if node < size:
                result[text, found] = node
                found += 1
                continue
            fork, score = node - size, 0.0
            for x in range(hidden.shape[1]):
                score += forks[fork, x] * hidden[text, x]
            right = 1 / (1 + math.exp(-max(score, -700.0)))
            heapq.heappush(heap, (chance * (1 - right), children[fork, 0]))
            heapq.heappush(heap, (chance * right, children[fork, 1]))
