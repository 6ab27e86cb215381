"""Users' text in a table that a spreadsheet may open."""

import csv
import re
from pathlib import Path
from typing import Any

from w2v_torch.cli.outputs import check_output
from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError, printable
from w2v_torch.reading import files
from w2v_torch.reading.sources import Wanted, read_batches
from w2v_torch.storage.atomic import replacing

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_ID = re.compile(r"(?i:(.*[ _.-])?(uu|gu)?id)|.*[a-z]I[Dd]")


def for_spreadsheet(value: Any) -> str:
    """Text that a spreadsheet will neither run as a formula nor read as an open quote."""
    text = printable(value)
    is_signed = text.startswith(("+", "-")) and not re.fullmatch(r".(\d*\.?\d*)", text)
    return f"'{text}" if is_signed or text.startswith(("=", "@", '"')) else text


def check_table(name: str | Path, source: str | None) -> Path:
    """Where to list rows of `source`, which must not be lost to the list."""
    path = Path(name).expanduser()
    if path.suffix.lower() not in _DELIMITERS:
        raise W2VError(f"{name}: a table's name must end in .csv or .tsv")
    check_output(path, files.find_files(source) if source else [], force=True)
    return path


def id_columns(source: str | None, data: DataSettings) -> list[str]:
    """Those named like `id` or `ticket_id`. Standard input cannot be looked at twice."""
    if not source or not all(path.is_file() for path in files.find_files(source)):
        return []
    first = next(read_batches(source, data, Wanted(labels=True, every_column=True)), None)
    return [name for name in (first.names if first else []) if _ID.fullmatch(name)]


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    """Rows that were answered wrongly. Excel needs the byte order mark to see that it is UTF-8."""
    first = rows[0] if rows else {}
    texts = ["text", "pair"] if "pair" in first else ["text"]
    chances = ["label_probability", "probability"]
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        table = csv.writer(file, delimiter=_DELIMITERS[path.suffix.lower()])
        kept = map(for_spreadsheet, first.get("kept", {}))
        table.writerow(["row", *kept, "label", "predicted", *chances, *texts])
        for row in rows:
            cells = [row["row"] + 1, *row.get("kept", {}).values()]
            cells += [", ".join(row["labels"]), ", ".join(row["predicted"])]
            cells += [f"{row[name]:.4f}" for name in chances]
            cells += [row[n] if isinstance(row[n], str) else " ".join(row[n]) for n in texts]
            table.writerow(map(for_spreadsheet, cells))
