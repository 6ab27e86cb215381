"""The hard cases of `bench_classifiers.py`: how each is built, and how each tool is tried on it."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import peak_megabytes, timed
from peers import TOKEN, spaced, svm, tfidf, tuned_fasttext

import w2v_torch as w2v

NOISY = {"noisy_ag_news": "ag_news_small", "noisy_banking77": "banking77", "noisy_sst2": "sst2"}
CASES = ["cooking", *NOISY, "many_labels", "few_rows", "languages", "audit"]
FOLDS = 5
MAX_SVM_WEIGHTS = 1 << 27  # a gigabyte, since it keeps one for every feature and label


@dataclass
class Case:
    texts: list[str]
    labels: list[Any]  # each row's label, or its list of tags
    tests: list[str]
    truth: list[Any]
    peers: tuple[str, ...] = ("SVM", "fastText")
    fasttext_options: dict[str, Any] = field(default_factory=dict)
    changed: np.ndarray | None = None  # the rows that an audit should find

    @property
    def has_tags(self) -> bool:
        return isinstance(self.labels[0], list)

    def where(self, rows: Any) -> Case:
        texts, labels = [self.texts[at] for at in rows], [self.labels[at] for at in rows]
        return replace(self, texts=texts, labels=labels)


def read(path: Path) -> tuple[list[str], list[str]]:
    from w2v_torch.config import DataSettings
    from w2v_torch.reading.examples import read_examples

    examples = read_examples(path, None, DataSettings())
    return examples.texts.first, [labels[0] for labels in examples.labels]


def build(name: str, folder: Path, corpus: Path) -> Case:
    if name == "many_labels":
        return snippets(corpus)
    source = folder / (NOISY | {"few_rows": "banking77", "audit": "banking77"}).get(name, name)
    case = Case(*read(source / "train.tsv.gz"), *read(source / "test.tsv.gz"))
    if name in NOISY:
        return replace(case, labels=redrawn(case.labels, 0.3))
    if name == "few_rows":
        return case.where(some_of_each(case.labels, 5))
    if name == "audit":
        labels = redrawn(case.labels, 0.05)
        return replace(case, labels=labels, changed=np.flatnonzero(np.array(labels) != case.labels))
    if name == "cooking":
        labels, truth = ([tags.split() for tags in rows] for rows in (case.labels, case.truth))
        options = {"loss": "ova", "lr": 0.5}
        return replace(case, labels=labels, truth=truth, fasttext_options=options)
    return replace(case, fasttext_options={"dim": 16, "minn": 2, "maxn": 4, "wordNgrams": 1})


def redrawn(labels: list[str], share: float) -> list[str]:
    rng, noisy = np.random.default_rng(0), np.array(labels)
    is_redrawn = rng.random(len(labels)) < share
    noisy[is_redrawn] = rng.choice(sorted(set(labels)), is_redrawn.sum())
    return noisy.tolist()


def some_of_each(labels: list[str], most: int) -> list[int]:
    rows, seen = [], Counter[str]()
    for at in np.random.default_rng(0).permutation(len(labels)).tolist():
        seen[labels[at]] += 1
        if seen[labels[at]] <= most:
            rows.append(at)
    return rows


def snippets(corpus: Path, labels: int = 5_000, words: int = 20) -> Case:
    """Each label is a paragraph. Its third snippet is the test, and three others train."""
    with corpus.open(encoding="utf-8") as file:
        long = [line for line in map(str.split, islice(file, 60_000)) if len(line) >= 4 * words]
    case = Case([], [], [], [], peers=("centroids", "SVM", "fastText"))
    for label, at in enumerate(np.random.default_rng(0).permutation(len(long))[:labels]):
        parts = [" ".join(long[at][words * part : words * (part + 1)]) for part in range(4)]
        case.tests.append(parts.pop(2))
        case.truth.append(f"p{label}")
        case.texts += parts
        case.labels += [f"p{label}"] * len(parts)
    return case


class Fitted(NamedTuple):
    labels: list[str]
    scores: Callable[[list[str]], np.ndarray]  # (texts, labels)
    save: Callable[[str], object]
    gives_probabilities: bool = False
    cut: float | None = None  # for tags


def fit_ours(case: Case, threads: int) -> Fitted:
    model = w2v.train(case.texts, case.labels, threads=threads, device="cpu")
    return Fitted(model.labels, model.predict_proba, model.save, True, model.threshold)


def fit_fasttext(case: Case, threads: int) -> Fitted:
    model = tuned_fasttext(case.texts, case.labels, threads, **case.fasttext_options)
    columns = {label: at for at, label in enumerate(model.labels)}

    def scores(texts: list[str]) -> np.ndarray:
        table = np.zeros((len(texts), len(columns)))
        best = model.predict(list(map(spaced, texts)), k=100)
        for cells, labels, probabilities in zip(table, *best, strict=True):
            cells[[columns[label] for label in labels]] = probabilities
        return table

    labels = [label.removeprefix("__label__") for label in columns]
    return Fitted(labels, scores, model.save_model, True)


def fit_svm(case: Case, threads: int) -> Fitted:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    if case.has_tags:
        tags, each = MultiLabelBinarizer(), OneVsRestClassifier(LinearSVC(), n_jobs=threads)
        model = make_pipeline(tfidf(True), each).fit(case.texts, tags.fit_transform(case.labels))
        return Fitted(list(tags.classes_), model.decision_function, partial(dump, model))
    if (labels := len(set(case.labels))) > 1_000:
        most = MAX_SVM_WEIGHTS // labels
        words = TfidfVectorizer(token_pattern=TOKEN, sublinear_tf=True, max_features=most)
        model = make_pipeline(words, LinearSVC()).fit(case.texts, case.labels)
    else:
        model = svm(case.texts, case.labels, characters=True)

    def scores(texts: list[str]) -> np.ndarray:
        margins = model.decision_function(texts)
        return margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1)

    return Fitted(list(model.classes_), scores, partial(dump, model))


def fit_centroids(case: Case, threads: int) -> Fitted:
    """The nearest mean of TF-IDF rows, by cosine. scikit-learn's own is dense."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import LabelBinarizer, normalize

    words = TfidfVectorizer(token_pattern=TOKEN, sublinear_tf=True)
    labels = LabelBinarizer(sparse_output=True)
    means = normalize(labels.fit_transform(case.labels).T @ words.fit_transform(case.texts))
    return Fitted(
        list(labels.classes_),
        lambda texts: (words.transform(texts) @ means.T).toarray(),
        partial(dump, (words, means)),
    )


