"""The verbs that ask one thing of a model: `neighbors`, `analogy`, `top`, `export` and `plot`."""

from argparse import Namespace
from itertools import count
from pathlib import Path

from w2v_torch.errors import UnknownWordError, W2VError, printable
from w2v_torch.inference.loading import load, model_file
from w2v_torch.inference.vectors import Ranking, Vectors
from w2v_torch.storage import model2vec


def load_vectors(arguments: Namespace) -> Vectors:
    model = load(arguments.run, arguments.encoding or "utf-8")
    if not isinstance(model, Vectors):
        raise W2VError(f"{arguments.run} holds a {type(model).__name__}, not word vectors")
    return model.using(arguments.vectors) if arguments.vectors else model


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
    options = {"k": arguments.k, "measure": arguments.measure}
    for words in queries:
        try:
            ranking = vectors.most_similar(words, arguments.minus, **options)
            _print(words[0] if len(queries) > 1 else None, ranking)
        except UnknownWordError as error:
            unknown.append(str(error))
    if unknown:
        raise W2VError("; ".join(dict.fromkeys(unknown)))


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
    for path in filter(Path.exists, written):
        if path.samefile(model_file(arguments.run)):
            raise W2VError(f"{path} is the model itself; name another file")
        if not arguments.force:
            raise W2VError(f"{path} exists; add --force to replace it")
    load_vectors(arguments).export(out, arguments.format)
    print(f"wrote {out}")


def plot(arguments: Namespace) -> None:
    vectors = load_vectors(arguments)
    from w2v_torch.evaluation import plots

    names = (Path("plot.png" if number == 1 else f"plot_{number}.png") for number in count(1))
    path = Path(arguments.output or next(name for name in names if not name.exists()))
    plots.check_format(path)
    options = (arguments.method, arguments.clusters, arguments.k)
    plots.save_figure(plots.plot_words(vectors, arguments.words, *options), path)
    print(f"wrote {path}")
