"""A classifier whose scores come from a user's own module, which need not be linear."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import torch
lazy from scipy import sparse

from w2v_torch.errors import W2VError
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.modules import evaluating, explained
lazy from w2v_torch.models.sparse_rows import as_csr_tensor

_NUMBERS = 1 << 25  # in the rows of one call, since a module may make them dense


def module_rows(rows: Any, dtype: Any, device: Any) -> Any:
    """A SciPy CSR array as a user's module gets it: a CSR tensor that torch's layers take."""
    rows = rows.sorted_indices()
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return as_csr_tensor(rows, dtype, device)


def module_scores(module: Any, rows: Any, classes: int) -> np.ndarray:
    """Of a SciPy CSR array."""
    like = next(iter(module.state_dict().values()))
    dtype = like.dtype if like.is_floating_point() else torch.float32
    step, parts = max(_NUMBERS // rows.shape[1], 1), [np.empty((0, classes))]
    with torch.no_grad(), evaluating(module), explained(module, "scores(rows)"):
        for start in range(0, rows.shape[0], step):
            some = rows[start : start + step]
            scores = module.scores(module_rows(some, dtype, like.device))
            if getattr(scores, "shape", None) != (some.shape[0], classes):
                raise W2VError(f"{type(module).__name__}.scores(rows) must return (rows, classes)")
            parts.append(scores.double().cpu().numpy())
    return np.concatenate(parts)


@dataclass(eq=False, repr=False)
class ModuleClassifier(Classifier):
    """It has no `weight` or `bias`."""

    checkpoint_kind = "module_classifier"

    def use_class(self, kind: Any) -> None:
        self.own_class = kind
        self._scorer  # noqa: B018  # so that a missing or wrong class is refused at once

    @cached_property
    def _scorer(self) -> Any:
        return self._build_module().eval()

    def _scores_of_rows(self, rows: Any) -> np.ndarray:
        return module_scores(self._scorer, rows, len(self.labels))

    def _leads_of(self, rows: Any) -> np.ndarray:
        scores = self._scores_of_rows(rows) / self.temperature
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))

    def _pushes(self, row: Any, label: int) -> np.ndarray:
        """How much of the label's lead is lost without each of the row's features."""
        whole = self._leads_of(row)[0, label]
        lost = [whole - self._leads_of(rows)[:, label] for rows in _without_each(row)]
        return np.concatenate([np.empty(0), *lost])

    def _leads(self, columns: Any, label: int) -> np.ndarray:
        return np.asarray(self._leads_alone[columns, label])

    @cached_property
    def _leads_alone(self) -> np.ndarray:
        """(features, labels): what each feature adds by itself to a text that has none."""
        size = self.featurizer.size
        leads = self._leads_of(sparse.eye_array(size + 1, size, dtype=np.float32).tocsr())
        return np.asarray(leads[:-1] - leads[-1])


def _without_each(row: Any) -> Iterator[Any]:
    """Copies of a row that each lack one of its entries, a few at a time."""
    for start in range(0, row.nnz, 256):
        left_out = np.arange(start, min(start + 256, row.nnz))
        rows = row[np.zeros(len(left_out), int)]
        rows.data[rows.indptr[:-1] + left_out] = 0
        rows.eliminate_zeros()
        yield rows
