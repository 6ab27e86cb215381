"""`balanced` vectors: a word's input and output, each centred and of unit length, added up."""

import numpy as np

OUTPUT_WEIGHT = 0.7  # more suits similarity, and less suits analogies and small corpora
OWN_ROW_WEIGHT = 0.25  # beside an n-gram's; the output already speaks for the word itself
FITTED_WORDS = 30_000  # at most, in the fit for unseen words
RIDGE = 1e-3


def lean_on_ngrams(inputs: np.ndarray, own_rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """From the plain mean of each word's `lengths` rows, the mean in which its own counts less."""
    less = np.float32(1 - OWN_ROW_WEIGHT)
    leaning = inputs - own_rows
    leaning *= less / (lengths[:, None].astype(np.float32) - less)
    leaning += inputs
    return np.asarray(leaning)


def centers_of(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.array([table.mean(axis=0, dtype=float) for table in (inputs, outputs)], np.float32)


def balanced(inputs: np.ndarray, outputs: np.ndarray, centers: np.ndarray) -> np.ndarray:
    vectors = _unit(outputs - centers[1])
    vectors *= OUTPUT_WEIGHT
    vectors += _unit(inputs - centers[0])
    return vectors


def fit_ngram_map(ngram_means: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The affine map, (dim + 1, dim), that best turns words' n-grams into their vectors.

    An unseen word has only n-grams, and no output. Since the map is affine, it can be applied to
    each n-gram's row, and the word's vector is still their mean, as fastText expects.
    """
    x, y = ngram_means.astype(float), vectors.astype(float)
    x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
    x -= x_mean
    gram = x.T @ x
    ridge = RIDGE * (np.trace(gram) / len(gram) or 1)
    matrix = np.linalg.solve(gram + ridge * np.eye(len(gram)), x.T @ y)
    return np.vstack([matrix, y_mean - x_mean @ matrix]).astype(np.float32)


def mapped(ngrams: np.ndarray, ngram_map: np.ndarray) -> np.ndarray:
    rows = ngrams @ ngram_map[:-1]
    rows += ngram_map[-1]
    return np.asarray(rows)


def _unit(table: np.ndarray) -> np.ndarray:
    """In place, as the table may be large."""
    table /= np.sqrt(np.einsum("ij,ij->i", table, table)).clip(min=1e-12)[:, None]
    return table
