from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import LECTURE
from w2v_torch.evaluation import plots

AWKWARD = ["$x$", "$\\oops$", "<b>", "a|b", "=1+1"]
VECTORS = w2v.Vectors(
    AWKWARD + [f"word{n}" for n in range(75)], np.random.default_rng(0).normal(size=(80, 9))
)


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_labels_stay_text_and_do_not_overlap(method):
    figure = plots.plot_words(VECTORS, method=method, clusters=3)
    labels = figure.axes[0].texts
    assert [label.get_text() for label in labels] == VECTORS.words
    assert not any(
        a.overlaps(b) for a, b in combinations([label.get_window_extent() for label in labels], 2)
    )
    assert len(np.unique(figure.axes[0].collections[0].get_facecolors(), axis=0)) == 3


def test_pca_is_scikit_learns():
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    points = plots.plot_words(VECTORS).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(
        np.abs(points), np.abs(PCA(2).fit_transform(normalize(VECTORS.vectors))), atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.PDF", b"%PDF")]
)
def test_each_format_is_written(name, start):
    plots.save_figure(plots.plot_confusion(np.eye(5, dtype=int), AWKWARD), Path(name))
    assert Path(name).read_bytes().startswith(start)


def test_a_toy_run_draws_each_words_path_to_where_it_ended():
    w2v.train(LECTURE, dim=2, out="run")
    vectors = w2v.load("run")
    paths = [line.get_xydata() for line in plots.plot_words(vectors).axes[0].lines[:10]]
    assert len(paths[0]) > 20
    np.testing.assert_allclose([path[-1] for path in paths], vectors.vectors)
