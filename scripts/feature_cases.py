"""The cases of `bench_features.py`. Each is a name, our call, and its peer's call or None."""

import math
import os
import sys
from copy import copy
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd
from gensim import models
from gensim.models import KeyedVectors
from harness import PEERS, W2V, measure
from matplotlib.figure import Figure
from nltk.lm import KneserNeyInterpolated
from nltk.lm.preprocessing import pad_both_ends, padded_everygram_pipeline
from nltk.util import trigrams
from peers import TOKEN, spaced, svm, tuned_fasttext
from sklearn.decomposition import PCA, LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline

import w2v_torch as w2v
from w2v_torch.config import DataSettings
from w2v_torch.evaluation import plots
from w2v_torch.evaluation.word_vectors import ANALOGIES, WORDSIM
from w2v_torch.reading.examples import read_examples
from w2v_torch.text.corpus import encode_corpus

KEYED = "from gensim.models import KeyedVectors; v = KeyedVectors.load('v.kv'); "


def command(line):
    return partial(measure, *W2V, *line.split())


def program(code):
    return partial(measure, sys.executable, "-c", code)


def peer(*arguments):
    return partial(measure, *PEERS, *arguments)


def each(function, items):
    return lambda: [function(item) for item in items]


def start_up():
    yield "w2v --help", command("--help"), program("import gensim")
    mistyped = "from w2v_torch.cli.main import main; assert main(['train', 'model.dimm=3'])"
    yield "w2v train, a mistyped key", program(mistyped), None


def trained_embeddings(lines):
    Path("text.txt").write_text("".join(lines), encoding="utf-8")
    ours = partial(w2v.train, "text.txt", device="cpu", subsample=1e-3, epochs=2, min_count=2)
    theirs = {"corpus_file": "text.txt", "workers": 2, "epochs": 2, "min_count": 2}
    skipgram = partial(models.Word2Vec, sg=1, **theirs)
    yield "skipgram", ours, skipgram
    yield "skipgram, autograd", partial(ours, backend="autograd"), skipgram
    yield "cbow", partial(ours, model="cbow"), partial(models.Word2Vec, **theirs)
    subwords = partial(models.FastText, sg=1, **theirs)
    yield "fasttext", partial(ours, model="fasttext", negatives=5), subwords
    yield "positional", partial(ours, model="positional", subsample=None), subwords
    for optimizer in ("adagrad", "adam", "adamw"):
        yield f"skipgram, {optimizer}", partial(ours, optimizer=optimizer), None
    few = "min_count=2" if len(lines) < 1_000 else "min_count=50"
    softmax = f"train data.path=text.txt model=skipgram_softmax data.{few} trainer.epochs=1"
    yield "w2v train model=skipgram_softmax", command(softmax), None
    for model, job, options in [
        ("skipgram", "gensim_word2vec", '{"sg": 1, "threads": 2}'),
        ("cbow", "gensim_word2vec", '{"threads": 2}'),
        ("fasttext", "fasttext_subwords", '{"threads": 2}'),
    ]:
        line = f"train model={model} data.path=text.txt data.min_count=5 trainer.epochs=5"
        yield f"w2v train model={model}", command(line), peer(job, "text.txt", "w", options)


def counted_models(lines):
    tokens, train = [line.split() for line in lines], partial(w2v.train, lines, min_count=2)
    phrases = partial(encode_corpus, tokens, DataSettings(phrases=True))
    yield "phrases", phrases, lambda: list(models.Phrases(tokens)[tokens])
    matrix = partial(CountVectorizer().fit_transform, lines)
    yield "term-document matrix", partial(w2v.term_document_matrix, lines), matrix
    lda = make_pipeline(CountVectorizer(min_df=2), LatentDirichletAllocation(20, n_jobs=2))
    yield "topics", partial(train, model="topics", dim=20), partial(lda.fit, lines)
    lsa = make_pipeline(TfidfVectorizer(min_df=2), TruncatedSVD(100))
    yield "lsa", partial(train, model="lsa"), partial(lsa.fit, lines)
    for model in ("cooccurrence", "ppmi_svd"):
        yield model, partial(train, model=model), None

    def nltk_model():  # which takes tens of milliseconds for each word that it scores
        model = KneserNeyInterpolated(3)
        model.fit(*padded_everygram_pipeline(3, tokens))
        return model.perplexity(list(trigrams(pad_both_ends(tokens[0], 3))))

    yield "ngram_lm", lambda: w2v.train(tokens, model="ngram_lm").perplexity(tokens[:1]), nltk_model


