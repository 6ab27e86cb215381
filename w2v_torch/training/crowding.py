"""How much of several simultaneous changes to one row may be added up.

Updates that are worked out side by side (in a minibatch, on a GPU, by threads or by ranks) do not
see one another. For a rare row their sum is right. For a common one they all correct the same
error, and their sum overshoots. For a quadratic loss, the share below makes the sum equal to what
the updates would have done one after another.
"""

from torch import Tensor


def crowding_share(progress: Tensor, workers: float) -> Tensor:
    """From 1 down to 1 / `workers`, where one worker leaves exp(-`progress`) of the error."""
    progress = progress.clamp(min=1e-12)
    return (-workers * progress).expm1() / (workers * (-progress).expm1())
