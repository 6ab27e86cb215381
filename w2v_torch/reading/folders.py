"""What the names of folders say about the files in them."""

import re
from pathlib import Path
from urllib.parse import unquote

from w2v_torch.errors import W2VError

_SPLIT = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)([-_ ]?(set|data))?$")


def partitions(path: Path) -> dict[str, str]:
    """Spark and pandas move a column into folders named `label=billing`."""
    pairs = (part.partition("=") for part in path.parent.parts)
    values = {name: unquote(value) for name, equals, value in pairs if equals}
    return {name: "" if v == "__HIVE_DEFAULT_PARTITION__" else v for name, v in values.items()}


def folder_labels(root: Path, paths: list[Path], label_column: str | None) -> dict[Path, str]:
    """Each file's subfolder: the top one, or the one at the depth that `label_column` gives."""
    folders = {path: path.relative_to(root).parts[:-1] for path in paths}
    is_given = label_column is not None and label_column.isdecimal()
    if not is_given:
        _refuse_splits(root, set(filter(None, folders.values())))
    depth = int(label_column or 1) - 1 if is_given else 0
    return {path: "".join(parts[depth : depth + 1]) for path, parts in folders.items()}


def _refuse_splits(root: Path, folders: set[tuple[str, ...]]) -> None:
    """In `train/billing` and `test/billing`, it is not the top folder that is the label."""
    tops = sorted({parts[0] for parts in folders})
    inner = [name for _, name in {parts[:2] for parts in folders if len(parts) > 1}]
    splits = [top for top in tops if _SPLIT.search(top.lower())]
    trains = [top for top in splits if "train" in top.lower()]
    are_splits = bool(trains) and (len(splits) == len(tops) or bool(inner))
    are_repeated = len(inner) > len(set(inner)) > 1 and min(map(len, folders)) > 1
    if are_splits or are_repeated:
        raise W2VError(
            f"{root} has the folders {', '.join(tops[:4])}, which may not be its labels; name the "
            f"one that holds a folder for each label, such as {root / (trains or tops)[0]}, or "
            "give the depth of the labels' folders: data.label_column=1 or 2"
        )