def vector_files(ours):
    ours.export("v.bin")
    ours.export("v.vec")
    ours.save("v.safetensors")
    theirs = KeyedVectors.load_word2vec_format("v.bin", binary=True)
    theirs.save("v.kv")

    def flushed():  # as ours is, so that a power cut cannot leave half a model
        with open("w.kv", "wb") as file:
            theirs.save(file)
            file.flush()
            os.fsync(file.fileno())

    save = partial(ours.save, "w.safetensors")
    yield "save", save, partial(theirs.save, "w.kv")
    yield "save, the peer's flushed to disk too", save, flushed
    yield "load", partial(w2v.load, "v.safetensors"), partial(KeyedVectors.load, "v.kv")
    for name, binary in [("v.vec", False), ("v.bin", True)]:
        write = partial(theirs.save_word2vec_format, "w", binary=binary)
        yield f"export {name[1:]}", partial(ours.export, name), write
        read = partial(KeyedVectors.load_word2vec_format, name, binary=binary)
        yield f"import {name[1:]}", partial(w2v.load, name), read
    export = program(KEYED + "v.save_word2vec_format('w')")
    yield "w2v export", command("export v.safetensors v.vec --force"), export


def queries(ours, lines):
    """After `vector_files`, which writes what it reads."""
    theirs, words = KeyedVectors.load("v.kv"), ours.words[:1000]
    single = each(ours.most_similar, words[:100]), each(theirs.most_similar, words[:100])
    yield "100 single neighbour queries", *single
    batch = partial(ours.most_similar_batch, words)
    yield "1,000 batched neighbour queries", batch, each(theirs.most_similar, words)
    yield "one similarity", *(partial(v.similarity, *words[:2]) for v in (ours, theirs))
    a, b, c = words[10:13]
    yield "one analogy", partial(ours.analogy, a, b, c), partial(theirs.most_similar, [b, c], [a])
    means = each(lambda line: theirs.get_mean_vector(line.split()), lines)
    yield "document vectors", partial(ours.embed, lines), means
    yield "search", partial(ours.search, lines, lines[0]), lambda: np.array(means()) @ theirs[a]
    Path("text.txt").write_text("".join(lines), encoding="utf-8")
    embed = "import numpy; rows = [v.get_mean_vector(line.split()) for line in open('text.txt')]; "
    saved, searched = "numpy.save('e.npy', rows)", f"print((rows @ v[{a!r}]).argsort()[-10:])"
    for line, code in [("embed {} -o e.npy --force", saved), (f"search {{}} {a}", searched)]:
        ran = command(line.format("v.safetensors text.txt"))
        yield f"w2v {line.split()[0]}", ran, program(KEYED + embed + code)
    pairs = partial(theirs.evaluate_word_pairs, WORDSIM, dummy4unknown=True)
    yield "evaluate similarity", partial(w2v.evaluate, ours, WORDSIM), pairs
    analogies = partial(theirs.evaluate_word_analogies, ANALOGIES)
    yield "evaluate analogies", partial(w2v.evaluate, ours, ANALOGIES), analogies
    for verb, arguments, code in [
        ("neighbors", a, f"print(v.most_similar({a!r}))"),
        ("analogy", f"{a} {b} {c}", f"print(v.most_similar({[b, c]}, {[a]}))"),
        ("evaluate", "", f"v.evaluate_word_analogies({str(ANALOGIES)!r})"),
    ]:
        yield f"w2v {verb}", command(f"{verb} v.safetensors {arguments}"), program(KEYED + code)


def baskets(lines):
    """Each line's first ten words are a basket."""
    rows = [line.split()[:10] for line in lines]
    ours, theirs = w2v.train(rows, min_count=1), models.Word2Vec(rows, sg=1, min_count=1)
    peers = each(theirs.predict_output_word, rows[:100])
    yield (
        "100 recommendations, of new items",
        lambda: each(copy(ours).recommend, rows[:100])(),
        peers,
    )
    yield "100 recommendations, of items asked before", each(ours.recommend, rows[:100]), peers


def pictures(vectors):
    words = vectors.content_words(120)

    def ours(method):
        plots.save_figure(plots.plot_words(vectors, method=method), Path("p.png"))

    def theirs(reducer):  # whose labels may overlap
        figure, points = Figure((13.7, 9.9), dpi=120), reducer.fit_transform(vectors[words])
        axes = figure.add_subplot()
        axes.scatter(*points.T)
        for word, point in zip(words, points, strict=True):
            axes.annotate(word, point, parse_math=False)
        figure.savefig("p.png")

    for method, reducer in [("pca", PCA(2)), ("tsne", TSNE())]:
        yield f"plot {method}", partial(ours, method), partial(theirs, reducer)
    yield "w2v plot", command("plot v.safetensors"), None


