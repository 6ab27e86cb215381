import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from joblib import parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import w2v_torch as w2v
from tests.support import TOPICS, topical
from w2v_torch import TextClassifier, TextVectorizer, W2VError

TEXTS, LABELS = topical(48)
NUMBERS = np.array([int(label[1]) for label in LABELS])
QUICK = {"threads": 1, "device": "cpu"}
WORDS = w2v.Vectors(["a", "b"], np.eye(2))


def tagged(rows=150):
    """Texts on none, one or several of three topics, and a column for each. One stays empty."""
    matrix = (np.random.default_rng(0).random((rows, 4)) < [0.4, 0, 0.4, 0.4]).astype(int)
    topics = [[5, *np.flatnonzero(row)] for row in matrix]
    texts = [" ".join(TOPICS[t][(at + t) % 3] for t in some) for at, some in enumerate(topics)]
    return [f"{text} {at}" for at, text in enumerate(texts)], matrix


@pytest.mark.parametrize(
    "names",
    [
        [10, 2, -1, 33, 0, 1],
        [True, False] * 3,
        [2.0, 10.0] * 3,
        ["b", "B", "10", "9", "9.0", " padded"],
        ["a", "b", "a,b", "['a', 'b']", "nan", "None"],
    ],
)
def test_labels_come_back_as_they_were_given(names):
    y = np.array(names)[NUMBERS]
    model = TextClassifier(**QUICK).fit(TEXTS, y)
    assert model.classes_.tolist() == sorted(set(names))
    np.testing.assert_array_equal(model.predict(TEXTS), y, strict=True)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(TEXTS).argmax(axis=1)], y)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        iter,
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
        lambda texts: pd.DataFrame({"review": texts}),
    ],
)
def test_every_container_gives_a_row_for_each_text(hold):
    texts, y = ["", None, *TEXTS], pd.Series(["t0", "rare", *LABELS])
    model = TextClassifier(**QUICK).fit(hold(texts), y)
    assert model.predict(hold(texts))[2:].tolist() == LABELS
    probabilities = model.predict_proba(hold(texts))
    assert probabilities.shape == (50, 7) and not probabilities[:, 0].any()
    rows = TextVectorizer(model="lsa", dim=4).fit_transform(hold(texts))
    assert rows.any(axis=1).tolist() == [False] * 2 + [True] * 48


@pytest.mark.parametrize("hold", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.csr_matrix])
def test_an_indicator_matrix_comes_back_with_every_column(hold):
    texts, matrix = tagged()
    model = TextClassifier(**QUICK).fit(texts, hold(matrix))
    answers = model.predict(texts)
    assert sparse.issparse(answers) == (hold is sparse.csr_matrix)
    np.testing.assert_array_equal(sparse.csr_array(answers).toarray(), matrix)
    np.testing.assert_array_equal(model.predict_proba(texts).round(), matrix)
    assert model.score(texts, hold(matrix)) == 1


def test_a_matrix_with_one_label_in_every_row_is_still_of_tags():
    matrix = np.eye(6, dtype=int)[NUMBERS]
    model = TextClassifier(validation=(TEXTS[36:], matrix[36:]), **QUICK)
    model.fit(TEXTS[:36], matrix[:36])
    np.testing.assert_array_equal(model.predict([*TEXTS[:36], ""]), [*matrix[:36], [0] * 6])
    assert model.classifier_.validation["rows"] == 12


def test_lists_of_labels_come_back_as_lists():
    texts, matrix = tagged()
    lists = [(5 * np.flatnonzero(row)).tolist() for row in matrix]
    model = TextClassifier(**QUICK).fit(texts, pd.Series(lists))
    assert model.classes_.tolist() == [0, 10, 15]
    assert list(map(sorted, model.predict(texts))) == lists
    assert model.score(texts[:2], [lists[0], [99]], sample_weight=[3, 1]) == 0.75
    joined = ["|".join(map(str, row)) for row in lists]
    assert model.set_params(label_separator="|").fit(texts, joined).score(texts, joined) == 1


def test_weights_decide_between_rows_that_disagree():
    texts, y = ["red apple", "red apple", "blue sky"] * 4, ["a", "b", "c"] * 4
    pipeline = make_pipeline(TextClassifier(**QUICK))
    for weights, winner in [([9, 1, 1], "a"), ([1, 9, 1], "b")]:
        pipeline.fit(texts, y, textclassifier__sample_weight=weights * 4)
        assert pipeline.predict(["red apple"]).tolist() == [winner]


def test_any_keyword_can_be_set_and_is_checked_at_fit():
    model = TextClassifier(epochs=2, optimizer=torch.optim.Adam)
    copy = clone(model).set_params(word_ngrams=1)
    assert model.get_params() == {"epochs": 2, "optimizer": torch.optim.Adam}
    assert copy.fit(TEXTS, LABELS).classifier_.model_keys["word_ngrams"] == 1
    assert repr(TextVectorizer(dim=3).set_params(window=2)) == "TextVectorizer(dim=3, window=2)"
    with pytest.raises(W2VError, match="'epohcs'; did you mean 'epochs'"):
        copy.set_params(epohcs=1).fit(TEXTS, LABELS)


class Linear(torch.nn.Module):
    def __init__(self, features, classes, bias=True):
        super().__init__()
        self.layer = torch.nn.Linear(features, classes, bias)

    def scores(self, rows):
        return self.layer(rows)

    def forward(self, rows, labels):
        return torch.nn.functional.cross_entropy(self.scores(rows), labels)


