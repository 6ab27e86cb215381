"""What the dashboard shows of word vectors while they train. It looks at a part of them only."""

from collections.abc import Callable

import numpy as np

from w2v_torch.evaluation.word_vectors import MIN_COVERED, evaluate_vectors, wordsim
from w2v_torch.inference.vectors import Vectors

WATCHED_WORDS = 10_000  # among which it looks for neighbours
PROBE_RANKS = (0.02, 0.05, 0.1, 0.2, 0.4)  # as shares of those


class Probes:
    def __init__(
        self, vocabulary: list[str], vectors_of: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.vocabulary, self.vectors_of = vocabulary, vectors_of
        rated = {word.lower() for pair in wordsim().rows for word in pair}
        self.rated_rows = np.flatnonzero([word.lower() in rated for word in vocabulary])
        self.watched_rows = np.arange(min(len(vocabulary), WATCHED_WORDS))
        last = self.watched_rows[-1]
        self.probes = list(dict.fromkeys(vocabulary[int(last * part)] for part in PROBE_RANKS))

    def _vectors(self, rows: np.ndarray) -> Vectors:
        return Vectors([self.vocabulary[at] for at in rows], self.vectors_of(rows))

    def quality(self) -> dict[str, float]:
        if not len(self.rated_rows):
            return {}
        score = evaluate_vectors(self._vectors(self.rated_rows), wordsim())
        if score.value is None or score.covered < MIN_COVERED:
            return {}
        return {"quality/wordsim353": score.value}

    def neighbors(self) -> str:
        vectors, lines = self._vectors(self.watched_rows), []
        for probe in self.probes:
            near = (f"{word} {score:.2f}" for word, score in vectors.most_similar(probe, k=6))
            lines.append(f"{probe}: {', '.join(near)}")
        return "\n".join(lines)
