"""What the dashboard shows of word vectors while they train. It looks at a part of them only."""

from collections.abc import Callable

import numpy as np

from w2v_torch.evaluation.word_vectors import MIN_COVERED, evaluate_vectors, wordsim
from w2v_torch.inference.vectors import Vectors

WATCHED_WORDS = 10_000  # among which it looks for neighbours
PROBE_RANKS = (0.02, 0.05, 0.1, 0.2, 0.4)  # as shares of those


class Probes:
    def __init__(self, vocabulary: list[str]) -> None:
        rated = {word.lower() for pair in wordsim().rows for word in pair}
        is_rated = np.array([word.lower() in rated for word in vocabulary])
        self.rows = np.flatnonzero(is_rated | (np.arange(len(vocabulary)) < WATCHED_WORDS))
        self.words = [vocabulary[at] for at in self.rows]
        last = min(len(vocabulary), WATCHED_WORDS) - 1
        self.probes = list(dict.fromkeys(vocabulary[int(last * part)] for part in PROBE_RANKS))

    def report(self, vectors_of: Callable[[np.ndarray], np.ndarray]) -> dict[str, float | str]:
        vectors = Vectors(self.words, vectors_of(self.rows))
        lines = []
        for probe in self.probes:
            near = (f"{word} {score:.2f}" for word, score in vectors.most_similar(probe, k=6))
            lines.append(f"{probe}: {', '.join(near)}")
        report: dict[str, float | str] = {"neighbors": "\n".join(lines)}
        score = evaluate_vectors(vectors, wordsim())
        if score.value is not None and score.covered >= MIN_COVERED:
            report["quality/wordsim353"] = score.value
        return report
