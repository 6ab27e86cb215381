"""scikit-learn estimators over `train`, for its pipelines, cross-validation and searches."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, column_or_1d

from w2v_torch.api import load, train
from w2v_torch.errors import W2VError
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading.cells import cell_text, is_list, whole_text
from w2v_torch.reading.sources import is_path

# Naming a separator makes the labels tags even if each row has just one. No label holds this one.
_UNUSED_SEPARATOR = "\x1f"


class _TextEstimator(BaseEstimator):
    """Its parameters are whichever keywords it was given. `train` checks them, at `fit`."""

    def __init__(self, **keywords: Any) -> None:
        self._keywords: list[str] = []
        self.set_params(**keywords)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._keywords}

    def set_params(self, **keywords: Any) -> Self:
        self._keywords = sorted({*self._keywords, *keywords})
        for name, value in keywords.items():
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.non_deterministic = self.get_params().get("threads") != 1
        return tags


class TextClassifier(ClassifierMixin, _TextEstimator):
    """Takes the keywords of `train`. After `fit`, `classifier_` is the `Classifier`.

    `y` is a label for each text, a list of labels for each, or an indicator matrix, and `predict`
    answers in the same form. As in scikit-learn, labels that differ only in case stay apart.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        form, labels = self._read_labels(y)
        if form == "single":
            classes = np.unique(labels)
        elif form == "lists":
            classes = np.array(sorted(set(chain.from_iterable(labels))))
        else:
            classes = np.arange(np.shape(y)[1])
        columns = _columns_by_name(classes)

        keywords: dict[str, Any] = {"merge_labels": False} | self.get_params()
        separator = "none" if form == "single" else _UNUSED_SEPARATOR
        keywords["label_separator"] = keywords.get("label_separator") or separator
        if isinstance(keywords.get("validation"), tuple):
            held_texts, held_y = keywords["validation"]
            keywords["validation"] = held_texts, self._read_labels(held_y)[1]
        weights = None if sample_weight is None else np.asarray(sample_weight)
        self.classifier_ = train(_texts(X), labels, weights=weights, **keywords)
        self.classes_, self._form, self._columns = classes, form, columns
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(texts, `classes_`). A class that no row trained has probability zero."""
        check_is_fitted(self, "classifier_")
        trained = self.classifier_.predict_proba(_texts(X))
        probabilities = np.zeros((len(trained), len(self.classes_)))
        probabilities[:, self._find(self.classifier_.labels)] = trained
        return probabilities

    def predict(self, X: Any) -> Any:
        check_is_fitted(self, "classifier_")
        answers = self.classifier_.predict(_texts(X))
        if self._form == "single":
            return self.classes_[self._find(answers)]
        if self._form == "lists":
            return [self.classes_[self._find(tags)].tolist() for tags in answers]
        matrix = np.zeros((len(answers), len(self.classes_)), int)
        for row, tags in zip(matrix, answers, strict=True):
            row[self._find(tags)] = 1
        return sparse.csr_array(matrix) if self._form == "sparse" else matrix

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. With several labels, a row is right only if all of them are."""
        form, labels = self._read_labels(y)
        if form != "lists":  # which scikit-learn's metrics do not take
            return float(super().score(X, y, sample_weight))
        pairs = zip(self.predict(X), labels, strict=True)
        right = [set(answer) == set(truth) for answer, truth in pairs]
        return float(np.average(right, weights=sample_weight))

    def _read_labels(self, y: Any) -> tuple[str, Any]:
        """Which form `y` has, and each row's label or list of labels."""
        if y is None:
            raise W2VError("TextClassifier requires y to be passed, but the target y is None")
        if is_multilabel(y):
            rows = sparse.csr_array(y) != 0
            return "sparse" if sparse.issparse(y) else "dense", rows.tolil().rows.tolist()
        if is_list(y) and getattr(y, "ndim", 1) == 1:
            if any(map(is_list, y)):
                return "lists", [list(row) if is_list(row) else [row] for row in y]
            if (separator := self.get_params().get("label_separator")) not in (None, "none"):
                return "lists", [_split(cell, separator) for cell in y]
        labels = column_or_1d(y, warn=True)
        _require_labels(labels)
        check_classification_targets(labels)
        return "single", labels

    def _find(self, labels: list[Any]) -> list[int]:
        """The places in `classes_` of some of the classifier's labels."""
        return [self._columns[_name(label)] for label in labels]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TextVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _TextEstimator):
    """A dense row for each text, from the `Vectors` that `fit` leaves in `vectors_`.

    It trains them with the keywords of `train`, unless `embeddings=` gives them or their path.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        keywords = self.get_params()
        vectors = keywords.pop("embeddings", None)
        if vectors is None:
            vectors = train(_texts(X), **keywords)
        elif keywords:
            raise W2VError(f"embeddings= are used as they are, so {min(keywords)}= does not apply")
        elif is_path(vectors):
            vectors = load(vectors)
        if not isinstance(vectors, Vectors):
            raise W2VError(f"TextVectorizer needs word vectors, not a {type(vectors).__name__}")
        self.vectors_, self._n_features_out = vectors, vectors.dim
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "vectors_")
        return self.vectors_.embed(_texts(X))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        texts = _texts(X)  # a generator can be read only once
        return self.fit(texts).transform(texts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _texts(X: Any) -> Any:
    """`train` would take one string for a path, and no data for a wish to see the demo."""
    if X is None or is_path(X):
        raise W2VError(f"expected a list or a column of texts, not {X!r:.40}")
    return list(X) if isinstance(X, Iterator) else X


def _split(cell: Any, separator: str) -> list[str]:
    return [tag.strip() for tag in cell_text(cell).split(separator) if tag.strip()]


def _name(label: Any) -> str:
    """A label as `train` reads it."""
    return whole_text(label).strip()


def _require_labels(labels: np.ndarray) -> None:
    for row, label in enumerate(labels.tolist()):
        if not _name(label):
            raise W2VError(f"y[{row}] is {label!r}; leave out the rows that have no label")


def _columns_by_name(classes: np.ndarray) -> dict[str, int]:
    columns: dict[str, int] = {}
    for at, label in enumerate(classes.tolist()):
        if columns.setdefault(_name(label), at) != at:
            raise W2VError(f"the label {label!r} differs from another only by spaces at its ends")
    return columns
