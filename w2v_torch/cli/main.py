"""The `w2v` command: its verbs and options, and the one line that any user error becomes."""

import argparse
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from w2v_torch.cli.help import describe_keys
from w2v_torch.errors import Interrupted, W2VError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise W2VError(f"{message}; see `{self.prog} --help`")


def build_parsers() -> dict[str, _Parser]:
    """The program's parser, under "", and each verb's."""
    layout: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    top = _Parser(
        "w2v",
        description="Train word embeddings and text classifiers.",
        epilog=describe_keys(),
        **layout,
    )
    verbs, parsers = top.add_subparsers(metavar="VERB", required=True), {"": top}

    def verb(name: str, module: str, help: str, **extra: Any) -> Any:
        parser = parsers[name] = verbs.add_parser(
            name, help=help, description=help, **extra, **layout
        )
        parser.set_defaults(module=module, verb=name)
        if name != "train":
            parser.add_argument(
                "run", metavar="RUN", help="a run folder, a checkpoint, or another tool's file"
            )
        return parser.add_argument

    def table_options(add: Any) -> None:
        for name in ("text-column", "label-column", "pair-column", "label-separator", "encoding"):
            add(f"--{name}", help="if the file differs from the training data")

    measure: dict[str, Any] = {
        "choices": ["cosine", "dot", "jaccard", "dice", "js"],
        "default": "cosine",
    }
    side: dict[str, Any] = {
        "choices": ["input", "output", "sum"],
        "help": "which of a trained model's vectors",
    }

    add = verb(
        "train",
        "train",
        "train a model; with no keys, skip-gram on the demo corpus",
        epilog=top.epilog,
    )
    add("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    add("-m", "--multirun", action="store_true", help="sweep over values with commas between them")
    add("-c", "--cfg", choices=["job"], help="print the settings and stop")
    add("-cd", "--config-dir", help="a folder with configs of your own")
    add("-cn", "--config-name", help="a main config in that folder")

    verb("resume", "train", "finish a run that was stopped")

    add = verb("neighbors", "query", "the words nearest to each word")
    add("words", nargs="+", metavar="WORD")
    add("-k", type=int, default=10, help="how many")
    add("--measure", **measure)
    add("--sum", action="store_true", help="make one query of all the words")
    add("--minus", action="append", default=[], metavar="WORD", help="subtract a word")
    add("--vectors", **side)

    add = verb("analogy", "query", "A is to B as C is to what?")
    add("words", nargs=3, metavar="WORD", help="A, B and C, as in: man king woman")
    add("-k", type=int, default=10, help="how many")
    add("--method", choices=["add", "mul"], default="add", help="3CosAdd or 3CosMul")
    add("--vectors", **side)

    add = verb("evaluate", "evaluate", "score a model on test files")
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="default: the run's test data, or the built-in sets",
    )
    add("--json", action="store_true")
    add("--measure", **measure)
    add("--vectors", **side)
    add("--confusion", metavar="PICTURE", help="draw a classifier's confusion matrix here")
    table_options(add)

    add = verb("predict", "predict", "a label, or a next word, for each row")
    add("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    add("-k", type=int, help="how many answers for each row")
    add("--json", action="store_true", help="one JSON object a line")
    add("--explain", action="store_true", help="add the features that decided it")
    table_options(add)

    add = verb("top", "query", "each label's strongest features, or each topic's words")
    add("-k", type=int, default=10, help="how many")

    add = verb("export", "query", "write vectors in another tool's format")
    add("out", metavar="OUT", help="a .vec or .bin file, or a folder for the projector")
    add("--format", choices=["word2vec", "word2vec-binary", "glove", "fasttext", "projector"])
    add("--vectors", **side)
    add("--force", action="store_true", help="replace OUT if it exists")

    add = verb("plot", "query", "draw word vectors in two dimensions")
    add(
        "words",
        nargs="*",
        metavar="WORD",
        help="drawn with their neighbours; default: common words",
    )
    add(
        "--method",
        choices=["pca", "tsne", "path"],
        help="default: path for a 2-dimensional toy run, else pca",
    )
    add("--clusters", type=int, metavar="K", help="colour by k-means")
    add("-k", type=int, help="neighbours of each word (8), or common words (120)")
    add("-o", "--output", metavar="FILE", help="a .png, .svg or .pdf; default: a new plot.png")
    add("--vectors", **side)
    return parsers


def report(error: BaseException) -> None:
    message = " ".join(str(error).splitlines()) or "out of memory"
    print(f"w2v: error: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    log, handler = logging.getLogger("w2v_torch"), logging.StreamHandler()
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    log.addHandler(handler)
    try:
        parsers = build_parsers()
        if argv[0] and argv[0] in parsers:  # so that options may come between other arguments
            arguments = parsers[argv[0]].parse_intermixed_args(argv[1:])
        else:
            arguments = parsers[""].parse_args(argv)
        module = importlib.import_module(f"{__package__}.{arguments.module}")
        status = getattr(module, arguments.verb)(arguments) or 0
        sys.stdout.flush()
        return int(status)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (W2VError, OSError, MemoryError) as error:
        report(error)
        return 1
    except Interrupted as stop:
        print(f"w2v: {stop}", file=sys.stderr)
        return 128 + int(stop.signal)
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)


def run() -> int:
    """`main` as a whole process."""
    gc.set_threshold(200_000)  # or it would search torch's modules many times as they load
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return main()
