"""`model=distilled` beside its teacher, model2vec and WordLlama: scores, then embedding speed.

FOLDER holds classify/banking77/{train,test}.tsv.gz and, in sentences/, stsb_test.tsv.gz,
cranfield_documents.tsv.gz and cranfield_queries.tsv.gz. Run nothing else meanwhile.
The peers need: pip install "model2vec[distill]" wordllama. One that is missing is left out.
"""

import argparse
import importlib.util
import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import W2V, header, measure, row, timed
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ndcg_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

import w2v_torch as w2v

TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
DRAWS = 5  # of ten labelled rows a label
TEACHER_CHARACTERS = 50_000  # on which its speed is measured


def read(path):
    return pd.read_csv(path, sep="\t", quoting=3, dtype=str, keep_default_na=False)


def ten_a_label(folder):
    train = read(folder / "classify/banking77/train.tsv.gz")
    return [train.groupby("label").sample(10, random_state=seed) for seed in range(DRAWS)]


def our_classifier(folder, embeddings):
    test = read(folder / "classify/banking77/test.tsv.gz")
    train = partial(w2v.train, label_column="label", embeddings=embeddings)
    scores = [w2v.evaluate(train(rows), test)["accuracy"] for rows in ten_a_label(folder)]
    return f"{100 * np.mean(scores):.1f}"


def logistic_regression(folder, embed):
    test = read(folder / "classify/banking77/test.tsv.gz")
    vectors, scores = normalize(embed(list(test.text))), []
    for rows in ten_a_label(folder):
        model = LogisticRegression(alpha=0.01, max_iter=500)
        model.fit(normalize(embed(list(rows.text))), rows.label)
        scores.append(model.score(vectors, test.label))
    return f"{100 * np.mean(scores):.1f}"


def cranfield(folder, embed):
    documents = read(folder / "sentences/cranfield_documents.tsv.gz")
    queries = read(folder / "sentences/cranfield_queries.tsv.gz")
    relevant = [documents.id.isin(ids.split()) for ids in queries.relevant]
    scores = cosine_similarity(embed(list(queries.text)), embed(list(documents.text)))
    return f"{ndcg_score(np.array(relevant, int), scores, k=10):.3f}"


def stsb(folder, embed):
    pairs = read(folder / "sentences/stsb_test.tsv.gz")
    cosines = normalize(embed(list(pairs.text))) * normalize(embed(list(pairs.text_b)))
    return f"{100 * spearmanr(cosines.sum(axis=1), pairs.score.astype(float))[0]:.1f}"


def peers(arguments):
    """Each one's function from texts to vectors. None cuts a text off."""
    found = {}
    if importlib.util.find_spec("model2vec"):
        from model2vec import StaticModel

        if arguments.model2vec:
            model = StaticModel.from_pretrained(arguments.model2vec)
        else:
            from model2vec.distill import distill

            model = distill(TEACHER)
        found["model2vec"] = partial(model.encode, max_length=None)
    if importlib.util.find_spec("wordllama"):
        import wordllama

        logging.getLogger().setLevel(logging.WARNING)  # importing it turns every log on
        home = Path(wordllama.__file__).parent  # its wheel holds the model
        found["WordLlama"] = wordllama.WordLlama.load(cache_dir=home, disable_download=True).embed
    if not arguments.no_teacher:
        teacher = w2v.Encoder(TEACHER)
        teacher.use_fastest_precision()
        found["teacher"] = teacher.embed
    return found


def distil(source, out):
    """Return the seconds. A run that is already there is used as it is."""
    if out.exists():
        return ""
    command = [*W2V, "train", "model=distilled", f"data.path={source}", f"out={out}"]
    return f"{measure(*command).seconds:.0f}"


def quality(arguments, runs, others):
    folder = arguments.folder
    jobs = {
        "banking77": (folder / "classify/banking77/train.tsv.gz", logistic_regression),
        "cranfield": (folder / "sentences/cranfield_documents.tsv.gz", cranfield),
        "enwiki": (arguments.enwiki, stsb),
    }
    header("Trained on", "Measured", "Seconds", "Ours", *others)
    for name, (source, score) in jobs.items():
        if source:
            seconds = distil(source, runs / name)
            embedders = [w2v.load(runs / name).embed, *others.values()]
            row(name, score.__name__, seconds, *(score(folder, embed) for embed in embedders))
    with_table, without = (our_classifier(folder, table) for table in (runs / "banking77", None))
    print(f"\nOur classifier on banking77: {with_table} with the table, and {without} without.")
    tfidf = TfidfVectorizer().fit(read(jobs["cranfield"][0]).text)
    print(f"TF-IDF on Cranfield: {cranfield(folder, tfidf.transform)}")


def speed(folder, runs, others):
    """A first pass meets every word anew. In later ones, the tokens of each are remembered."""
    sets = {
        "short": list(read(folder / "classify/banking77/train.tsv.gz").text),
        "long": list(read(folder / "sentences/cranfield_documents.tsv.gz").text),
    }
    header("Texts", "Model", "Texts a second, first pass", "Later passes")
    for kind, texts in sets.items():
        for name, embed in ({"ours": w2v.load(runs / "banking77").embed} | others).items():
            embed(["ready"])
            step = sum(map(len, texts)) // TEACHER_CHARACTERS if name == "teacher" else 1
            some = texts[::step]
            times = [timed(partial(embed, some), repeats)[1] for repeats in (1, 3)]
            row(kind, name, *(f"{len(some) / seconds:,.0f}" for seconds in times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--enwiki", type=Path, help="the corpus; without it, STS-B is left out")
    parser.add_argument("--runs", type=Path, help="keep the runs here, and use any that are there")
    parser.add_argument("--model2vec", help="a folder that it has distilled from the same teacher")
    parser.add_argument("--no-teacher", action="store_true", help="leave out the slowest column")
    parser.add_argument("--only", choices=["quality", "speed"])
    arguments = parser.parse_args()
    others = peers(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        runs = arguments.runs or Path(scratch)
        if arguments.only != "speed":
            quality(arguments, runs, others)
        if arguments.only != "quality":
            distil(arguments.folder / "classify/banking77/train.tsv.gz", runs / "banking77")
            speed(arguments.folder, runs, others)
