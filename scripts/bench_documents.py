"""Document vectors and basket recommendations, beside their usual peers.

    python scripts/bench_documents.py --sentences FOLDER --vectors RUN --orders FILE

FOLDER holds stsb_test, cranfield_documents and cranfield_queries as .tsv.gz, and RUN is a model
trained on general text. FILE is tab-separated, with the columns `order` and `item`.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import pandas as pd
from harness import header, row
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import ndcg_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

import w2v_torch as w2v

BASKET_MODELS = {"skipgram": {"model": "skipgram"}}


def read(path):
    return pd.read_csv(path, sep="\t", dtype=str, quoting=csv.QUOTE_NONE, keep_default_na=False)


def embedders(vectors, texts):
    yield "TF-IDF", TfidfVectorizer().fit(texts).transform
    yield "plain mean", lambda some: vectors.embed(some, plain=True)
    yield "weighted and whitened", vectors.embed


def sentence_pairs(folder, run):
    pairs = read(folder / "stsb_test.tsv.gz")
    header("Vectors", "STS-B test")
    for name, embed in embedders(w2v.load(run), [*pairs.text, *pairs.text_b]):
        cosines = cosine_similarity(embed(pairs.text), embed(pairs.text_b)).diagonal()
        row(name, f"{100 * spearmanr(cosines, pairs.score.astype(float))[0]:.1f}")


def retrieval(folder, models, seeds):
    documents = read(folder / "cranfield_documents.tsv.gz")
    queries = read(folder / "cranfield_queries.tsv.gz")
    relevant = np.array([documents.id.isin(ids.split()) for ids in queries.relevant])
    header("model=", "Vectors", "Cranfield, mean of the seeds", "Each seed")
    for model in models:
        found = {}
        for seed in range(seeds):
            vectors = w2v.train(documents.text, model=model, seed=seed, threads=1)
            for name, embed in embedders(vectors, documents.text):
                cosines = cosine_similarity(embed(queries.text), embed(documents.text))
                found.setdefault(name, []).append(ndcg_score(relevant, cosines, k=10))
        for name, scores in found.items():
            row(model, name, f"{np.mean(scores):.3f}", " ".join(f"{s:.3f}" for s in scores))


def counting_peers(training):
    """Each is a function from a basket to its ten best items."""
    counter = CountVectorizer(analyzer=list, dtype=np.float32)
    bought = counter.fit_transform(training)
    items, columns = counter.get_feature_names_out(), counter.vocabulary_

    def top(scores_of):
        def recommend(basket):
            known = [columns[item] for item in basket if item in columns]
            scores = scores_of(known).copy()
            scores[known] = -np.inf
            return items[np.argpartition(-scores, 10)[:10]]

        return recommend

    popularity, unit = np.asarray(bought.sum(axis=0)).ravel(), normalize(bought, axis=0)
    cosines = (unit.T @ unit).toarray()
    yield "popularity", top(lambda known: popularity)
    yield "item kNN", top(lambda known: cosines[known].sum(axis=0))


def our_recommenders(training):
    for name, keys in BASKET_MODELS.items():
        vectors = w2v.train(training, tokenizer="items", **keys)

        def neighbours(basket, vectors=vectors):
            known = [item for item in basket if item in vectors]
            return dict(vectors.most_similar(known)) if known else ()

        yield f"cosine neighbours, {name}", neighbours
        yield f"recommend, {name}", lambda basket, vectors=vectors: dict(vectors.recommend(basket))


def baskets(path, shuffle):
    """A random fifth of the orders is the test, and one random item of each is hidden."""
    orders = read(path).drop_duplicates().groupby("order", sort=False)["item"].apply(list)
    orders, rng = [order for order in orders if len(order) > 1], np.random.default_rng(0)
    mixed = [orders[at] for at in rng.permutation(len(orders))]
    test, training = mixed[: len(mixed) // 5], mixed[len(mixed) // 5 :]
    hidden = [basket.pop(rng.integers(len(basket))) for basket in test]
    if shuffle:
        training = [rng.permutation(basket).tolist() for basket in training]
    header("Recommender", "Hit rate at 10")
    for name, recommend in [*counting_peers(training), *our_recommenders(training)]:
        hits = [item in recommend(basket) for item, basket in zip(hidden, test, strict=True)]
        row(name, f"{np.mean(hits):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=Path)
    parser.add_argument("--vectors", help="for STS-B")
    parser.add_argument("--models", nargs="+", default=["skipgram"], help="for Cranfield")
    parser.add_argument("--seeds", type=int, default=3, help="for Cranfield")
    parser.add_argument("--orders", type=Path)
    parser.add_argument("--shuffle", action="store_true", help="the items within each order")
    arguments = parser.parse_args()
    if arguments.vectors and not arguments.sentences:
        parser.error("--vectors needs --sentences")
    if arguments.vectors:
        sentence_pairs(arguments.sentences, arguments.vectors)
    if arguments.sentences:
        retrieval(arguments.sentences, arguments.models, arguments.seeds)
    if arguments.orders:
        baskets(arguments.orders, arguments.shuffle)


if __name__ == "__main__":
    main()
