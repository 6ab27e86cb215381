"""One compiled call from texts' bytes to a fastText classifier's answers, for one text or many."""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference.fasttext_rows import Bags, Lexicon, make_room, read_line
from w2v_torch.inference.label_tree import build_tree
from w2v_torch.inference.row_tables import RowTable, mean_of_rows, row_product
from w2v_torch.jit import compiled_for, inline, jit, kernel
from w2v_torch.reading.cells import Document
from w2v_torch.storage.fasttext import HIERARCHICAL, SOFTMAX, FastTextFile
from w2v_torch.storage.quantised import Quantised

EVERY_LABEL = 0  # as `k`: all the chances in the labels' order, and no ranking

# fastText's approximations.
_SIGMOID_RANGE, _SIGMOID_STEPS = 8, 32  # its table runs from -8 to 8, with 32 steps to a unit
_TURN_FLOOR = 1e-5  # added to the chance of each turn in the tree
_TIE_BREAK = 1e-12  # of labels on one step of the table, it answers with the last

# (texts, k) labels, best first; their chances; and how many rows each text has.
Scored = tuple[np.ndarray, np.ndarray, np.ndarray]


class OutputLayer(NamedTuple):
    table: RowTable
    children: np.ndarray  # of the tree's forks
    prior: np.ndarray  # for a text that has no rows
    loss: int
    approximates: bool

    @classmethod
    def of(cls, file: FastTextFile, prior: np.ndarray) -> OutputLayer:
        """A quantised model takes on fastText's approximations. A dense one is computed exactly."""
        loss, counts = file.arguments.loss, file.counts[len(file.words) :]
        children = build_tree(counts) if loss == HIERARCHICAL else np.empty((0, 2), np.int64)
        approximates = isinstance(file.inputs, Quantised)
        return cls(RowTable.of(file.outputs), children, prior, loss, approximates)


class Scorer:
    def __init__(self, bags: Bags, prior: np.ndarray) -> None:
        self.bags = bags
        self.inputs, self.layer = RowTable.of(bags.file.inputs), OutputLayer.of(bags.file, prior)
        self._model = (bags.lexicon, self.inputs, self.layer)
        self._score_lines = compiled_for(_score_lines, b"", 0, 0, 0, *self._model)

    def score(self, texts: list[Document], k: int) -> Scored:
        """`k` is `EVERY_LABEL`, or from 1 to the number of labels."""
        lines = list(map(self.bags.line, texts))
        return self._score_lines(b"".join(lines), len(lines), max(map(len, lines)), k, *self._model)


@inline
def _score(layer: OutputLayer, row: int, hidden: np.ndarray, spare: np.ndarray) -> Any:
    score = np.float64(row_product(layer.table, row, hidden, spare))
    if not math.isfinite(score):  # the rows of a mapped file were not read when it was opened
        raise W2VError("this fastText model is damaged: a weight is not finite")
    return score


@inline
def _sigmoid(score: float) -> float:
    return 1 / (1 + math.exp(-max(score, -700.0)))


@inline
def _stepped_sigmoid(score: float) -> float:
    if abs(score) > _SIGMOID_RANGE:
        return 1.0 if score > 0 else 0.0
    step = math.floor(np.float32(score + _SIGMOID_RANGE) * _SIGMOID_STEPS)
    return _sigmoid(step / _SIGMOID_STEPS - _SIGMOID_RANGE)


@kernel
def _turns(
    layer: OutputLayer, fork: int, hidden: np.ndarray, spare: np.ndarray
) -> tuple[float, float]:
    """The chances of turning left and right."""
    right = _sigmoid(_score(layer, fork, hidden, spare))
    floor = _TURN_FLOOR if layer.approximates else 0.0
    return 1 - right + floor, right + floor


@kernel
def _every_chance(
    layer: OutputLayer, hidden: np.ndarray, spare: np.ndarray, chances: np.ndarray
) -> None:
    """`chances` has a place for each label, and then for each fork."""
    labels = len(layer.prior)
    if layer.loss == HIERARCHICAL:
        chances[2 * labels - 2] = 1
        for fork in range(labels - 2, -1, -1):
            left, right = _turns(layer, fork, hidden, spare)
            chances[layer.children[fork, 0]] = chances[labels + fork] * left
            chances[layer.children[fork, 1]] = chances[labels + fork] * right
        return
    largest, total = -np.inf, 0.0
    for label in range(labels):
        chances[label] = _score(layer, label, hidden, spare)
        largest = max(largest, chances[label])
    if layer.loss == SOFTMAX:
        for label in range(labels):
            chances[label] = math.exp(chances[label] - largest)
            total += chances[label]
        for label in range(labels):
            chances[label] /= total
    elif layer.approximates:
        for label in range(labels):
            lead = (label + 1) * _TIE_BREAK
            chances[label] = _stepped_sigmoid(chances[label]) * (1 - labels * _TIE_BREAK) + lead
    else:
        for label in range(labels):
            chances[label] = _sigmoid(chances[label])


@jit
def _score_lines(
    data: bytes, lines: int, longest: int, k: int,
    lexicon: Lexicon, inputs: RowTable, layer: OutputLayer,
) -> Scored:  # fmt: skip
    """`data` is that many results of `Bags.line`, none of more than `longest` bytes."""
    labels = len(layer.prior)
    best, known = np.empty((lines, k), np.int64), np.empty(lines, np.int64)
    result = np.empty((lines, labels if k == EVERY_LABEL else k), np.float64)
    room, chances = make_room(longest, lexicon), np.empty(2 * labels - 1, np.float64)
    hidden, spare = np.empty(inputs.dim, np.float32), np.empty(inputs.dim, np.float32)
    at = np.int64(0)
    for line in range(lines):
        size, at = read_line(data, at, lexicon, room)
        known[line] = size
        if size:
            mean_of_rows(inputs, room[0][:size], hidden)

        # The heap holds minus a chance, and a label or a fork.
        if size and layer.loss == HIERARCHICAL and k != EVERY_LABEL:
            heap = [(-1.0, 2 * labels - 2)]
        else:
            if size:
                _every_chance(layer, hidden, spare, chances)
            source = chances if size else layer.prior
            if k == EVERY_LABEL:
                for label in range(labels):
                    result[line, label] = min(source[label], 1.0)
                continue
            heap = _contenders(source[:labels], k)

        # A turn does not raise a chance, so only the forks above the best labels are scored.
        found = 0
        while found < k:
            chance, node = heapq.heappop(heap)
            if node < labels:
                best[line, found], result[line, found] = node, min(-chance, 1.0)
                found += 1
            else:
                left, right = _turns(layer, node - labels, hidden, spare)
                heapq.heappush(heap, (chance * left, layer.children[node - labels, 0]))
                heapq.heappush(heap, (chance * right, layer.children[node - labels, 1]))
    return best, result, known


@jit
def _contenders(chances: np.ndarray, k: int) -> list[tuple[float, int]]:
    """A heap of labels among which are the `k` likeliest."""
    if k == 1:
        best = 0
        for label in range(len(chances)):
            if chances[label] > chances[best]:
                best = label
        return [(-chances[best], best)]
    heap = [(-chances[label], label) for label in range(len(chances))]
    heapq.heapify(heap)
    return heap
