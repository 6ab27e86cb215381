"""The verbs that go through a file's rows with any dense vectors: `embed` and `search`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from w2v_torch.cli import row_progress
from w2v_torch.cli.outputs import check_output
from w2v_torch.cli.parsers import reading_options
from w2v_torch.cli.spreadsheets import for_spreadsheet
from w2v_torch.errors import W2VError
from w2v_torch.families.scoring import reading_settings
from w2v_torch.inference.loading import load_beside_text, model_file
from w2v_torch.inference.rows import Rows, closest, embed_rows
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading import files
from w2v_torch.reading.cells import flat_text
from w2v_torch.storage.atomic import replacing
from w2v_torch.storage.vector_files import VECTOR_COLUMN, write_npy, write_parquet


def embed(arguments: Namespace) -> None:
    out = Path(arguments.output).expanduser()
    _check_output(out, arguments)
    vectors = _load(arguments)
    blocks = (
        (rows.vectors, _as_texts(rows.kept)) for rows in _rows(vectors, arguments, arguments.plain)
    )
    with replacing(out) as temporary:
        if out.suffix.lower() == ".npy":
            count = write_npy(temporary, blocks, vectors.dim)
        else:
            count = write_parquet(temporary, blocks, vectors.dim, arguments.keep)
    print(f"wrote {out}: {count:,} rows of {vectors.dim:,} numbers")


def _as_texts(columns: list[list[Any]]) -> list[list[str]]:
    return [list(map(flat_text, cells)) for cells in columns]


def _check_output(out: Path, arguments: Namespace) -> None:
    if out.suffix.lower() not in (".npy", ".parquet"):
        raise W2VError(f"{out.name} must end in .npy or .parquet")
    if arguments.keep and out.suffix.lower() == ".npy":
        raise W2VError("a .npy file holds only numbers, so --keep needs a .parquet file")
    if len({*arguments.keep, VECTOR_COLUMN}) <= len(arguments.keep):
        raise W2VError(f"--keep must name each column once, and none may be {VECTOR_COLUMN!r}")
    check_output(
        out, [model_file(arguments.run), *files.find_files(arguments.file)], arguments.force
    )


def search(arguments: Namespace) -> None:
    vectors = _load(arguments)
    found = closest(vectors, _rows(vectors, arguments), arguments.queries, arguments.k)
    if not any(found):
        raise W2VError(f"{arguments.file} has no row with a word that these vectors know")
    for query, hits in zip(arguments.queries, found, strict=True):
        for hit in hits:
            if arguments.json:
                kept = dict(zip(arguments.keep, hit.kept, strict=True))
                line = {"query": query, "row": hit.position + 1, "score": hit.score}
                line |= {"text": hit.text} | ({"kept": kept} if kept else {})
                print(json.dumps(line, default=str))
            else:
                cells = [query, hit.position + 1, f"{hit.score:.3f}", *map(flat_text, hit.kept)]
                cells.append(hit.text)
                print("\t".join(map(for_spreadsheet, cells)))


def _load(arguments: Namespace) -> Vectors:
    model = load_beside_text(arguments.run, arguments.encoding or "utf-8")
    if not isinstance(model, Vectors):
        raise W2VError(f"{arguments.run} holds a {type(model).__name__}, which embeds no text")
    return model.using(arguments.vectors) if arguments.vectors else model


def _rows(vectors: Vectors, arguments: Namespace, plain: bool = False) -> Iterator[Rows]:
    data = reading_settings(vectors, **reading_options(arguments))
    if arguments.delimiter and data.header is not False:
        raise W2VError("--delimiter does not apply without --header false, since a header shows it")
    with row_progress() as advance:
        for rows in embed_rows(vectors, arguments.file, data, arguments.keep, plain):
            yield rows
            advance(len(rows.vectors))
