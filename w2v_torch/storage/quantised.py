"""A product-quantised matrix (Jégou et al. 2011), as fastText's `.ftz` files hold them."""

from dataclasses import dataclass

import numpy as np

from w2v_torch.errors import W2VError

CENTROIDS = 256  # to choose from, with one byte


@dataclass(frozen=True)
class Quantised:
    """A row is cut into parts, and a byte for each part names one of that part's centroids."""

    codes: np.ndarray  # (rows, parts)
    centroids: np.ndarray  # flat: all of the first part's, then all of the second's...
    norm_codes: np.ndarray  # for each row, which of `norms` multiplies it; empty if none does
    norms: np.ndarray
    width: int  # of a part; the last has the columns that are left

    def __post_init__(self) -> None:
        rows, columns = self.shape
        norm_sizes = (len(self.norm_codes), len(self.norms))
        if (
            self.width < 1
            or self.codes.shape != (rows, -(-columns // self.width))
            or norm_sizes not in [(0, 0), (rows, CENTROIDS)]
            or not self.codes.dtype == self.norm_codes.dtype == np.uint8
            or not self.centroids.dtype == self.norms.dtype == np.float32
        ):
            raise W2VError("this quantised matrix is damaged: its parts do not fit each other")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), len(self.centroids) // CENTROIDS

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("codes", "centroids", "norm_codes", "norms")}


Matrix = np.ndarray | Quantised
