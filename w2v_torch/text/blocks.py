"""Documents, gathered into blocks of a few megabytes for the tokenizer."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from w2v_torch.errors import W2VError
from w2v_torch.reading import files
from w2v_torch.reading.columns import cell_text

Document = str | Sequence[str]  # a text, or its tokens
Block = str | list[Sequence[str]]  # lines of text, or lists of tokens


def document_blocks(documents: Iterable[Any]) -> Iterator[Block]:
    """Blocks with exactly one line, or one token list, for each document."""
    group: list[Any] = []
    size = 0
    for document in documents:
        if not isinstance(document, str | list):
            document = as_document(document)
        if group and (size > files.BLOCK or isinstance(document, str) != isinstance(group[0], str)):
            yield _as_block(group)
            group, size = [], 0
        group.append(document)
        size += len(document) + 1 if isinstance(document, str) else 8 * len(document) + 1
    if group:
        yield _as_block(group)


def as_document(value: Any) -> Document:
    if isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        raise W2VError(f"found the path {value} among texts; name a folder or a glob instead")
    if isinstance(value, Iterable) and not isinstance(value, bytes | dict):
        return list(value)
    return cell_text(value)


def _as_block(group: list[Any]) -> Block:
    if not isinstance(group[0], str):
        return group
    return "\n".join([text.replace("\n", " ") for text in group] + [""])


def regrouped(pieces: Iterable[Block], separators: str) -> Iterator[Block]:
    """Pieces of text of any size as blocks that end with a line, or else between two tokens."""
    waiting: list[str] = []
    size = 0
    for piece in pieces:
        if not isinstance(piece, str):
            yield from ("".join(waiting), piece)
            waiting, size = [], 0
            continue
        waiting.append(piece)
        size += len(piece)
        if size >= files.BLOCK * 0.9:
            text = "".join(waiting)
            cut = text.rfind("\n") + 1 or max(map(text.rfind, separators)) + 1 or len(text)
            yield text[:cut]
            waiting, size = [text[cut:]], len(text) - cut
    yield "".join(waiting)
