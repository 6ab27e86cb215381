"""Every feature beside its peer, through Python and the command line, sorted worst first.

CORPUS is a large text and TABLE a large labelled TSV. The tiny inputs are their first lines.
Python's times leave out imports; the command line's are whole processes, as are its peers'.
"""

import argparse
import csv
import re
import sys
import tempfile
from contextlib import chdir
from itertools import islice
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd
from bench_classifiers import TOKEN, spaced, svm, tuned_fasttext
from gensim import models
from harness import PEERS, W2V, header, measure, row, timed
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline

import w2v_torch as w2v
from w2v_torch.config import DataSettings
from w2v_torch.data.corpus import encode_corpus
from w2v_torch.data.labelled import read_examples
from w2v_torch.evaluation import plots
from w2v_torch.evaluation.word_tests import ANALOGIES, WORDSIM

Vectors = models.KeyedVectors


def embedding_cases(lines):
    """Name, ours, and the peer's or None."""
    Path("text.txt").write_text("".join(lines), encoding="utf-8")
    tokens, common = [line.split() for line in lines], {"epochs": 2, "min_count": 2}
    theirs = {"corpus_file": "text.txt", "workers": 2, **common}

    def train(**keys):
        return lambda: w2v.train("text.txt", device="cpu", subsample=1e-3, **common | keys)

    yield "skipgram", train(), lambda: models.Word2Vec(sg=1, **theirs)
    yield "cbow", train(model="cbow"), lambda: models.Word2Vec(**theirs)
    yield "fasttext", train(model="fasttext", negatives=5), lambda: models.FastText(sg=1, **theirs)
    yield "skipgram, autograd", train(backend="autograd"), lambda: models.Word2Vec(sg=1, **theirs)
    for optimizer in ("adagrad", "adam", "adamw"):
        yield f"skipgram, {optimizer}, 1 epoch", train(optimizer=optimizer, epochs=1), None
    yield (
        "phrases",
        lambda: encode_corpus(tokens, DataSettings(phrases=True)),
        lambda: list(models.Phrases(tokens)[tokens]),
    )
    yield (
        "term-document matrix",
        lambda: w2v.term_document_matrix(lines),
        lambda: CountVectorizer().fit_transform(lines),
    )
    lda = make_pipeline(CountVectorizer(min_df=2), LatentDirichletAllocation(20, n_jobs=2))
    yield "topics", lambda: w2v.train(lines, model="topics", dim=20), lambda: lda.fit(lines)
    for model in ("cooccurrence", "ppmi_svd", "lsa", "ngram_lm"):
        yield model, lambda model=model: w2v.train(lines, model=model), None


def query_cases(ours, lines):
    ours.export("v.bin")
    ours.export("v.vec")
    ours.save("v.safetensors")
    theirs, words = Vectors.load_word2vec_format("v.bin", binary=True), ours.words[:1000]
    theirs.save("v.kv")
    plain = w2v.Vectors(ours.words, ours.vectors)
    yield "save", lambda: plain.save("p.safetensors"), lambda: theirs.save("w.kv")
    yield "load", lambda: w2v.load("p.safetensors"), lambda: Vectors.load("v.kv")
    for name, binary in [("v.vec", False), ("v.bin", True)]:
        yield (
            f"export {name[1:]}",
            lambda n=name: ours.export(n),
            lambda b=binary: theirs.save_word2vec_format("w", binary=b),
        )
        yield (
            f"import {name[1:]}",
            lambda n=name: w2v.load(n),
            lambda n=name, b=binary: Vectors.load_word2vec_format(n, binary=b),
        )
    yield (
        "one neighbour query",
        lambda: ours.most_similar(words[9]),
        lambda: theirs.most_similar(words[9]),
    )
    yield (
        "one similarity",
        lambda: ours.similarity(*words[:2]),
        lambda: theirs.similarity(*words[:2]),
    )
    yield (
        "1,000 neighbour queries",
        lambda: ours.most_similar_batch(words),
        lambda: list(map(theirs.most_similar, words)),
    )
    yield (
        "document vectors",
        lambda: ours.embed(lines),
        lambda: [theirs.get_mean_vector(line.split()) for line in lines],
    )
    yield (
        "evaluate similarity",
        lambda: w2v.evaluate(ours, WORDSIM),
        lambda: theirs.evaluate_word_pairs(WORDSIM, dummy4unknown=True),
    )
    yield (
        "evaluate analogies",
        lambda: w2v.evaluate(ours, ANALOGIES),
        lambda: theirs.evaluate_word_analogies(ANALOGIES),
    )
    for method in ("pca", "tsne"):
        yield (
            f"plot {method}",
            lambda m=method: plots.save_figure(plots.plot_words(ours, method=m), Path("p.png")),
            None,
        )
    script = (
        f"import gensim; print(gensim.models.KeyedVectors.load('v.kv').most_similar({words[9]!r}))"
    )
    yield (
        "w2v neighbors",
        command("neighbors", "v.safetensors", words[9]),
        lambda: measure(sys.executable, "-c", script),
    )
    yield "w2v evaluate", command("evaluate", "v.safetensors"), None
    yield "w2v export", command("export", "v.safetensors", "v.vec", "--force"), None
    yield "w2v plot", command("plot", "v.safetensors"), None
    options = '{"sg": 1, "threads": 2}'
    yield (
        "w2v train",
        command("train", "data.path=text.txt", "trainer.epochs=5"),
        lambda: measure(*PEERS, "gensim_word2vec", "text.txt", "w", options),
    )


