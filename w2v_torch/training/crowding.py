"""How much of several simultaneous changes to one row may be added up.

Updates that are worked out side by side (in a minibatch, on a GPU, by threads or by ranks) do not
see one another. For a rare row their sum is right. For a common one they all correct the same
error, and their sum overshoots. If each update removes 1 / `settles_after` of the row's error,
then the share below makes the sum equal to what the updates would have done one after another.
"""

import numpy as np

SETTLES_AFTER = 64


def crowding_share(
    hits: np.ndarray, workers: float, settles_after: float = SETTLES_AFTER
) -> np.ndarray:
    """From 1 down to 1 / `workers`, for rows that each worker updates `hits` times."""
    progress = np.maximum(hits / settles_after, 1e-12)
    return np.asarray(np.expm1(-workers * progress) / (workers * np.expm1(-progress)), np.float32)
