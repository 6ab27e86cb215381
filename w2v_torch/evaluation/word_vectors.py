"""Score word vectors against people's similarity ratings and against analogy questions."""

from dataclasses import dataclass
from functools import cache
from itertools import chain, compress, count
from pathlib import Path
from typing import Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference.similarity import dense
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading.word_tests import Cells, WordTest, read_word_test
from w2v_torch.text.tokenizer import Tokenizer

SETS = Path(__file__).parent / "sets"
WORDSIM, ANALOGIES = SETS / "wordsim353.tsv", SETS / "questions-words.txt"
ANALOGY_VOCABULARY = 300_000  # the commonest words that may be asked about or given as answers
MIN_COVERED = 30  # rows, for a score that nobody asked for to be worth showing
_QUESTIONS = 512  # answered together


@dataclass(frozen=True)
class WordScore:
    metric: str  # "spearman" or "accuracy"
    value: float | None  # None if too few rows were covered
    covered: int  # rows whose words are all in the vocabulary
    rows: int


@cache
def wordsim() -> WordTest:
    return read_word_test(WORDSIM)


def evaluate_vectors(
    vectors: Vectors,
    test: WordTest,
    measure: str = "cosine",
    limit: int = ANALOGY_VOCABULARY,
) -> WordScore:
    """Letter case is ignored, and the commonest spelling of a word stands for it, as in gensim."""
    vectors.table.check(measure)
    words = vectors.words if test.ratings else vectors.words[:limit]
    spellings = _spellings(words, set(chain.from_iterable(test.rows)), vectors.tokenizer)
    covered = list(map(set(spellings).issuperset, test.rows))
    rows = list(compress(test.rows, covered))
    if test.ratings:
        pairs = [(words[spellings[a][0]], words[spellings[b][0]]) for a, b in rows]
        scores = [vectors.similarity(a, b, measure) for a, b in pairs]
        value = spearman(np.array(scores), np.array(test.ratings)[covered])
        return WordScore("spearman", value, len(rows), len(test.rows))
    if measure != "cosine":
        raise W2VError(f"analogies are scored by the cosine, not by {measure}")
    right = _count_right(vectors.table.unit[: len(words)], rows, spellings)
    return WordScore("accuracy", right / len(rows) if rows else None, len(rows), len(test.rows))


def _spellings(words: list[str], asked: set[str], tokenizer: Tokenizer) -> dict[str, list[int]]:
    """The rows of each asked word that is known, in any letter case."""
    lower = {word: word.lower() for word in asked}
    odd = [word for word in asked if not (word.isascii() and word.isalnum())]
    joined = {word: "_".join(tokenizer.normalize(lower[word]).split()) for word in odd}
    wanted = {*lower.values(), *joined.values()}
    rows: dict[str, list[int]] = {}
    for at in compress(count(), map(wanted.__contains__, map(str.lower, words))):
        rows.setdefault(words[at].lower(), []).append(at)
    return {word: rows[key] for word, key in [*joined.items(), *lower.items()] if key in rows}


def spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    def ranks(values: np.ndarray) -> np.ndarray:  # SciPy's takes half a second to import
        ordered = np.sort(values)
        return np.asarray(ordered.searchsorted(values) + ordered.searchsorted(values, "right"))

    if len(set(a)) < 2 or len(set(b)) < 2:
        return None
    return float(np.corrcoef(ranks(a), ranks(b))[0, 1])


def _count_right(unit: Any, questions: list[Cells], spellings: dict[str, list[int]]) -> int:
    """By 3CosAdd, where no spelling of a question's own words may be the answer."""
    scores, last, right = np.empty(unit.shape[0], np.float32), None, 0
    for start in range(0, len(questions), _QUESTIONS):
        # Questions share their words, so each word's cosines are worked out once.
        some = questions[start : start + _QUESTIONS]
        words = sorted({word for question in some for word in question[:3]})
        products = unit[[spellings[word][0] for word in words]] @ unit.T
        cosines = dict(zip(words, dense(products), strict=True))
        for a, b, c, answer in some:
            if (a, b) != last:
                offset, last = cosines[b] - cosines[a], (a, b)
            np.add(offset, cosines[c], out=scores)
            scores[spellings[a] + spellings[b] + spellings[c]] = -np.inf
            right += int(scores.argmax()) in spellings[answer]
    return right
