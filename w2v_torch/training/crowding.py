"""How much of several simultaneous changes to one row may be added up.

Updates that are worked out side by side (in a minibatch, on a GPU, by threads or by ranks) do not
see one another. For a rare row their sum is right. For a common one they all correct the same
error, and their sum overshoots. For a quadratic loss, the share below makes the sum equal to what
the updates would have done one after another.
"""

import numpy as np


def crowding_share(progress: np.ndarray, workers: float) -> np.ndarray:
    """From 1 down to 1 / `workers`, where one worker leaves exp(-`progress`) of the error."""
    progress = np.maximum(progress, 1e-12)
    return np.asarray(np.expm1(-workers * progress) / (workers * np.expm1(-progress)), np.float32)
