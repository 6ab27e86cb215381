"""The verbs that ask one thing of a model: `neighbors`, `recommend`, `analogy` and the like."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from w2v_torch.cli.outputs import check_output, new_path
from w2v_torch.errors import UnknownWordError, W2VError, printable
from w2v_torch.inference.loading import load, model_file
from w2v_torch.inference.neighbors import Ranking
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading import files
from w2v_torch.storage import model2vec
lazy from w2v_torch.evaluation import plots

log = logging.getLogger(__name__)


def load_vectors(arguments: Namespace) -> Vectors:
    model = load(arguments.run, arguments.encoding or "utf-8")
    if not isinstance(model, Vectors):
        raise W2VError(f"{arguments.run} holds a {type(model).__name__}, not word vectors")
    side = getattr(arguments, "vectors", None)
    return model.using(side) if side else model


def _candidates(arguments: Namespace) -> dict[str, Any]:
    among = None
    if arguments.among is not None:
        paths, encoding = files.find_files(arguments.among), arguments.encoding or "utf-8"
        texts = ["".join(files.read_text(path, encoding)) for path in paths]
        among = [line.strip() for text in texts for line in text.split("\n") if line.strip()]
    return {"among": among, "min_count": arguments.min_count}


def _print(title: str | None, ranking: Ranking) -> None:
    if title is not None:
        print(f"{printable(title)}:")
    indent = "" if title is None else "  "
    width = max((len(printable(name)) for name, _ in ranking), default=0)
    for name, score in ranking:
        print(f"{indent}{printable(name):<{min(width, 40)}}  {score:.3f}")


def neighbors(arguments: Namespace) -> None:
    """An unknown word is reported once the others have been answered."""
    vectors, unknown = load_vectors(arguments), []
    queries = [arguments.words] if arguments.sum else [[word] for word in arguments.words]
    options = {"k": arguments.k, "measure": arguments.measure} | _candidates(arguments)
    for words in queries:
        try:
            ranking = vectors.most_similar(words, arguments.minus, **options)
            _print(words[0] if len(queries) > 1 else None, ranking)
        except UnknownWordError as error:
            unknown.append(str(error))
    if unknown:
        raise W2VError("; ".join(dict.fromkeys(unknown)))


def recommend(arguments: Namespace) -> None:
    vectors = load_vectors(arguments)
    ranking = vectors.recommend(arguments.items, arguments.k, **_candidates(arguments))
    if unknown := [item for item in arguments.items if item not in vectors]:
        rest = ", so these are the most popular" if unknown == arguments.items else ""
        log.warning(f"passed over unknown items{rest}: {', '.join(map(printable, unknown))}")
    _print(None, ranking)


def analogy(arguments: Namespace) -> None:
    vectors = load_vectors(arguments)
    _print(None, vectors.analogy(*arguments.words, k=arguments.k, method=arguments.method))


def top(arguments: Namespace) -> None:
    model = load(arguments.run, arguments.encoding or "utf-8", arguments.module)
    lists = model.top(arguments.k)
    for title, ranking in lists.items():
        _print(str(title), ranking)
    if not any(lists.values()):
        raise W2VError("no feature has a name: an n-gram of a single row is stored as its hash")


def export(arguments: Namespace) -> None:
    out = Path(arguments.out).expanduser()
    written = [out / "words.tsv", out / "vectors.tsv"] if arguments.format == "projector" else [out]
    if arguments.format == "model2vec":
        written = [out / name for name in model2vec.FILES]
    for path in written:
        check_output(path, [model_file(arguments.run)], arguments.force)
    load_vectors(arguments).export(out, arguments.format)
    print(f"wrote {out}")


def plot(arguments: Namespace) -> None:
    vectors = load_vectors(arguments)
    path = Path(arguments.output or new_path("plot", ".png"))
    plots.check_format(path)
    options = (arguments.method, arguments.clusters, arguments.k)
    plots.save_figure(plots.plot_words(vectors, arguments.words, *options), path)
    print(f"wrote {path}")
