"""Every method takes the same containers."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import torch
from scipy import sparse

import w2v_torch as w2v
from tests.support import topical

TEXTS, LABELS = topical(40)
FRAME = pd.DataFrame({"id": range(40), "Text": TEXTS})
CONTAINERS = {
    "frame": lambda: FRAME,
    "one column": lambda: FRAME[["Text"]].rename(columns={"Text": "body"}),
    "series": lambda: FRAME.Text,
    "array": lambda: np.array(TEXTS),
    "column array": lambda: FRAME[["Text"]].values,
    "column lists": lambda: FRAME[["Text"]].values.tolist(),
    "database rows": lambda: [(text,) for text in TEXTS],
    "generator": lambda: iter(TEXTS),
    "token lists": lambda: [text.split() for text in TEXTS],
    "records": lambda: FRAME.to_dict("records"),
    "columns": lambda: FRAME.to_dict("list"),
    "numpy records": FRAME.to_records,
    "arrow": lambda: pyarrow.table(FRAME),
    "arrow array": lambda: pyarrow.array(TEXTS),
    "polars": lambda: polars.DataFrame(FRAME.to_dict("list")),
    "polars series": lambda: polars.Series(TEXTS),
}


@pytest.fixture(scope="module")
def methods():
    return {
        "predict": w2v.train(TEXTS, LABELS, epochs=1).predict_proba,
        "embed": w2v.train(TEXTS, dim=7, epochs=1).embed,
        "perplexity": w2v.train(TEXTS, model="ngram_lm").perplexity,
        "matrix": lambda texts: w2v.term_document_matrix(texts)[0].toarray(),
        "contexts": lambda texts: w2v.cooccurrence_matrix(texts)[0].toarray(),
        "train": lambda texts: w2v.train(texts, LABELS, model="multinomial_nb").weight,
    }


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_what_a_list_gives(methods, name):
    for method in methods.values():
        np.testing.assert_allclose(method(CONTAINERS[name]()), method(TEXTS), rtol=1e-6)


@pytest.mark.parametrize(
    "source",
    [
        np.array([TEXTS, TEXTS]).T,
        list(FRAME.itertuples()),
        dict(enumerate(TEXTS)),
        FRAME.rename(columns={"Text": "body"}),
        sparse.eye_array(40),
        [text.encode() for text in TEXTS],
        7,
    ],
    ids=lambda source: type(source).__name__,
)
def test_what_is_not_texts_is_refused_by_every_method(methods, source):
    for method in methods.values():
        with pytest.raises(w2v.W2VError):
            method(source)


def test_items_with_spaces_stay_whole():
    vectors = w2v.train([["whole milk", "tea"], ["tea", "red wine", "whole milk"]], dim=7, epochs=1)
    np.testing.assert_array_equal(vectors.embed([["whole milk"]])[0], vectors["whole milk"])


def test_a_tensor_of_ids_is_baskets():
    assert w2v.train(torch.tensor([[1, 2], [1, 3]]), dim=7, epochs=1).words == ["1", "2", "3"]


def test_labels_with_no_texts_are_an_error():
    with pytest.raises(w2v.W2VError, match="no texts"):
        w2v.train(None, LABELS)
    with pytest.raises(w2v.W2VError, match="no texts"):
        w2v.evaluate(w2v.train(TEXTS, LABELS, model="multinomial_nb"), None, LABELS)
    with pytest.raises(w2v.W2VError, match="no order"):
        w2v.train(set(TEXTS), LABELS)
