"""Hide one item of each basket, and see whether it is among ten recommended for the rest."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from w2v_torch.inference.recommending import Caution, Recommender
from w2v_torch.inference.vectors import Vectors

TOP = 10
CAUTIONS = [
    Caution(1e9, 1.0),  # popularity alone, which wins a tie
    *(Caution(smoothing, power) for smoothing in (500.0, 30.0, 1.0) for power in (1.0, 0.5, 0.0)),
]

Baskets = Iterable[Sequence[str]]


def evaluate_baskets(vectors: Vectors, baskets: Baskets) -> dict[str, Any]:
    """`rows` have two distinct items or more. An unknown hidden item counts as a miss."""
    recommender = Recommender(vectors)
    places = _hidden_places(recommender, baskets, [recommender.caution])
    return _figures(places[:, 0], places[:, -1])


def validate_baskets(vectors: Vectors, baskets: Baskets) -> dict[str, Any]:
    """Also choose a `Caution`. Each half is scored at the one that suits the other half."""
    places = _hidden_places(Recommender(vectors), baskets, CAUTIONS)
    even, odd = places[::2], places[1::2]
    found = np.append(even[:, _best_column(odd)], odd[:, _best_column(even)])
    return _figures(found, places[:, -1]) | {"caution": CAUTIONS[_best_column(places)]._asdict()}


def _best_column(places: np.ndarray) -> int:
    """By the discounted gain, which varies less by chance than the hit rate does."""
    gains = 1 / np.log2(2 + places[:, :-1])
    return int(gains.sum(axis=0).argmax())


def _hidden_places(
    recommender: Recommender, baskets: Baskets, cautions: Sequence[Caution]
) -> np.ndarray:
    """(baskets, cautions + 1): how many items come before the hidden one; last, by popularity."""
    rng, find, places = np.random.default_rng(0), recommender.vectors.find, []
    for basket in baskets:
        by_row = {item if (row := find(item)) is None else row: item for item in basket}
        items = list(by_row.values())  # two spellings of an item are one
        if len(items) < 2:
            continue
        hidden = find(items.pop(rng.integers(len(items))))
        if hidden is None:
            places.append(np.full(len(cautions) + 1, np.inf))
            continue
        rows = recommender.known_rows(items)
        scores = np.vstack([recommender.scores(rows, cautions), recommender.popularity])
        scores[:, rows] = -np.inf
        own = scores[:, hidden, None]
        places.append((scores > own).sum(axis=1) + (scores[:, :hidden] == own).sum(axis=1))
    return np.array(places).reshape(-1, len(cautions) + 1)


def _figures(places: np.ndarray, popular_places: np.ndarray) -> dict[str, Any]:
    return {
        "hit_rate_at_10": float(np.mean(places < TOP)) if len(places) else None,
        "popularity_hit_rate_at_10": float(np.mean(popular_places < TOP)) if len(places) else None,
        "rows": len(places),
        "unknown_hidden_items": int(np.isinf(places).sum()),
    }
