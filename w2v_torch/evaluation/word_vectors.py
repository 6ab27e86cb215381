"""Score word vectors against people's similarity ratings and against analogy questions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from w2v_torch.data import files, tables
from w2v_torch.data.delimited import DELIMITERS, split_line
from w2v_torch.errors import W2VError
from w2v_torch.inference.similarity import dense, top_k
from w2v_torch.inference.vectors import Vectors

SETS = Path(__file__).parent / "sets"
WORDSIM, ANALOGIES = SETS / "wordsim353.tsv", SETS / "questions-words.txt"
ANALOGY_VOCABULARY = 300_000  # the commonest words that may be asked about or given as answers
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_RATING_NAMES = ("score", "similarity", "rating", "sim", "mean", "simlex999", "human (mean)")


@dataclass(frozen=True)
class WordScore:
    metric: str  # "spearman" or "accuracy"
    value: float | None  # None if too few rows were covered
    covered: int  # rows whose words are all in the vocabulary
    rows: int


@dataclass(frozen=True)
class WordTest:
    """Pairs with ratings, or questions of four words with none."""

    rows: list[list[str]]
    ratings: list[float]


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
    asked = {word for row in test.rows for word in row}
    spelled = {word: "_".join(vectors.tokenizer.normalize(word).lower().split()) for word in asked}
    found = {word: index.get(word.lower(), index.get(spelled[word], -1)) for word in asked}
    ids = np.array([[found[word] for word in row] for row in test.rows])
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
    unit, answers = vectors.table.unit, [np.empty(0, int)]
    spellings: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.isin(canonical, questions)).tolist():
        spellings.setdefault(canonical[row], []).append(row)
    for start in range(0, len(questions), 1024):
        some = questions[start : start + 1024]
        a, b, c = (unit[column] for column in some.T)
        excluded = [[row for word in words for row in spellings[word]] for words in some.tolist()]
        best, _ = top_k(
            vectors.table.scorer(dense(b - a + c), "cosine"), len(canonical), 1, excluded
        )
        answers.append(canonical[best[:, 0]])
    return np.concatenate(answers)


@cache
def wordsim() -> WordTest:
    return read_word_test(WORDSIM)


def read_word_test(path: Path, encoding: str = "utf-8") -> WordTest:
    """Rows of two words and a rating, or of four words. Titles and headers are passed over."""
    rows = [(line, cells) for line, cells in _read_cells(path, encoding) if any(cells)]
    rated = [(line, cells) for line, cells in rows if _rating_places(cells)]
    questions = [(line, cells) for line, cells in rows if len(cells) == 4 and all(cells)]
    if not rated and not questions:
        raise W2VError(f"{path} has no rows of two words and a rating, and none of four words")
    is_rated = len(rated) * 2 >= len(questions)
    kept = rated if is_rated else questions
    above = [row for row in rows if row[0] < kept[0][0] and len(row[1]) == len(kept[0][1])]
    header = above[0][1] if above and _is_name(above[0][1][-1]) else []
    first, good = (above or kept)[0][0], {line for line, _ in kept}
    for line, cells in rows:
        if line >= first and line not in good and cells != header:
            expected = "two words and a rating" if is_rated else "four words"
            found = " ".join(cells)[:60]
            raise W2VError(f"{path}, line {line}: expected {expected}, not {found!r}")
    if not is_rated:
        return WordTest([cells for _, cells in kept], [])
    a, b, rating = _columns(path, header, [cells for _, cells in kept])
    ratings = [float(cells[rating].replace(",", ".")) for _, cells in kept]
    return WordTest([[cells[a], cells[b]] for _, cells in kept], ratings)


def _is_name(cell: str) -> bool:
    """Of a column, rather than a rating that went missing."""
    return cell[:1].isalpha() and cell.lower() not in (
        "nan",
        "na",
        "n/a",
        "null",
        "inf",
        "infinity",
    )


def _rating_places(cells: list[str]) -> list[int]:
    enough = sum(map(bool, cells)) >= 3
    return [at for at, cell in enumerate(cells) if enough and _NUMBER.fullmatch(cell)]


def _columns(path: Path, header: list[str], rows: list[list[str]]) -> tuple[int, int, int]:
    """The two columns of words and the one of ratings."""
    width = min(map(len, rows))
    numeric = sorted(set.intersection(*(set(_rating_places(cells)) for cells in rows)))
    textual = [at for at in range(width) if at not in numeric and all(row[at] for row in rows)]
    words = textual[:2] if len(textual) >= 2 else [0, 1]  # item IDs may be numbers
    places = [at for at in numeric if at > words[1]] or [at for at in numeric if at not in words]
    named = [at for at in places if at < len(header) and tables.fold(header[at]) in _RATING_NAMES]
    is_ragged = len({len(_rating_places(cells)) for cells in rows}) > 1  # as if 8,5 were two cells
    if len(named or places) != 1 or (is_ragged and len(header) < max(map(len, rows))):
        raise W2VError(
            f"{path} has no single column of numbers after its words; name the rating's "
            "column `score`, and put quotes around decimal commas in a comma-separated file"
        )
    return words[0], words[1], (named or places)[0]


def _read_cells(path: Path, encoding: str) -> Iterator[tuple[int, list[str]]]:
    if files.suffix(path) in tables.WORKBOOK_SUFFIXES:
        rows = next(tables.read_sheets(path))
    else:
        lines = [
            "" if line[:2] in ("# ", ": ", "#") else line
            for line in files.read_lines(path, encoding)
        ]
        filled = [line for line in lines if line.strip()]
        fitting = (
            d for d in DELIMITERS if sum(line.count(d) >= 2 for line in filled) * 2 >= len(filled)
        )
        delimiter = next(fitting, None)
        rows = [split_line(line, delimiter) if delimiter else line.split() for line in lines]
    for line, cells in enumerate(rows, 1):
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        yield line, cells
