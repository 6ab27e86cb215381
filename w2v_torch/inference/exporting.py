"""`Vectors` to other tools' files."""

import logging
import re
from pathlib import Path
from typing import IO, Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference.similarity import dense
from w2v_torch.reading import files
from w2v_torch.reading.sources import TABLE_SUFFIXES
from w2v_torch.storage import fasttext, word2vec
from w2v_torch.storage.atomic import replacing

log = logging.getLogger(__name__)

PROJECTED_WORDS, PROJECTED_NUMBERS = 10_000, 3_000_000  # at most, in a run's folder
FORMATS = ("word2vec", "word2vec-binary", "glove", "fasttext", "projector")
_OTHER_FORMATS = (*TABLE_SUFFIXES, ".npy", ".npz", ".kv", ".model", ".pt", ".pkl")
MAX_SPARSE_EXPORT = 500_000_000  # numbers, once the zeros are written out
PROJECTOR_CONFIG = """embeddings {
  tensor_name: "words"
  tensor_path: "vectors.tsv"
  metadata_path: "words.tsv"
}
"""


def export(vectors: Any, path: Path, format: str | None = None) -> None:
    if format is None and path.suffix.lower() in _OTHER_FORMATS:
        raise W2VError(f"{path.name} would not be what its name says; end it in .vec or .bin")
    if format is None:
        for_bin = "fasttext" if _suits_fasttext(vectors) else "word2vec-binary"
        format = for_bin if path.suffix.lower() == ".bin" else "word2vec"
    if format == "model2vec":
        raise W2VError("model2vec's format is for a table of tokens, as model=distilled makes")
    if format not in FORMATS:
        raise W2VError(f"format {format!r} is not one of {', '.join(FORMATS)}")
    if files.is_compressed(path) or path.suffix == ".safetensors":
        raise W2VError(f"an export is a plain file, so {path.name} would mislead; try .vec or .bin")
    is_sparse = not isinstance(vectors.vectors, np.ndarray)
    if is_sparse and len(vectors) * vectors.dim > MAX_SPARSE_EXPORT:
        raise W2VError("these sparse vectors are too large to write in full; try model=ppmi_svd")
    table = dense(vectors.vectors)
    if not table.size or not np.isfinite(table).all():
        raise W2VError("there are no vectors to write, or some are not finite")
    if format == "projector":
        write_projector(vectors.words, table, path)
        return
    words = _spell(vectors.words, raw=format == "fasttext")
    if format == "glove" and vectors.dim == 1 and words[0].isdigit():
        raise W2VError("in GloVe's format this first row would read as a header; use word2vec")
    with replacing(path) as temporary, temporary.open("wb") as file:
        if format == "fasttext":
            _write_fasttext(file, vectors, words, table)
        else:
            binary, header = format == "word2vec-binary", format != "glove"
            word2vec.write_vectors(file, words, table, binary=binary, header=header)


def _suits_fasttext(vectors: Any) -> bool:
    if not vectors.subwords:
        return False
    return bool(vectors.subwords.max_n) or vectors.model_keys.get("name") == "fasttext"


def _spell(words: list[str], raw: bool) -> list[bytes]:
    """These formats have no escapes, so a word that they would split or lose stops the export."""
    unsafe = re.compile(r"^$|[ \t\n\r\v\f\0\ufeff" + ("]" if raw else r"\ud800-\udfff]"))
    for word in words:
        if unsafe.search(word) or len(word) > word2vec.MAX_WORD // 4:
            raise W2VError(
                f"this format cannot hold the word {word[:60]!r}; "
                "use the projector's, or keep the checkpoint"
            )
    return [word.encode("utf-8", "surrogateescape") for word in words]


def _write_fasttext(file: IO[bytes], vectors: Any, words: list[bytes], table: np.ndarray) -> None:
    model, subwords, size = vectors.model_keys, vectors.subwords, len(vectors)
    own, used, rows = table, np.empty(0, np.int32), np.empty((0, vectors.dim), np.float32)
    if subwords:  # fastText averages a word's rows, so its own is whatever makes that our vector
        used, rows = subwords.used, vectors.ngram_vectors
        ngrams = subwords.rows(vectors.words)
        own = table + ngrams.lengths[:, None] * (table - ngrams.means(rows))
    buckets = min_n = max_n = 0
    if subwords and len(used):
        buckets, min_n, max_n = subwords.buckets, subwords.min_n, subwords.max_n
    arguments = fasttext.Arguments(
        vectors.dim, model.get("window", 5), 5, 1, model.get("negatives") or 5, 1,
        fasttext.NEGATIVE_SAMPLING,
        fasttext.CBOW if model.get("name") in ("cbow", "positional") else fasttext.SKIPGRAM,
        buckets, min_n, max_n, 100, model.get("subsample") or 1e-4,
    )  # fmt: skip
    counts = np.arange(size, 0, -1) if vectors.counts is None else vectors.counts.clip(min=1)
    outputs = vectors.weights.get("output.weight", np.zeros_like(table))
    fasttext.write_fasttext(file, arguments, words, counts, (own, used, rows), outputs)


def write_projector_sample(words: list[str], table: Any, folder: Path) -> None:
    """The commonest words of a run. A failure must not cost the model, which is saved."""
    shown = min(PROJECTED_WORDS, PROJECTED_NUMBERS // table.shape[1])
    try:
        if isinstance(table, np.ndarray):
            write_projector(words[:shown], table[:shown], folder)
    except W2VError as error:
        log.warning(f"the model is saved, but not for TensorBoard's projector: {error}")


def write_projector(words: list[str], table: np.ndarray, folder: Path) -> None:
    """A folder that TensorBoard opens, with the two tables that projector.tensorflow.org takes."""
    escaped = (w if w.isprintable() and w.strip() else repr(w) for w in words)
    contents = {
        "words.tsv": (word.encode() for word in escaped),
        "vectors.tsv": word2vec.number_lines(table, "\t"),
        "projector_config.pbtxt": [PROJECTOR_CONFIG.encode()],
    }
    for name, lines in contents.items():
        with replacing(folder / name) as temporary, temporary.open("wb") as file:
            file.writelines(line + b"\n" for line in lines)
