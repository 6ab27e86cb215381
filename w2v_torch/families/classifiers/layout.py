"""Whether a classifier has a weight for every feature and label, or only for those that met."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from w2v_torch.config import Settings
from w2v_torch.config.choices import preset
from w2v_torch.families.classifiers.data import LabelledData
from w2v_torch.kernels.products import with_full_rows

log = logging.getLogger(__name__)

SPARSE = "sparse_regression"
DENSE_LABELS, DENSE_WEIGHTS = 32, 1 << 24  # beyond both, softmax regression takes the sparse table
DENSE_TAGS = 2_000  # a tag also needs the weights of the features that speak against it
MOST_LABELS = 128  # for one feature; one that meets more says little about any of them
FULL_SHARE, FULL_LEAST = 1 / 4, 16  # a feature that meets so many labels is faster with them all


def may_be_sparse(settings: Settings, labels: int, are_tags: bool) -> bool:
    model, most = settings.model, DENSE_TAGS if are_tags else DENSE_LABELS
    can_switch = model.name == "softmax_regression" and not model.is_own and labels > most
    return model.name == SPARSE or (can_switch and settings.optimizer.name != "lbfgs")


def with_layout(
    data: LabelledData, settings: Settings, is_resumed: bool
) -> tuple[LabelledData, Settings]:
    features, labels = data.rows.shape[1], len(data.names)
    is_large = features * labels > DENSE_WEIGHTS and not is_resumed
    if is_large and may_be_sparse(settings, labels, data.are_tags):
        settings = settings.where("model", name=SPARSE, target=preset("model", SPARSE)["_target_"])
    if settings.model.name != SPARSE:
        return data, settings
    pairs = _pairs(data)
    log.info(
        f"model={SPARSE} keeps a weight where a feature and a label have met: {pairs.nnz:,} of "
        f"{features * labels:,}"
    )
    return replace(data, pairs=pairs), settings


def _pairs(data: LabelledData) -> Any:
    """(features, labels). A common feature keeps the labels in whose rows it weighs most."""
    pairs = (data.shares.T.tocsr().astype(np.float32) @ abs(data.rows)).T.tocsr()
    sizes = np.bincount(data.labels.values, data.shares.data)
    first_dense = len(data.featurizer.ngrams) * (1 + data.featurizer.paired)
    for feature in np.flatnonzero(np.diff(pairs.indptr[: first_dense + 1]) > MOST_LABELS):
        here = slice(pairs.indptr[feature], pairs.indptr[feature + 1])
        strengths = pairs.data[here] / np.sqrt(sizes[pairs.indices[here]])
        pairs.data[here][strengths.argsort(kind="stable")[:-MOST_LABELS]] = 0
    pairs.eliminate_zeros()
    pairs.sort_indices()
    return with_full_rows(pairs, least=max(FULL_SHARE * len(sizes), FULL_LEAST))
