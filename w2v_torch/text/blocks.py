"""Documents, gathered into blocks of a few megabytes for the tokenizer."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading import baskets, files
from w2v_torch.reading.cells import Document
from w2v_torch.reading.sources import Wanted, documents_in, is_path, read_batches

Block = str | list[Sequence[str]]  # lines of text, or lists of tokens


def corpus_blocks(source: Any, data: DataSettings, separators: str) -> Iterator[Block]:
    """A block of text may end in the middle of a line."""
    if data.groups:
        batches = read_batches(source, data, Wanted(others=[data.groups]))
        return document_blocks(baskets.gather_baskets(batches, data, data.groups), separators)
    return regrouped(_corpus_pieces(source, data, separators), separators)


def _corpus_pieces(source: Any, data: DataSettings, separators: str) -> Iterator[Block]:
    for number, batch in enumerate(read_batches(source, data, Wanted(corpus=True))):
        if batch.prose:
            yield batch.prose
            continue
        documents = documents_in(batch, data.text, data, of_words=True)
        is_table = batch.origin in ("table", "frame")
        if is_table and not number and not data.group_column and baskets.may_be_items(documents):
            is_partial = is_path(source) and len(batch.names) == 1 and source != "-"
            wider = read_batches(source, data, Wanted(every_column=True)) if is_partial else [batch]
            baskets.refuse_long_format(next(iter(wider)), data)
        if data.lowercase and not isinstance(documents[0], str):
            raise W2VError(
                "data.lowercase does not apply to lists of tokens, which stay as they are"
            )
        yield from document_blocks(documents, separators)


def document_blocks(documents: Iterable[Document], separators: str) -> Iterator[Block]:
    """Blocks with exactly one line, or one token list, for each document."""
    group: list[Any] = []
    size = 0
    for document in documents:
        if group and (size > files.BLOCK or isinstance(document, str) != isinstance(group[0], str)):
            yield from _as_blocks(group, separators)
            group, size = [], 0
        group.append(document)
        size += len(document) + 1 if isinstance(document, str) else 8 * len(document) + 1
    if group:
        yield from _as_blocks(group, separators)


def _as_blocks(group: list[Any], separators: str) -> Iterable[Block]:
    if not isinstance(group[0], str):
        return [group]
    text = "\n".join([text.replace("\n", " ") for text in group] + [""])
    if len(text) <= 2 * files.BLOCK:
        return [text]
    pieces = (text[at : at + files.BLOCK] for at in range(0, len(text), files.BLOCK))
    return regrouped(pieces, separators)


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
