"""What is done to the table's rows before training, and after it."""

import string

import numpy as np
lazy from sklearn.linear_model import Ridge

from w2v_torch.inference.similarity import unit

ABSENT_TOKENS = 4096
# The a in a / (a + p), which is the weight of a token whose share of text is p.
STARTING_SMOOTHING, WHITENING_SMOOTHING = 5e-4, 1e-2
PUNCTUATION_RANK = 5
_WORD_STARTS = "▁Ġ"


def tokens_to_read(counts: np.ndarray) -> np.ndarray:
    """Those in the text, and an even sample of the others. A vocabulary may have 250,000."""
    absent = np.flatnonzero(counts == 0)
    return np.union1d(np.flatnonzero(counts), absent[:: len(absent) // ABSENT_TOKENS + 1])


def token_shares(tokens: list[str], counts: np.ndarray) -> np.ndarray:
    """Half from the text and half by Zipf's law, since a vocabulary lists common words first.

    By the text alone, `what` would be a rare and telling word if no document asked a question.
    """
    bare = [token.lstrip(_WORD_STARTS) for token in tokens]
    is_word = np.array([len(token) > 1 and token.isalpha() for token in bare])
    ranks = np.where(is_word, is_word.cumsum(), np.arange(len(tokens)) + 1)
    ranks[[not token.strip(string.punctuation) for token in bare]] = PUNCTUATION_RANK
    return np.asarray((counts / counts.sum() + 0.1 / ranks) / 2)


def starting_rows(
    read: np.ndarray, alone: np.ndarray, inputs: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """`alone` are the teacher's vectors of the `read` tokens. `inputs` predict the others'."""
    alone = alone - alone.mean(axis=0)
    inputs = unit(inputs)
    rows = Ridge(alpha=0.1).fit(inputs[read], alone).predict(inputs)
    rows[read] = alone
    return _weighted(unit(rows), shares, STARTING_SMOOTHING)


def whitened(rows: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """With less of what all documents have in common, which adds up over a long one.

    It goes halfway to equal variance in every direction: further, and noise is raised too.
    """
    rows = _weighted(rows, shares, WHITENING_SMOOTHING)
    seen = rows[counts > 0]
    variances, directions = np.linalg.eigh((seen.T * counts[counts > 0]) @ seen)
    scales = (variances / variances.mean() + 0.01) ** -0.25
    return np.asarray(rows @ ((directions * scales) @ directions.T).astype(np.float32))


def _weighted(rows: np.ndarray, shares: np.ndarray, smoothing: float) -> np.ndarray:
    weights = (smoothing / (smoothing + shares)).astype(np.float32)
    return np.asarray(rows * weights[:, None], np.float32)
