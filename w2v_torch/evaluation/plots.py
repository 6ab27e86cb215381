"""Pictures: word vectors in a plane, their paths through training, and a confusion matrix."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
lazy from sklearn.cluster import KMeans
lazy from sklearn.manifold import TSNE

from w2v_torch.errors import W2VError
from w2v_torch.evaluation.lettering import CENTRED, fonts_for, label_points, shorten
from w2v_torch.inference.result import check_k
from w2v_torch.inference.similarity import dense, unit
from w2v_torch.inference.vectors import Vectors
from w2v_torch.storage.atomic import replacing

FORMATS = (".png", ".svg", ".pdf")
MAX_WORDS = 2_000
MAX_CONFUSION = 200  # labels
_COLOURS = [matplotlib.colormaps["tab20"](at) for at in [*range(0, 20, 2), *range(1, 20, 2)]]


def plot_words(
    vectors: Vectors,
    words: Sequence[str] = (),
    method: str | None = None,
    clusters: int | None = None,
    k: int | None = None,
) -> Figure:
    """`words` with `k` neighbours each, or `k` common words, by `pca`, `tsne` or `path`."""
    method = method or ("path" if "path" in vectors.weights else "pca")
    asked = [word if (at := vectors.find(word)) is None else vectors.words[at] for word in words]
    shown, groups = _choose(vectors, asked, k)
    table = vectors[shown]
    if clusters is not None:
        groups = _cluster(unit(table), clusters)
    elif method == "path":
        groups = list(range(len(shown)))
    colours = [_COLOURS[group % len(_COLOURS)] for group in groups]
    side = float(np.clip(np.sqrt(len(shown)), 8, 24))
    figure = Figure((1.25 * side, side * 0.9), dpi=120)
    axes = figure.add_axes((0.08, 0.07, 0.9, 0.88))
    if method == "path":
        points = _draw_paths(axes, vectors, shown, colours)
    else:
        points = _project(axes, unit(table), method)
    is_asked = [word in asked for word in shown]
    axes.scatter(points[:, 0], points[:, 1], np.where(is_asked, 60, 18), colours, zorder=3)
    axes.margins(0.08)
    label_points(axes, points, shown, is_asked)
    return figure


def _choose(vectors: Vectors, asked: list[str], k: int | None) -> tuple[list[str], list[int]]:
    """The words to draw, and for each the asked word that brought it."""
    if k is not None and not (asked and k == 0):
        check_k(k)
    groups = {word: at for at, word in enumerate(asked)}
    if not asked:
        groups = dict.fromkeys(vectors.content_words(k or 120), 0)
    elif k != 0:
        for at, ranking in enumerate(vectors.most_similar_batch(asked, k=k or 8)):
            groups |= {word: at for word, _ in ranking if word not in groups}
    if not 2 <= len(groups) <= MAX_WORDS:
        raise W2VError(f"a plot takes from 2 to {MAX_WORDS:,} words, not {len(groups):,}")
    return list(groups), list(groups.values())


def _cluster(table: np.ndarray, clusters: int) -> list[int]:
    most = min(len(_COLOURS), len(np.unique(table, axis=0)))
    if not 1 <= clusters <= most:
        raise W2VError(f"--clusters must be from 1 to {most} here")
    return list(KMeans(clusters, n_init=5, random_state=0).fit_predict(table))


def _project(axes: Any, table: np.ndarray, method: str) -> np.ndarray:
    # NumPy's SVD, because importing scikit-learn for its PCA would add a second to a plot.
    centered = dense(table) - table.mean(axis=0)
    left, singular, _ = np.linalg.svd(np.pad(centered, [(0, 0), (0, 1)]), full_matrices=False)
    if method == "pca":
        shares = singular**2 / max((singular**2).sum(), 1e-30)
        axes.set(
            title="Word vectors, by PCA",
            xlabel=f"component 1 ({shares[0]:.0%} of the variance)",
            ylabel=f"component 2 ({shares[1]:.0%})",
            xticks=[],
            yticks=[],
        )
        return np.asarray(left[:, :2] * singular[:2])
    if method != "tsne":
        raise W2VError(f"method {method!r} is not pca, tsne or path")
    if singular[0] < 1e-6:
        raise W2VError("these words all have the same direction, so t-SNE has nothing to draw")
    axes.set(title="Word vectors, by t-SNE: only nearness has meaning", xticks=[], yticks=[])
    perplexity = min(30, max(1, len(table) / 4))
    # scikit-learn's 1,000 iterations take twice as long, and keep no more true neighbours close.
    tsne = TSNE(perplexity=perplexity, max_iter=500, random_state=0)
    return np.asarray(tsne.fit_transform(left * singular))


def _draw_paths(axes: Any, vectors: Vectors, words: list[str], colours: list[Any]) -> np.ndarray:
    if "path" not in vectors.weights or not all(word in vectors for word in words):
        raise W2VError("only a run with model.dim=2 and at most 200 words records its words' paths")
    paths = vectors.weights["path"][:, [vectors.index[word] for word in words]]
    for path, colour in zip(paths.transpose(1, 0, 2), colours, strict=True):
        axes.plot(*path.T, color=colour, linewidth=1.2, alpha=0.7)
        travelled = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
        for at in travelled.searchsorted(travelled[-1] * np.array([0.35, 0.7])).clip(min=1):
            arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", path[at], path[at - 1], arrowprops=arrow)
    axes.set(title="Each word's path through training", xlabel="dimension 1", ylabel="dimension 2")
    return np.asarray(paths[-1])


def plot_confusion(counts: Sequence[Sequence[int]], labels: Sequence[str]) -> Figure:
    if len(labels) > MAX_CONFUSION:
        raise W2VError(f"a picture holds at most {MAX_CONFUSION} labels; use --json for the matrix")
    table, names = np.array(counts), [shorten(label) for label in labels]
    side = 4.5 + 0.3 * len(labels) if len(labels) <= 30 else 3 + 0.17 * len(labels)
    figure = Figure((side + 1, side), dpi=120, layout="constrained")
    axes = figure.add_subplot()
    axes.set(title="Confusion matrix", xlabel="predicted label", ylabel="true label")
    shares = table / table.sum(axis=1, keepdims=True).clip(min=1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of the true label's rows", shrink=0.6)
    style: dict[str, Any] = {"parse_math": False, "fontfamily": fonts_for(names), "fontsize": 9}
    slanted: Any = dict(style, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_xticks(range(len(names)), names, **slanted)
    axes.set_yticks(range(len(names)), names, **style)
    for true, predicted in np.argwhere(table):
        colour = "white" if shares[true, predicted] > 0.5 else "black"
        size = 8 if len(labels) <= 30 else 6
        axes.text(predicted, true, table[true, predicted], color=colour, fontsize=size, **CENTRED)
    return figure


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise W2VError(f"{path}: a picture's name must end in {', '.join(FORMATS)}")


def save_figure(figure: Figure, path: Path) -> None:
    check_format(path)
    with replacing(path.expanduser()) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `fonts_for` has said so, once
        figure.savefig(temporary, format=path.suffix[1:].lower())
