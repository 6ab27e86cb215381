"""The verbs of `w2v`, and their options."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn
lazy from importlib.metadata import version

from w2v_torch.cli.help import describe_keys
from w2v_torch.errors import W2VError

READING_OPTIONS = ("text_column", "label_column", "pair_column", "label_separator", "delimiter")
_MEASURES = ["cosine", "dot", "jaccard", "dice", "js"]
_SIDES = ["input", "output", "sum", "balanced"]

Add = Callable[..., Any]  # a parser's `add_argument`


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        if self.prog.endswith("train") and message.startswith("unrecognized"):
            message += "; settings are written as keys, such as trainer.epochs=3"
        raise W2VError(f"{message}; see `{self.prog} --help`")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(version("w2v-torch"))
        parser.exit()


def build_parsers() -> dict[str, Parser]:
    """The program's parser, under "", and each verb's."""
    keys = describe_keys()
    top = Parser("w2v", description="Train word embeddings and text classifiers.", epilog=keys)
    top.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    verbs, parsers = top.add_subparsers(metavar="VERB", required=True), {"": top}
    for name, (home, summary, add_options) in _VERBS.items():
        parser = parsers[name] = verbs.add_parser(name, help=summary, description=summary)
        parser.set_defaults(home=home, verb=name)
        if name != "train":
            about = "a run folder, a checkpoint, or another tool's file"
            parser.add_argument(
                "run", metavar="RUN", help="a run folder" if name in ("resume", "audit") else about
            )
        if name not in ("train", "resume"):
            parser.add_argument("--encoding", help="of the files, if they are not UTF-8")
        if name in ("resume", "evaluate", "predict", "top", "audit"):
            parser.add_argument("--module", metavar="CLASS", help="your own, as in my.Network")
        add_options(parser.add_argument)
    parsers["train"].epilog = keys
    return parsers


def _train(add: Add) -> None:
    add("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    add("-m", "--multirun", action="store_true", help="sweep over values with commas between them")
    add("-c", "--cfg", choices=["job"], help="print the settings and stop")
    add("-cd", "--config-dir", help="a folder with configs of your own")
    add("-cn", "--config-name", help="a main config in that folder")


def _resume(add: Add) -> None:
    add("--optimizer", metavar="CLASS", help="if the run has one of your own")
    add("--schedule", metavar="FUNCTION", help="if the run has one of your own")


def _neighbors(add: Add) -> None:
    add("words", nargs="+", metavar="WORD")
    _how_many(add)
    add("--measure", choices=_MEASURES, default="cosine")
    add("--sum", action="store_true", help="make one query of all the words")
    add("--minus", action="append", default=[], metavar="WORD", help="subtract a word")
    _candidates(add)
    _side(add)


def _recommend(add: Add) -> None:
    add("items", nargs="+", metavar="ITEM", help="what is in the basket")
    _how_many(add)
    _candidates(add)


def _candidates(add: Add) -> None:
    add("--among", metavar="FILE", help="answer only with its words, one a line; -: standard input")
    add("--min-count", type=int, metavar="N", help="answer only with words seen this often")


def _analogy(add: Add) -> None:
    add("words", nargs=3, metavar="WORD", help="A, B and C, as in: man king woman")
    _how_many(add)
    add("--method", choices=["add", "mul"], default="add", help="3CosAdd or 3CosMul")
    _side(add)


def _evaluate(add: Add) -> None:
    add("files", nargs="*", metavar="FILE", help="default: the run's test data, or built-in sets")
    add("--json", action="store_true")
    add("--measure", choices=_MEASURES, default="cosine")
    add("--confusion", metavar="PICTURE", help="draw a classifier's confusion matrix here")
    add("--wrong", metavar="TABLE", help="list a classifier's wrong rows in this .csv or .tsv")
    _kept_in_table(add)
    _min_probability(add)
    add("--baskets", type=str.lower, choices=["true", "false"], help="whether FILE holds those")
    add("--group-column", help="the column of orders, if each row is one item")
    _side(add)
    _reading(add)


def _predict(add: Add) -> None:
    add("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    add("-k", type=int, help="how many answers for each row")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it to each answer")
    add("--json", action="store_true", help="one JSON object a line")
    add("--explain", action="store_true", help="add the features that decided it")
    _min_probability(add)
    _reading(add)


def _audit(add: Add) -> None:
    add("file", nargs="?", metavar="FILE", help="default: the run's training data")
    add("-o", "--output", metavar="TABLE", help="a .csv or .tsv; default: a new audit.csv")
    add("-k", type=int, help="how many suspects to list; default: all")
    add("--json", action="store_true")
    _kept_in_table(add)
    _resume(add)
    _reading(add)


def _shrink(add: Add) -> None:
    add("out", metavar="OUT", help="the new checkpoint")
    add("file", nargs="?", metavar="FILE", help="labelled rows on which to measure the cost")
    add("--megabytes", type=float, required=True, metavar="MB", help="the most that OUT may take")
    add("--json", action="store_true")
    _force(add)
    _reading(add)


def _embed(add: Add) -> None:
    _rows(add)
    add("--plain", action="store_true", help="the plain mean of the words' vectors")
    add("-o", "--output", required=True, metavar="OUT", help="a .npy or .parquet file")
    _force(add)


def _search(add: Add) -> None:
    _rows(add)
    add("queries", nargs="+", metavar="QUERY")
    _how_many(add)
    add("--json", action="store_true", help="one JSON object a line")


def _rows(add: Add) -> None:
    add("file", metavar="FILE", help="a table or lines of text; - is standard input")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it to the output")
    _side(add)
    _reading(add, ("text_column", "delimiter"))


def _export(add: Add) -> None:
    add("out", metavar="OUT", help="a .vec or .bin file, or a folder for the last two formats")
    formats = ["word2vec", "word2vec-binary", "glove", "fasttext", "projector", "model2vec"]
    add("--format", choices=formats)
    _force(add)
    _side(add)


def _plot(add: Add) -> None:
    add("words", nargs="*", metavar="WORD", help="drawn with neighbours; default: common words")
    add("--method", choices=["pca", "tsne", "path"], help="default: path for a 2-D toy, else pca")
    add("--clusters", type=int, metavar="K", help="colour by k-means")
    add("-k", type=int, help="neighbours of each word (8), or common words (120)")
    add("-o", "--output", metavar="FILE", help="a .png, .svg or .pdf; default: a new plot.png")
    _side(add)


def _force(add: Add) -> None:
    add("--force", action="store_true", help="replace OUT if it exists")


def _how_many(add: Add) -> None:
    add("-k", type=int, default=10, help="how many")


def _min_probability(add: Add) -> None:
    add("--min-probability", type=float, metavar="P", help="give no answer that is less likely")


def _kept_in_table(add: Add) -> None:
    add("--keep", action="append", metavar="COLUMN", help="copy it to the table; default: any id")


def _side(add: Add) -> None:
    add("--vectors", choices=_SIDES, help="which of a trained model's vectors")


def _reading(add: Add, options: tuple[str, ...] = READING_OPTIONS) -> None:
    for name in options:
        add(f"--{name.replace('_', '-')}", help="if the file differs from the training data")
    add("--header", type=str.lower, choices=["true", "false"], help="whether the file has one")


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name, None) for name in (*READING_OPTIONS, "encoding")}
    return given | {"header": arguments.header and arguments.header == "true"}


def basket_options(arguments: argparse.Namespace) -> dict[str, Any]:
    baskets = arguments.baskets and arguments.baskets == "true"
    return {"baskets": baskets, "group_column": arguments.group_column}


# Each verb is the function of its name in a module of `cli`.
_VERBS: dict[str, tuple[str, str, Callable[[Add], None]]] = {
    "train": ("train", "train a model; with no keys, skip-gram on the demo corpus", _train),
    "resume": ("train", "finish a run that was stopped", _resume),
    "neighbors": ("query", "the words nearest to each word", _neighbors),
    "recommend": ("query", "the items likeliest to join a basket", _recommend),
    "analogy": ("query", "A is to B as C is to what?", _analogy),
    "evaluate": ("evaluate", "score a model on test files", _evaluate),
    "predict": ("predict", "a label, or a next word, for each row", _predict),
    "audit": ("audit", "cross-validate a classifier, and list rows that look mislabelled", _audit),
    "shrink": ("shrink", "make a classifier of a given size, and say what that costs", _shrink),
    "embed": ("rows", "write a vector for each row", _embed),
    "search": ("rows", "the rows that are closest to each query", _search),
    "top": ("query", "each label's strongest features, or each topic's words", _how_many),
    "export": ("query", "write vectors in another tool's format", _export),
    "plot": ("query", "draw word vectors in two dimensions", _plot),
}