@pytest.mark.parametrize("keywords", [{}, {"model": Linear, "bias": False, "epochs": 2}])
def test_a_pickled_classifier_gives_the_same_answers(keywords):
    model = clone(TextClassifier(**keywords, **QUICK)).fit(TEXTS, LABELS)
    before = model.predict_proba(TEXTS)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(TEXTS), before)


def test_cross_validation_scores_and_predicts():
    model = TextClassifier(**QUICK)
    assert cross_val_score(model, TEXTS, NUMBERS % 2, cv=2, scoring="roc_auc").min() > 0.9
    probabilities = cross_val_predict(model, TEXTS, LABELS, cv=2, method="predict_proba")
    np.testing.assert_array_equal(probabilities.argmax(axis=1), NUMBERS)
    assert cross_val_score(model, *tagged(), cv=2, scoring="f1_micro").min() > 0.9


def test_a_search_on_two_workers_finds_the_better_setting():
    texts = [f"{text} {at}" for at in range(20) for text in ("dog bites man", "man bites dog")]
    model = TextClassifier(model="multinomial_nb")
    search = GridSearchCV(model, {"word_ngrams": [1, 2]}, cv=2, n_jobs=2, error_score="raise")
    with parallel_config("threading"):  # a new process would spend seconds importing torch
        search.fit(texts, [0, 1] * 20)
    assert (search.best_params_, search.best_score_) == ({"word_ngrams": 2}, 1)


@pytest.mark.parametrize("model", ["skipgram", "lsa", "ppmi_svd", "topics"])
def test_a_vectorizer_feeds_a_pipeline_beside_other_columns(model):
    texts, labels = topical(300)
    frame = pd.DataFrame({"review": texts, "stars": 1})
    vectorizer = TextVectorizer(model=model, dim=12, threads=1)
    columns = make_column_transformer((vectorizer, "review"), remainder="passthrough")
    pipeline = make_pipeline(columns.set_output(transform="pandas"), LogisticRegression(alpha=0.01))
    assert pickle.loads(pickle.dumps(pipeline.fit(frame, labels))).score(frame, labels) > 0.9
    names = columns.get_feature_names_out().tolist()
    assert names[11:] == ["textvectorizer__textvectorizer11", "remainder__stars"]


@pytest.mark.parametrize("embeddings", [WORDS, "words.safetensors"])
def test_given_vectors_are_used_as_they_are(embeddings):
    WORDS.save("words.safetensors")
    rows = clone(TextVectorizer(embeddings=embeddings)).fit_transform(["a", "a b", "c"])
    assert rows.tolist() == [[1, 0], [0.5, 0.5], [0, 0]]


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (TextClassifier(), "one text", ["a"], "a list or a column of texts"),
        (TextClassifier(), ["x", "y"], ["a", None], r"y\[1\] is None"),
        (TextClassifier(), ["x", "y"], ["a", "a "], "only by spaces"),
        (TextClassifier(), ["x", "y"], [0.5, 1.5], "Unknown label type"),
        (TextVectorizer(), None, None, "a list or a column of texts"),
        (TextVectorizer(model="ngram_lm"), TEXTS, None, "not a LanguageModel"),
        (TextVectorizer(embeddings=WORDS, dim=3), TEXTS, None, "dim= does not apply"),
    ],
)
def test_what_cannot_be_fitted_is_refused(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(TEXTS) if y else model.transform(TEXTS)


def spelled(X):
    """scikit-learn's checks bring only numbers, so each becomes a word."""
    rows = np.asarray(X, float).round()
    return [" ".join(f"f{at}is{value + 50:.0f}" for at, value in enumerate(row)) for row in rows]


class NumberClassifier(TextClassifier):
    def fit(self, X, y, sample_weight=None):
        return super().fit(spelled(X), y, sample_weight)

    def predict(self, X):
        return super().predict(spelled(X))

    def predict_proba(self, X):
        return super().predict_proba(spelled(X))


class NumberVectorizer(TextVectorizer):
    def fit(self, X, y=None):
        return super().fit(spelled(X))

    def transform(self, X):
        return super().transform(spelled(X))


SHARED_CHECKS = """
    estimator_cloneable estimator_repr estimator_tags_renamed mixin_order get_params_invariance
    set_params dont_overwrite_parameters estimators_overwrite_params estimators_fit_returns_self
    estimators_unfitted fit_check_is_fitted fit_score_takes_y fit_idempotent dict_unchanged
    estimators_pickle pipeline_consistency methods_sample_order_invariance methods_subset_invariance
""".split()  # noqa: SIM905
CLASSIFIER_CHECKS = """
    classifiers_classes classifiers_one_label classifiers_regression_target requires_y_none
    supervised_y_2d sample_weights_list sample_weights_pandas_series sample_weights_not_an_array
    sample_weights_shape sample_weights_not_overwritten classifier_data_not_an_array
    classifiers_multilabel_representation_invariance classifiers_multilabel_output_format_predict
    classifiers_multilabel_output_format_predict_proba
""".split()  # noqa: SIM905


@pytest.mark.parametrize("check", SHARED_CHECKS + CLASSIFIER_CHECKS)
def test_the_classifier_passes_scikit_learns_check(check):
    getattr(estimator_checks, f"check_{check}")("TextClassifier", NumberClassifier(**QUICK))


@pytest.mark.parametrize("check", [*SHARED_CHECKS, "transformers_unfitted"])
def test_the_vectorizer_passes_scikit_learns_check(check):
    vectorizer = NumberVectorizer(dim=4, epochs=1, **QUICK)
    getattr(estimator_checks, f"check_{check}")("TextVectorizer", vectorizer)