def dump(model: Any, path: str) -> None:
    with open(path, "wb") as file:
        pickle.dump(model, file)


Tool = Callable[[Case, int], Fitted]
TOOLS = {"ours": fit_ours, "fastText": fit_fasttext, "SVM": fit_svm, "centroids": fit_centroids}


class Trial(NamedTuple):
    seconds: float
    quality: dict[str, float]
    megabytes: float  # at the peak, before any scoring


def trial(fit: Tool, case: Case, threads: int) -> Trial:
    """For a new process. A first, small run takes the time of the imports."""
    small = case.where(range(0, len(case.texts), len(case.texts) // 40 + 1))
    fit(replace(small, fasttext_options={"wordNgrams": 1}), threads)
    if case.changed is not None:
        rows, seconds = timed(lambda: suspects(fit, case, threads))
        found = np.isin(case.changed, rows[: len(case.changed)]).mean()
        return Trial(seconds, {"changed among the first suspects": found}, peak_megabytes())
    model, seconds = timed(lambda: fit(case, threads))
    megabytes = peak_megabytes()
    return Trial(seconds, quality(model, case), megabytes)


def suspects(fit: Tool, case: Case, threads: int) -> Any:
    """A peer's are the rows whose own label trails the best one most, when they are held out."""
    if fit is fit_ours:
        return w2v.audit(case.texts, case.labels, threads=threads, device="cpu")["suspects"]
    folds = np.random.default_rng(0).permutation(len(case.texts)) % FOLDS
    leads = np.zeros(len(folds))
    for fold in range(FOLDS):
        model = fit(case.where(np.flatnonzero(folds != fold)), threads)
        held = case.where(np.flatnonzero(folds == fold))
        scores, applies = model.scores(held.texts), indicators(held.labels, model.labels)
        leads[folds == fold] = (scores * applies).sum(axis=1) - scores.max(axis=1)
    return np.argsort(leads, kind="stable")


def indicators(rows: list[Any], labels: list[str]) -> np.ndarray:
    names = np.array(labels)
    return np.array([np.isin(names, row) for row in rows])


def quality(model: Fitted, case: Case) -> dict[str, float]:
    from w2v_torch.evaluation.classification import calibration_error

    scores, applies = model.scores(case.tests), indicators(case.truth, model.labels)
    right = applies[np.arange(len(scores)), scores.argmax(axis=1)]
    figures = {"P@1" if case.has_tags else "accuracy": right.mean()}
    if case.has_tags:
        figures["micro F1"] = micro_f1(scores, applies, sum(map(len, case.truth)), model.cut)
    if model.gives_probabilities:
        figures["calibration error"] = calibration_error(scores.max(axis=1), right)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save(str(path))
        return figures | {"file MB": path.stat().st_size / 1e6}


def micro_f1(scores: np.ndarray, applies: np.ndarray, tags: int, cut: float | None) -> float:
    """At the `cut`, or else at the best one. `tags` also counts those that never trained."""
    if cut is not None:
        return 2 * applies[scores >= cut].sum() / ((scores >= cut).sum() + tags)
    correct = applies.ravel()[np.argsort(-scores.ravel())].cumsum()
    return (2 * correct / (np.arange(1, len(correct) + 1) + tags)).max()
