"""Refuse a model that cannot fit before any memory is taken for it."""

from w2v_torch.errors import W2VError
from w2v_torch.hardware import usable_memory


def check_size(rows: int, columns: int, keys: str) -> None:
    """One table may take a quarter of the memory: training and saving need room beside it."""
    needed, limit = 4 * rows * columns, usable_memory() // 4
    if needed > limit:
        raise W2VError(
            f"a table of {rows:,} by {columns:,} needs {needed / 1e9:,.1f} GB, over the limit of "
            f"{limit / 1e9:,.1f} GB (a quarter of the memory); lower {keys} or raise data.min_count"
        )