def tables(frame):
    """The peer is pandas."""
    frame.to_csv("t.csv", index=False)
    frame.to_csv("t.tsv", index=False, sep="\t")
    frame.to_json("t.jsonl", orient="records", lines=True)
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    for name, read in {
        "t.csv": pd.read_csv,
        "t.tsv": pd.read_table,
        "t.jsonl": partial(pd.read_json, lines=True),
        "t.parquet": pd.read_parquet,
        "t.xlsx": pd.read_excel,
    }.items():
        ours = partial(read_examples, name, None, DataSettings())
        yield f"read {name[1:]}", ours, lambda read=read, name=name: read(name).values.tolist()


def large_table(frame, megabytes=100):
    """pandas' own parser, and then its fastest."""
    names, rows = frame.to_csv(index=False).encode().split(b"\n", 1)
    Path("large.csv").write_bytes(names + b"\n" + rows * math.ceil(megabytes * 1e6 / len(rows)))
    ours = partial(read_examples, "large.csv", None, DataSettings())

    def theirs(engine):
        return [cells.tolist() for _, cells in pd.read_csv("large.csv", engine=engine).items()]

    for engine in ("c", "pyarrow"):
        yield f"read a {megabytes} MB .csv, pandas with {engine}", ours, partial(theirs, engine)


def classifiers(frame):
    """After `tables`."""
    texts, labels = frame["text"].tolist(), frame["label"].tolist()
    train, pipeline = partial(w2v.train, texts, labels), svm(texts, labels, characters=True)
    yield "softmax_regression", partial(train, device="cpu"), partial(pipeline.fit, texts, labels)
    for optimizer in ("adagrad", "adam", "adamw"):
        yield f"softmax_regression, {optimizer}", partial(train, optimizer=optimizer), None
    penalty = train(epochs=1).settings["optimizer"]["weight_decay"] * len(texts)
    regression = make_pipeline(pipeline[0], LogisticRegression(alpha=penalty, max_iter=150))
    lbfgs = partial(train, device="cpu", optimizer="lbfgs")
    yield "softmax_regression, lbfgs", lbfgs, partial(regression.fit, texts, labels)
    for model, bayes in [("multinomial_nb", MultinomialNB()), ("bernoulli_nb", BernoulliNB())]:
        counted = make_pipeline(CountVectorizer(token_pattern=TOKEN), bayes)
        yield model, partial(train, model=model), partial(counted.fit, texts, labels)
    folds = partial(cross_val_predict, pipeline, texts, labels, n_jobs=2)
    yield "audit", partial(w2v.audit, texts, labels), folds
    yield "generative_maxent", partial(train, model="generative_maxent"), None
    ours = command("train model=softmax_regression data.path=t.csv trainer.device=cpu")
    yield "w2v train model=softmax_regression", ours, peer("sklearn_svm", "t.csv", "w", "{}")


def predictions(frame):
    """After `tables`. Tuned fastText has no character n-grams, so it also runs with ours."""
    texts, labels = frame["text"].tolist(), frame["label"].tolist()
    ours, pipeline = w2v.train(texts, labels, device="cpu"), svm(texts, labels, characters=True)
    tuned = tuned_fasttext(texts, labels, 2)
    alike = tuned_fasttext(texts, labels, 2, minn=2, maxn=5)
    for name, predict in {
        "scikit-learn": pipeline.predict,
        "fastText": lambda some: tuned.predict(list(map(spaced, some))),
        "fastText with our n-grams": lambda some: alike.predict(list(map(spaced, some))),
    }.items():
        singly = each(ours.predict, texts[:100]), each(predict, [[t] for t in texts[:100]])
        yield f"100 single predictions, {name}", *singly
        yield f"predict a batch, {name}", partial(ours.predict, texts), partial(predict, texts)
    yield "explain", partial(ours.explain, texts[0]), None
    yield "shrink", partial(ours.shrink, megabytes=0.1), None
    ours.save("c.safetensors")
    yield "w2v shrink", command("shrink c.safetensors s t.csv --megabytes 0.1 --force"), None
    tuned.save_model("f.bin")
    yield "load a fastText model", *(partial(f, "f.bin") for f in (w2v.load, fasttext.load_model))
    code = "import fasttext; print(fasttext.load_model('f.bin').predict([*map(str.strip, {})]))"
    theirs = program(code.format("open('t.csv')"))
    yield "w2v predict", command("predict c.safetensors t.csv"), theirs
