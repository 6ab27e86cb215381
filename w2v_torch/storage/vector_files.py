"""A vector for each row, written as the rows arrive: NumPy's format, or Parquet."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0
lazy import pyarrow as pa
lazy from pyarrow.parquet import ParquetWriter

VECTOR_COLUMN = "vector"

Block = tuple[np.ndarray, list[list[str]]]  # some rows' vectors, and their other columns


def write_npy(path: Path, blocks: Iterable[Block], dim: int) -> int:
    """Return the number of rows."""
    header, rows = {"descr": "<f4", "fortran_order": False}, 0
    with path.open("wb") as file:
        write_array_header_1_0(file, header | {"shape": (0, dim)})
        for vectors, _ in blocks:
            file.write(np.ascontiguousarray(vectors, "<f4").data)
            rows += len(vectors)
        file.seek(0)  # NumPy pads a header so that the first number can grow in place
        write_array_header_1_0(file, header | {"shape": (rows, dim)})
    return rows


def write_parquet(path: Path, blocks: Iterable[Block], dim: int, names: Sequence[str]) -> int:
    """`names` are those of the other columns. Return the number of rows."""
    fields = [(name, pa.string()) for name in names]
    schema, rows = pa.schema([*fields, (VECTOR_COLUMN, pa.list_(pa.float32(), dim))]), 0
    with ParquetWriter(path, schema, use_dictionary=list(names)) as writer:
        for vectors, columns in blocks:
            lists = pa.FixedSizeListArray.from_arrays(vectors.astype(np.float32).ravel(), dim)
            writer.write_table(pa.table([*columns, lists], schema=schema))
            rows += len(vectors)
    return rows
