"""The arrays that every classifier trains on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from w2v_torch.config import Settings
from w2v_torch.features.featurizer import Featurizer, relevance
from w2v_torch.features.splits import deal_folds
from w2v_torch.inference.chances import Link
from w2v_torch.inference.classifier import Classifier
from w2v_torch.kernels.sparse import ColumnSums, column_sums
from w2v_torch.text.ragged import Ragged

FOLDS = 5
FEW_ROWS = (50, 1_000)  # within this range a tenth is too few to judge by, and folds are cheap


class Fold(NamedTuple):
    rows: Any  # CSR: all of them, scaled without a look at the held-out labels
    trained: np.ndarray  # indices
    held: np.ndarray
    held_rows: Any  # as new text would be
    held_shares: np.ndarray


@dataclass
class LabelledData:
    names: list[Any]
    featurizer: Featurizer
    rows: Any  # CSR, (rows, features)
    labels: Ragged
    shares: Any  # CSR, (rows, labels): each row's labels share a total of one
    are_tags: bool  # whether a row may have several labels, or none
    class_weight: np.ndarray
    row_weights: np.ndarray
    groups: np.ndarray  # which a split keeps whole
    held: np.ndarray  # which rows are in the validation split
    validation: tuple[Any, np.ndarray]  # its rows, and their labels' shares
    is_validation_given: bool
    relevance_power: float
    seed: int
    pairs: Any = None  # CSR, (features, labels): where a sparse table has its weights

    @cached_property
    def prior(self) -> np.ndarray:
        """Each label's weighted share of the rows. Those of tags need not sum to one."""
        weights = self.row_weights.repeat(self.labels.lengths)
        if self.are_tags:
            return np.bincount(self.labels.values, weights) / self.row_weights.sum(dtype=float)
        weighted = np.bincount(self.labels.values, weights) * self.class_weight
        return np.asarray(weighted / weighted.sum())

    @cached_property
    def sums(self) -> ColumnSums:
        return column_sums(self.rows)

    @cached_property
    def penalty_shares(self) -> np.ndarray:
        """Each occurrence of a feature carries its share of that feature's penalty.

        So a step touches only its own rows, and an epoch adds up to the penalty on all the weights.
        """
        return np.asarray(self.rows.shape[0] / self.sums.rows.clip(min=1), np.float32)

    @cached_property
    def pair_labels(self) -> np.ndarray:
        return np.asarray(self.pairs.indices, np.int16)

    @cached_property
    def fingerprint(self) -> int:
        """An encoder's last bits differ between machines, so dense features are left out."""
        arrays = [self.rows.indptr, self.rows.indices, *self.labels]
        arrays += [] if self.featurizer.embedders else [self.rows.data.astype(np.float16)]
        crc = crc32(ascii(self.names).encode())
        for array in arrays:
            crc = crc32(np.ascontiguousarray(array).data, crc)
        return crc

    @property
    def has_few_rows(self) -> bool:
        """If so, folds serve the choice of the penalty, the calibration and the reported score."""
        if self.featurizer.tokenizer.rules == 1:  # a stopped run of version 1 keeps its split
            return False
        is_few = FEW_ROWS[0] <= len(self.groups) < FEW_ROWS[1]
        return is_few and not self.is_validation_given and self.groups.max() >= 2 * FOLDS

    @cached_property
    def judging_folds(self) -> list[Fold]:
        if self.has_few_rows:
            return list(self.folds())
        trained, held = np.flatnonzero(~self.held), np.flatnonzero(self.held)
        return [Fold(self.rows, trained, held, *self.validation)]

    def folds(self, never_trained: np.ndarray | None = None) -> Iterator[Fold]:
        numbers = deal_folds(self.groups, self.labels, FOLDS, self.seed)
        others = np.zeros(len(numbers), bool) if never_trained is None else never_trained
        return (self._fold(numbers == number, others) for number in range(FOLDS))

    def _fold(self, is_held: np.ndarray, never_trained: np.ndarray) -> Fold:
        rows, held = self.rows, np.flatnonzero(is_held)
        unseen = is_held | never_trained
        if self.relevance_power and len(self.featurizer.ngrams):
            size = len(self.featurizer.ngrams)
            ngrams = rows[:, :size]
            ratios = relevance(ngrams, self.shares, unseen) / self._relevance
            self.featurizer.ngrams.reweigh(
                (ratios**self.relevance_power).astype(np.float32), ngrams
            )
            rows = self.featurizer.with_ngrams(rows, ngrams)
        as_new = self.featurizer.as_if_new(rows, is_held)
        return Fold(rows, np.flatnonzero(~unseen), held, as_new, self.shares[held].toarray())

    @cached_property
    def _relevance(self) -> np.ndarray:
        """That which `rows` are scaled by."""
        return relevance(self.rows[:, : len(self.featurizer.ngrams)], self.shares, self.held)

    def weighted_shares(self, rows: np.ndarray) -> Any:
        """With zeros for all but those rows."""
        weights = np.zeros_like(self.row_weights)
        weights[rows] = self.row_weights[rows]
        weighted = self.shares.copy()
        weighted.data *= self.class_weight[weighted.indices] * weights.repeat(self.labels.lengths)
        return weighted

    def plain_link(self, settings: Settings) -> Link:
        """Before calibration. A softmax's scores mean something only beside one another."""
        if settings.model.loss == "hinge":
            return Link()
        return Link(of_top=-1.0, offset=1.0)

    def like(self, settings: Settings) -> Classifier:
        """All that a classifier of this data has, but its weights and its calibration."""
        classifier = Classifier(self.names, self.featurizer, None, None, self.prior)
        classifier.settings = settings.to_dict()
        if self.are_tags:
            classifier.link, classifier.threshold = self.plain_link(settings), 0.5
        return classifier
