"""Contextual vectors from a frozen BERT-like model. This needs the `contextual` extra."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.text.blocks import as_document

_TOKENS_PER_BATCH = 2048
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"  # Thai, Lao, Japanese and Chinese have no word boundaries


class Encoder:
    """`name` is a model on the Hugging Face hub, or a folder that holds one."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        try:
            import transformers
        except ImportError:
            raise W2VError(
                'contextual vectors need an extra: in a clone, run pip install ".[contextual]"'
            ) from None
        self.name = os.path.abspath(name) if os.path.isdir(name) else name
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self.module = transformers.AutoModel.from_pretrained(name, use_safetensors=True)
        except (OSError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise W2VError(f"cannot load the encoder {name}: {reason}") from None
        self.module.to(device).eval().requires_grad_(False)
        positions = getattr(self.module.config, "max_position_embeddings", 512)
        self.longest = min(self.tokenizer.model_max_length, positions)

    def word_vector(self, sentence: str, word: str, occurrence: int = 0) -> np.ndarray:
        """The word's vector as it is used here: the mean over its pieces in the last layer."""
        whole = rf"(?<![^\W{_UNSPACED}]){re.escape(word)}(?![^\W{_UNSPACED}])"
        matches = re.finditer(whole, sentence, re.IGNORECASE)
        spans = [match.span() for match in matches if match[0].strip()]
        if not 0 <= occurrence < len(spans):
            raise W2VError(f"{word!r} occurs {len(spans)} times in {sentence[:60]!r}")
        start, stop = spans[occurrence]
        windows = self._windows([sentence])
        pieces = [
            states[at]
            for window, states in self._run(windows)
            for at, (first, last) in enumerate(windows["offset_mapping"][window])
            if first < stop and last > start
        ]
        return np.asarray(np.mean(pieces, axis=0))

    def embed(self, documents: Iterable[Any]) -> np.ndarray:
        """The mean vector of each document's pieces. A long one is read in several windows."""
        if isinstance(documents, str):
            return np.asarray(self.embed([documents])[0])
        documents = map(as_document, documents)
        texts = [text if isinstance(text, str) else " ".join(text) for text in documents]
        sums = np.zeros((len(texts), self.module.config.hidden_size), np.float32)
        sizes = np.zeros((len(texts), 1), np.float32)
        if texts:
            windows = self._windows(texts)
            for window, states in self._run(windows):
                row = windows["overflow_to_sample_mapping"][window]
                sums[row] += states.sum(axis=0) * bool(texts[row].strip())
                sizes[row] += len(states)
        return sums / sizes

    def _windows(self, texts: list[str]) -> Any:
        return self.tokenizer(
            texts, truncation=True, max_length=self.longest,
            return_overflowing_tokens=True, return_offsets_mapping=True,
        )  # fmt: skip

    def _run(self, windows: Any) -> Iterator[tuple[int, np.ndarray]]:
        """Each window's hidden states. Windows of one length go together, so none is padded."""
        import torch

        pieces = windows["input_ids"]
        lengths = np.array([len(ids) for ids in pieces])
        for length in np.unique(lengths):
            alike, step = np.flatnonzero(lengths == length), max(1, _TOKENS_PER_BATCH // length)
            for batch in np.split(alike, range(step, len(alike), step)):
                ids = torch.tensor([pieces[at] for at in batch], device=self.module.device)
                states = self.module(ids).last_hidden_state.float().cpu().numpy()
                yield from zip(batch.tolist(), states, strict=True)
