"""Score word vectors against people's similarity ratings and against analogy questions."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.evaluation.word_tests import WordTest
from w2v_torch.inference.similarity import dense
from w2v_torch.inference.vectors import Vectors

ANALOGY_VOCABULARY = 300_000  # the commonest words that may be asked about or given as answers
_QUESTIONS = 512  # answered together


@dataclass(frozen=True)
class WordScore:
    metric: str  # "spearman" or "accuracy"
    value: float | None  # None if too few rows were covered
    covered: int  # rows whose words are all in the vocabulary
    rows: int


def evaluate_vectors(
    vectors: Vectors,
    test: WordTest,
    measure: str = "cosine",
    limit: int = ANALOGY_VOCABULARY,
) -> WordScore:
    """Letter case is ignored, and the commonest spelling of a word stands for it, as in gensim."""
    vectors.table.check(measure)
    folded = list(map(str.lower, vectors.words if test.ratings else vectors.words[:limit]))
    index = dict(zip(reversed(folded), reversed(range(len(folded))), strict=True))
    asked = set(chain.from_iterable(test.rows))
    spelled = {word: "_".join(vectors.tokenizer.normalize(word).lower().split()) for word in asked}
    found = {word: index.get(word.lower(), index.get(spelled[word], -1)) for word in asked}
    ids = np.fromiter(map(found.__getitem__, chain.from_iterable(test.rows)), int)
    ids = ids.reshape(len(test.rows), -1)
    covered = (ids >= 0).all(axis=1)
    if test.ratings:
        pairs = [(vectors.words[a], vectors.words[b]) for a, b in ids[covered]]
        scores = [vectors.similarity(a, b, measure) for a, b in pairs]
        value = spearman(np.array(scores), np.array(test.ratings)[covered])
        return WordScore("spearman", value, len(pairs), len(ids))
    if measure != "cosine":
        raise W2VError(f"analogies are scored by the cosine, not by {measure}")
    canonical = np.array([index[word] for word in folded])
    right = _answers(vectors, ids[covered, :3], canonical) == ids[covered, 3]
    return WordScore("accuracy", float(right.mean()) if len(right) else None, len(right), len(ids))


def spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    def ranks(values: np.ndarray) -> np.ndarray:  # SciPy's takes half a second to import
        ordered = np.sort(values)
        return np.asarray(ordered.searchsorted(values) + ordered.searchsorted(values, "right"))

    if len(set(a)) < 2 or len(set(b)) < 2:
        return None
    return float(np.corrcoef(ranks(a), ranks(b))[0, 1])


def _answers(vectors: Vectors, questions: np.ndarray, canonical: np.ndarray) -> np.ndarray:
    """3CosAdd, where no spelling of a question's own words may be the answer."""
    unit, answers = vectors.table.unit[: len(canonical)], np.empty(len(questions), int)
    spellings: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.isin(canonical, questions)).tolist():
        spellings.setdefault(int(canonical[row]), []).append(row)
    scores, last = np.empty(len(canonical), np.float32), None
    for start in range(0, len(questions), _QUESTIONS):
        # Questions share their words, so each word's cosines are worked out once.
        some = questions[start : start + _QUESTIONS]
        words = np.unique(some).tolist()
        cosines = dict(zip(words, dense(unit[words] @ unit.T), strict=True))
        for at, (a, b, c) in enumerate(some.tolist(), start):
            if (a, b) != last:
                offset, last = cosines[b] - cosines[a], (a, b)
            np.add(offset, cosines[c], out=scores)
            scores[spellings[a] + spellings[b] + spellings[c]] = -np.inf
            answers[at] = scores.argmax()
    return np.asarray(canonical[answers])