def classifier_cases(frame):
    texts, labels = frame["text"].tolist(), frame["label"].tolist()
    frame.to_csv("t.csv", index=False)
    frame.to_csv("t.tsv", index=False, sep="\t")
    frame.to_json("t.jsonl", orient="records", lines=True)
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    for name in ("t.csv", "t.tsv", "t.jsonl", "t.parquet", "t.xlsx"):
        yield f"read {name[1:]}", lambda n=name: read_examples(n, None, DataSettings()), None
    ours, tuned = w2v.train(texts, labels, device="cpu"), tuned_fasttext(texts, labels, 2)
    pipeline = svm(texts, labels, characters=bool(ours.featurizer.ngrams.subwords.max_n))
    ours.save("c.safetensors")
    yield (
        "softmax_regression",
        lambda: w2v.train(texts, labels, device="cpu"),
        lambda: pipeline.fit(texts, labels),
    )
    for model, peer in [("multinomial_nb", MultinomialNB()), ("bernoulli_nb", BernoulliNB())]:
        counted = make_pipeline(CountVectorizer(token_pattern=TOKEN), peer)
        yield (
            model,
            lambda m=model: w2v.train(texts, labels, model=m),
            lambda c=counted: c.fit(texts, labels),
        )
    regression = LogisticRegression(C=1 / 0.03, max_iter=150)
    yield (
        "softmax_regression, lbfgs",
        lambda: w2v.train(texts, labels, device="cpu", optimizer="lbfgs"),
        lambda: regression.fit(pipeline[0].fit_transform(texts), labels),
    )
    yield "generative_maxent", lambda: w2v.train(texts, labels, model="generative_maxent"), None
    for name, some in [("one text", texts[:1]), ("a batch", texts)]:
        yield (
            f"predict {name}, scikit-learn",
            lambda s=some: ours.predict(s),
            lambda s=some: pipeline.predict(s),
        )
        yield (
            f"predict {name}, fastText",
            lambda s=some: ours.predict(s),
            lambda s=some: tuned.predict(list(map(spaced, s))),
        )
    tuned.save_model("f.bin")
    yield "load a fastText model", lambda: w2v.load("f.bin"), lambda: fasttext.load_model("f.bin")
    yield "w2v predict", command("predict", "c.safetensors", "t.csv"), None


def language_model_case():
    """nltk takes tens of milliseconds for each word, so both score only a few sentences."""
    from nltk.lm import KneserNeyInterpolated
    from nltk.lm.preprocessing import pad_both_ends, padded_everygram_pipeline
    from nltk.util import trigrams

    from w2v_torch.data.datasets import corpus_source

    files = sorted(corpus_source("sotu").iterdir())
    lines = [
        line.lower().split()
        for file in files
        for line in file.read_text(encoding="utf-8").splitlines()
        if line
    ]

    def theirs():
        model = KneserNeyInterpolated(3)
        model.fit(*padded_everygram_pipeline(3, lines))
        return model.perplexity(
            [gram for line in lines[:2] for gram in trigrams(pad_both_ends(line, 3))]
        )

    return (
        "ngram_lm on sotu",
        lambda: w2v.train(lines, model="ngram_lm", min_count=1).perplexity(lines[:2]),
        theirs,
    )


def command(*arguments):
    return lambda: measure(*W2V, *arguments)


def best_time(function) -> float:
    """Quick calls are repeated, which also leaves out compilation."""
    seconds = timed(function)[1]
    return (
        seconds
        if seconds > 4
        else min(seconds, timed(function, int(np.clip(0.3 / seconds, 1, 200)))[1])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the names to run")
    arguments = parser.parse_args()
    with arguments.corpus.open(encoding="utf-8") as file:
        lines = list(islice(file, 10_000))
    frame = pd.read_csv(arguments.table, sep="\t", dtype=str, quoting=csv.QUOTE_NONE).sample(
        frac=1, random_state=0
    )
    small, large = w2v.train(lines[:100], epochs=1), w2v.train(arguments.corpus, epochs=1)
    groups = [
        ("tiny", embedding_cases(lines[:100])), ("tiny", query_cases(small, lines[:100])),
        ("tiny", classifier_cases(frame[:200])),
        ("tiny", [("w2v --help", command("--help"), None)]),
        ("large", embedding_cases(lines)), ("large", query_cases(large, lines)),
        ("large", classifier_cases(frame)), ("large", [language_model_case()]),
    ]  # fmt: skip
    results = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size, cases in groups:
            for name, ours, theirs in cases:
                if re.search(arguments.only, name) or name == "save":  # which "load" needs
                    results.append((name, size, best_time(ours), theirs and best_time(theirs)))
                    print(*results[-1], file=sys.stderr)
    header("Feature", "Input", "Seconds", "Peer's", "Times faster")
    for name, size, ours, theirs in sorted(results, key=lambda r: r[3] / r[2] if r[3] else np.inf):
        row(
            name,
            size,
            f"{ours:.2g}",
            *([f"{theirs:.2g}", f"{theirs / ours:.2f}"] if theirs else ["", ""]),
        )


if __name__ == "__main__":
    main()
