"""A transformer's tokens, from the `tokenizers` library. No text is cut off, and none is padded."""

import json
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference.token_loops import join_words
from w2v_torch.reading.cells import are_texts, items_of
from w2v_torch.text.pieces import Pieces
from w2v_torch.text.ragged import Ragged

_REMEMBERED_WORDS = 1 << 20
_DROP_SPACES = ("BertPreTokenizer", "Whitespace", "WhitespaceSplit")
_WORD_BY_WORD = (
    "BertNormalizer", "Lowercase", "StripAccents", "NFC", "NFD", "NFKC", "NFKD", "Precompiled",
    "Metaspace", "Punctuation", "Digits", *_DROP_SPACES,
)  # fmt: skip


class TokenIds:
    """`definition` is the text of a `tokenizer.json`. Unknown tokens are left out.

    Most of a text's words have come before. So where a word's tokens do not depend on its
    neighbours, the library is asked once for each distinct word.
    """

    _words: Pieces
    _tokens: Ragged  # of each of the words

    def __init__(self, definition: str) -> None:
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise W2VError(
                'a table of tokens needs an extra: in a clone, run pip install ".[tokens]"'
            ) from None
        try:
            self.library = Tokenizer.from_str(definition)
        except Exception as error:  # the library raises no narrower class
            raise W2VError(f"the tokenizer is damaged: {error}") from None
        self.library.no_truncation()
        self.library.no_padding()
        self.definition, parts = definition, json.loads(definition)
        self.unknown = parts["model"].get("unk_id")
        if name := parts["model"].get("unk_token"):
            self.unknown = self.library.token_to_id(name)
        self.is_word_by_word = _is_word_by_word(parts)
        self._lock = threading.Lock()
        self._forget(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenIds, (self.definition,)

    @cached_property
    def size(self) -> int:
        return int(max(self.library.get_vocab().values(), default=-1)) + 1

    def vocabulary(self) -> list[str]:
        return [self.library.id_to_token(at) or f"[unused id {at}]" for at in range(self.size)]

    def __call__(self, texts: Sequence[str]) -> Ragged:
        """Each text's token ids."""
        if not self.is_word_by_word or not texts:
            return self._from_library(texts)
        lines = "\n".join([text.replace("\n", " ") for text in texts]) + "\n"
        data = np.frombuffer(lines.encode("utf-8", "replace"), np.uint8)
        ids = self._from_memory(data)
        controls = np.flatnonzero(data < 32)
        kinds = data[controls]
        is_odd = (kinds != ord("\n")) & (kinds != ord("\t")) & (kinds != ord("\r"))
        if not is_odd.any():
            return ids
        # Our words end at every control character, and the library's need not.
        odd, order = np.unique((kinds == ord("\n")).cumsum()[is_odd]), np.arange(len(texts))
        order[odd] = len(texts) + np.arange(len(odd))
        return take(ids.extended(self._from_library([texts[at] for at in odd])), order)

    def _from_library(self, texts: Sequence[str]) -> Ragged:
        texts = [text.encode("utf-8", "replace").decode() for text in texts]  # lone surrogates
        lists = [one.ids for one in self.library.encode_batch_fast(texts, add_special_tokens=False)]
        lengths = np.fromiter(map(len, lists), np.int64)
        ids = Ragged.from_lengths(lengths, np.fromiter(chain.from_iterable(lists), np.int32))
        return ids if self.unknown is None else ids.keep(ids.values != self.unknown)

    def _from_memory(self, data: np.ndarray) -> Ragged:
        """The ids of each line."""
        with self._lock:
            most_words = len(data) // 2
            is_whole = self._words.size == len(self._tokens.offsets) - 2  # unless interrupted
            if not is_whole or self._words.size + most_words > self._words.room:
                self._forget(_REMEMBERED_WORDS + most_words)
            words, new = self._words.number(data)
            if len(new):
                new_words = new.tobytes().decode().split("\n")[:-1]
                self._tokens = self._tokens.extended(self._from_library(new_words))
            tokens = self._tokens
        return Ragged(*join_words(words, *tokens))

    def _forget(self, room: int) -> None:
        self._words = Pieces(room)
        self._tokens = Ragged.from_lengths(np.array([0]), np.empty(0))  # word 0 is a line break


def take(lists: Ragged, chosen: np.ndarray) -> Ragged:
    lengths = lists.offsets[chosen + 1] - lists.offsets[chosen]
    return Ragged.from_lengths(lengths, lists.concatenate(chosen))


def as_texts(documents: list[Any]) -> list[str]:
    """A list of words is joined, since the tokens are the teacher's own."""
    if are_texts(documents):
        return documents
    return [one if isinstance(one, str) else " ".join(items_of(one)) for one in documents]


def _is_word_by_word(parts: dict[str, Any]) -> bool:
    """Whether a text's tokens are those of its words, one word after another."""
    splitters = _steps(parts["pre_tokenizer"])
    steps = _steps(parts["normalizer"]) + splitters
    return (
        bool(splitters)
        and splitters[0]["type"] in _DROP_SPACES
        and all(step["type"] in _WORD_BY_WORD for step in steps)
        and all(step.get("prepend_scheme") != "first" for step in steps)
        and all(token["content"].split() == [token["content"]] for token in parts["added_tokens"])
    )


def _steps(part: dict[str, Any] | None) -> list[dict[str, Any]]:
    if part is None:
        return []
    if part["type"] != "Sequence":
        return [part]
    inner = part.get("normalizers") or part.get("pretokenizers") or []
    return [step for one in inner for step in _steps(one)]
