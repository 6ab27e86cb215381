"""A peer's fastest way from a raw file to a saved model: peers.py JOB CORPUS OUT JSON."""

import json
import pickle
import re
import sys
import tempfile

TOKEN = r"\w+|[^\w\s]"


def gensim_word2vec(corpus, out, threads, **options):
    from gensim.models import Word2Vec

    model = Word2Vec(corpus_file=corpus, workers=threads, **options)
    model.wv.save_word2vec_format(out, binary=True)


def fasttext_subwords(corpus, out, threads):
    import fasttext

    fasttext.train_unsupervised(corpus, thread=threads, verbose=0).save_model(out)


def gensim_lsi(corpus, out, threads):
    from gensim import corpora, models

    with open(corpus, encoding="utf-8") as file:
        documents = [line.split() for line in file]
    words = corpora.Dictionary(documents)
    words.filter_tokens(good_ids=[word for word, count in words.cfs.items() if count >= 5])
    counts = [words.doc2bow(document) for document in documents]
    lsi = models.LsiModel(models.TfidfModel(counts)[counts], num_topics=100, id2word=words)
    order = sorted(words.cfs, key=words.cfs.get, reverse=True)
    vectors = models.KeyedVectors(lsi.num_topics)
    vectors.add_vectors(
        [words[at] for at in order], (lsi.projection.u * lsi.projection.s**0.5)[order]
    )
    vectors.save_word2vec_format(out, binary=True)


def spaced(text: str) -> str:
    return " ".join(re.findall(TOKEN, text.lower()))


def tuned_fasttext(texts, labels, threads: int, **options):
    """Each row has a label, or a list of them."""
    import fasttext
    import numpy as np

    options = {"lr": 1.0, "epoch": 25, "wordNgrams": 2} | options
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for at in np.random.default_rng(0).permutation(len(texts)):
            names = labels[at] if isinstance(labels[at], list) else [labels[at]]
            print(*(f"__label__{name}" for name in names), spaced(texts[at]), file=file)
        file.flush()
        return fasttext.train_supervised(file.name, thread=threads, verbose=0, **options)


def tfidf(characters: bool):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    parts = [TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), sublinear_tf=True)]
    if characters:
        parts.append(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True))
    return make_union(*parts)


def svm(texts, labels, characters: bool):
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    return make_pipeline(tfidf(characters), LinearSVC()).fit(texts, labels)


def sklearn_svm(table, out):
    import pandas as pd

    frame = pd.read_csv(table, dtype=str)
    with open(out, "wb") as file:
        pickle.dump(svm(frame["text"], frame["label"], characters=True), file)


if __name__ == "__main__":
    job, corpus, out, options = sys.argv[1:]
    globals()[job](corpus, out, **json.loads(options))
