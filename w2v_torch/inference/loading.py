"""Open a run folder, a checkpoint, or another tool's file, by what is in it."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from w2v_torch.config.choices import our_models
from w2v_torch.config.targets import import_target
from w2v_torch.errors import W2VError
from w2v_torch.inference.result import from_checkpoint, result_class
from w2v_torch.reading import files
from w2v_torch.storage import fasttext, model2vec, word2vec
from w2v_torch.storage.checkpoint import is_checkpoint, load_checkpoint
from w2v_torch.storage.names import FILE_NAME
from w2v_torch.storage.spelling import WrongEncodingError, codec_name
lazy from w2v_torch.inference.fasttext_classifier import FastTextClassifier
lazy from w2v_torch.inference.fasttext_vectors import from_fasttext
lazy from w2v_torch.inference.vectors import Vectors, read_only

log = logging.getLogger(__name__)

_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"PK\x03\x04")  # torch zips its own


def model_file(run: str | os.PathLike[str]) -> Path:
    path = files.locate(run)
    if not path.exists():
        raise W2VError(f"no such run or file: {os.fspath(run)}")
    if path.is_dir() and not (path / FILE_NAME).exists():
        if inside := sorted(path.glob(f"*/{FILE_NAME}")):
            raise W2VError(f"{path} holds runs, such as {inside[0].parent}; name one")
        raise W2VError(f"{path} holds no {FILE_NAME}: it is not a run, or it has not saved yet")
    return path / FILE_NAME if path.is_dir() else path


def load(run: str | os.PathLike[str], encoding: str = "utf-8", module: Any = None) -> Any:
    """A `Vectors`, `Classifier` or `LanguageModel`. `encoding` is for other tools' files.

    `module` is the class of your own that the model was trained with.
    """
    return _load(run, codec_name(encoding), module, prefer_utf8=False)


def load_beside_text(run: str | os.PathLike[str], encoding: str, module: Any = None) -> Any:
    """For a caller whose `encoding` also names a text's. A UTF-8 model is still read as UTF-8."""
    return _load(run, codec_name(encoding), module, prefer_utf8=True)


def _load(run: str | os.PathLike[str], encoding: str, module: Any, prefer_utf8: bool) -> Any:
    module = import_target(getattr(module, "func", module), "module")
    model = _open(run, encoding, module, prefer_utf8)
    if module is not None and "class" not in model.model_keys and module not in our_models():
        raise W2VError(f"{os.fspath(run)} has no module of your own, so it takes none")
    return model


def _open(run: str | os.PathLike[str], encoding: str, module: Any, prefer_utf8: bool) -> Any:
    path = model_file(run)
    if model2vec.is_table(path):
        return result_class("token_vectors").from_model2vec(path.parent)
    with files.open_bytes(path) as file:
        start = file.read(1 << 14)
    if start.startswith(_PICKLES) and not is_checkpoint(start):
        raise W2VError(
            f"{path} is a pickle, which can run code and is never opened; "
            "have the tool that made it save word2vec's format"
        )
    if is_checkpoint(start) or path.suffix == ".safetensors":
        checkpoint = load_checkpoint(path)
        if "progress" in checkpoint.parts:
            log.warning(f"{os.fspath(run)} has not finished training; `w2v resume` finishes a run")
        return from_checkpoint(checkpoint, module)
    if start.startswith(fasttext.MAGIC):
        return _from_fasttext_file(fasttext.read_fasttext(path, encoding, prefer_utf8))
    if prefer_utf8 and encoding != "utf-8":
        with suppress(WrongEncodingError):
            words, table = word2vec.read_vectors(path, start, "utf-8")
            return Vectors(words, read_only(table))
    words, table = word2vec.read_vectors(path, start, encoding)
    return Vectors(words, read_only(table))


def _from_fasttext_file(file: fasttext.FastTextFile) -> Any:
    if file.arguments.model == fasttext.SUPERVISED:
        return FastTextClassifier(file)
    vectors = from_fasttext(replace(file, words=file.as_hashed(file.words)))
    return replace(vectors, words=file.words)
