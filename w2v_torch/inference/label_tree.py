"""fastText's hierarchical softmax: a label's chance is the product of the turns that lead to it.

The labels are the nodes 0 to n - 1. Node n + i is fork i, and the last fork is the root. A text
turns right at fork i with the chance sigmoid(outputs[i] · hidden).
"""

import numpy as np


def build_tree(label_counts: np.ndarray) -> np.ndarray:
    """(forks, 2): the left and right child of each fork of a Huffman tree.

    The counts are in falling order. Ties break as in fastText, whose files do not hold the tree.
    """
    counts = label_counts.tolist()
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


def label_directions(children: np.ndarray, forks: np.ndarray) -> np.ndarray:
    """(labels, dim): the gradient of each label's log chance, at a hidden vector of zeros."""
    size = len(children) + 1
    sums = np.zeros((2 * size - 1, forks.shape[1]), np.float32)
    for fork in reversed(range(size - 1)):
        left, right = children[fork]
        sums[left] = sums[size + fork] - forks[fork] / 2
        sums[right] = sums[size + fork] + forks[fork] / 2
    return sums[:size]
