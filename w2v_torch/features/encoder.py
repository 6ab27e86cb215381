"""Contextual vectors from a frozen BERT-like model. This needs the `contextual` extra."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError
lazy import torch
lazy import transformers
lazy from safetensors.torch import load_file
lazy from tokenizers import normalizers
lazy from torch.nn import functional as F

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.features.encoder_files import ModelFiles, Rules, read_rules
from w2v_torch.reading.sources import read_documents

_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}  # on a CPU, the layers' outputs stay in the cache
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"  # Thai, Lao, Japanese and Chinese have no word boundaries
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Sigmoid")
_POOLINGS: dict[str, Callable[[np.ndarray, np.ndarray], Any]] = {  # of states, and their places
    "cls": lambda states, _: states[0],
    "lasttoken": lambda states, _: states[-1],
    "max": lambda states, _: states.max(axis=0),
    "mean": lambda states, _: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states, places: np.average(states, axis=0, weights=places + 1),
}


class _Window(NamedTuple):
    text: int
    ids: list[int]
    spans: list[tuple[int, int]]  # each piece's characters, counted from the prompt's start


class Encoder:
    """`name` is a model on the Hugging Face hub, or a folder that holds one.

    `revision` is a branch, tag or commit on the hub. `rules` are by default the model's own.
    """

    def __init__(
        self,
        name: str,
        device: str = "cpu",
        revision: str | None = None,
        rules: Rules | None = None,
    ) -> None:
        try:
            import transformers  # noqa: F401
        except ImportError:
            raise W2VError(
                'contextual vectors need an extra: in a clone, run pip install ".[contextual]"'
            ) from None
        self.name = os.path.abspath(name) if os.path.isdir(name) else name
        files = ModelFiles(self.name, revision)
        try:
            self.rules = rules or read_rules(files)
            for mode in self.rules.pooling:
                if mode not in _POOLINGS:
                    raise ValueError(f"its pooling {mode!r} is not supported")
            self.layers = [_load_layer(files, layer) for layer in self.rules.layers]
            self.tokenizer, self.module = _load_transformer(files, self.rules)
        except (OSError, ValueError, SafetensorError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise W2VError(f"cannot load the encoder {name}: {reason}") from None
        except (KeyError, TypeError, AttributeError) as error:
            raise W2VError(f"cannot load the encoder {name}: a damaged config: {error!r}") from None
        self.revision = files.revision
        self.module.to(device).eval().requires_grad_(False)
        positions = getattr(self.module.config, "max_position_embeddings", 512)
        self.longest = min(self.rules.max_length or self.tokenizer.model_max_length, positions)

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "revision": self.revision, "rules": asdict(self.rules)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """It reads by the stored rules, whatever the model's files say now."""
        return cls(values["name"], revision=values["revision"], rules=Rules(**values["rules"]))

    def word_vector(self, sentence: str, word: str, occurrence: int = 0) -> np.ndarray:
        """The word's vector as it is used here: the mean over its pieces in the last layer."""
        whole = rf"(?<![^\W{_UNSPACED}]){re.escape(word)}(?![^\W{_UNSPACED}])"
        matches = re.finditer(whole, sentence, re.IGNORECASE)
        spans = [match.span() for match in matches if match[0].strip()]
        if not 0 <= occurrence < len(spans):
            raise W2VError(f"{word!r} occurs {len(spans)} times in {sentence[:60]!r}")
        start, stop = (len(self.rules.prompt) + at for at in spans[occurrence])
        pieces = [
            states[at]
            for window, states in self._run(self._windows(0, sentence))
            for at, (first, last) in enumerate(window.spans)
            if first < stop and last > start
        ]
        return np.asarray(np.mean(pieces, axis=0))

    def embed(self, documents: Any) -> np.ndarray:
        """Each document's vector, or zeros if it is blank. A long one is read in windows."""
        if isinstance(documents, str):
            return np.asarray(self.embed([documents])[0])
        documents = read_documents(documents, DataSettings())
        texts = [text if isinstance(text, str) else " ".join(text) for text in documents]
        windows = (
            window
            for row, text in enumerate(texts)
            if text.strip()
            for window in self._windows(row, text)
        )
        return self._after_pooling(self._pool(self._run(windows), len(texts)))

    def embed_ids(
        self, texts: list[list[int]], on_batch: Callable[[int], Any] | None = None
    ) -> np.ndarray:
        """`embed`, for texts that are already token ids, without the special ones or the prompt.

        `on_batch` is told how many windows each batch had.
        """
        ids, _, first, last = self._pieces("a")
        windows = []
        for row, text in enumerate(texts):
            framed = ids[:first] + text + ids[last:]
            for kept in self._cuts(len(framed), first, first + len(text)):
                windows.append(_Window(row, [framed[at] for at in kept], []))
        return self._after_pooling(self._pool(self._run(windows, on_batch), len(texts)))

    def use_fastest_precision(self) -> None:
        """bfloat16 where the hardware multiplies it. Elsewhere it is many times slower."""
        if self.module.device.type == "cuda":
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            is_native = torch.cpu._is_avx512_bf16_supported()  # processors with AMX have it too
        self.module.to(torch.bfloat16 if is_native else torch.float32)

    def _after_pooling(self, pooled: np.ndarray) -> np.ndarray:
        vectors = torch.from_numpy(pooled)
        is_blank = ~vectors.any(dim=1)
        for layer in self.layers:
            vectors = layer(vectors)
        vectors[is_blank] = 0
        return vectors[:, : self.rules.dim].numpy()

    def _pool(self, read: Iterable[tuple[_Window, np.ndarray]], texts: int) -> np.ndarray:
        """A text's windows are averaged by their lengths, except that `max` is over them all."""
        modes, skipped = self.rules.pooling, self._unpooled_pieces()
        pooled = np.zeros((texts, len(modes), self.module.config.hidden_size), np.float32)
        sizes = np.zeros(texts)
        for window, states in read:
            places = np.arange(min(skipped, len(states) - 1), len(states))
            sizes[window.text] += len(places)
            share = len(places) / sizes[window.text]  # of a running mean
            for so_far, mode in zip(pooled[window.text], modes, strict=True):
                vector = _POOLINGS[mode](states[places], places)
                if mode == "max" and share < 1:
                    np.maximum(so_far, vector, out=so_far)
                else:
                    so_far += share * (vector - so_far)
        return pooled.reshape(texts, len(modes) * pooled.shape[2])

    def _unpooled_pieces(self) -> int:
        """How many at the start of a window are left out, as sentence-transformers counts them."""
        if self.rules.pool_prompt or not self.rules.prompt:
            return 0
        ids = self.tokenizer(self.rules.prompt)["input_ids"]
        return len(ids) - 1 if ids[-1] in self.tokenizer.all_special_ids else len(ids)

    def _pieces(self, text: str) -> tuple[list[int], list[tuple[int, int]], int, int]:
        """With the special pieces and the prompt: ids, spans, and where the text's own are."""
        prompt = self.rules.prompt
        [pieces] = self.tokenizer([prompt + text], verbose=False).encodings
        spans = pieces.offsets
        plain = [at for at, source in enumerate(pieces.sequence_ids) if source is not None]
        first, last = (plain[0], plain[-1] + 1) if plain else (0, 0)
        while prompt and first < last and spans[first][1] <= len(prompt):
            first += 1
        return pieces.ids, spans, first, last

    def _cuts(self, size: int, first: int, last: int) -> Iterator[list[int]]:
        """The places in each window: the special pieces and the prompt, around part of the text."""
        if size <= self.longest:
            if size:
                yield list(range(size))
            return
        room = self.longest - first - (size - last)
        if room < 1:
            raise W2VError(f"the prompt of {self.name} leaves no room for a text")
        for start in range(first, last, room):
            yield [*range(first), *range(start, min(start + room, last)), *range(last, size)]

    def _windows(self, row: int, text: str) -> Iterator[_Window]:
        ids, spans, first, last = self._pieces(text)
        for kept in self._cuts(len(ids), first, last):
            yield _Window(row, [ids[at] for at in kept], [spans[at] for at in kept])

    def _run(
        self, windows: Iterable[_Window], on_batch: Callable[[int], Any] | None = None
    ) -> Iterator[tuple[_Window, np.ndarray]]:
        """Each window's hidden states. They go longest first, so that there is little padding."""
        waiting = sorted(windows, key=lambda window: -len(window.ids))
        tokens = _TOKENS_PER_BATCH.get(self.module.device.type, _TOKENS_PER_BATCH["cpu"])
        start = 0
        while start < len(waiting):
            batch = waiting[start : start + max(1, tokens // len(waiting[start].ids))]
            for window, states in zip(batch, self._states(batch), strict=True):
                yield window, states[: len(window.ids)]
            start += len(batch)
            if on_batch:
                on_batch(len(batch))

    def _states(self, batch: list[_Window]) -> np.ndarray:
        """The padding is on the right, where it moves no piece's position."""
        lengths = np.array([len(window.ids) for window in batch])
        is_text = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(is_text.shape, self.tokenizer.pad_token_id or 0)
        ids[is_text] = [one for window in batch for one in window.ids]
        inputs, mask = (torch.tensor(a, device=self.module.device).long() for a in (ids, is_text))
        with torch.inference_mode():
            states = self.module(inputs, attention_mask=mask).last_hidden_state
        return np.asarray(states.float().cpu().numpy())


def _load_transformer(files: ModelFiles, rules: Rules) -> tuple[Any, Any]:
    if not files.find(rules.folder, "config.json"):
        raise ValueError("no config.json was found; check the name, and the network")
    # Left to find this out, transformers would ask a service on the hub to convert the weights.
    if not any(files.find(rules.folder, name) for name in _WEIGHTS):
        raise ValueError("it has no safetensors weights, and .bin files are pickles, never opened")
    place = {"revision": files.revision, "subfolder": rules.folder, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(files.name, **place)
    # A config can have transformers fetch and run kernels: to dequantise, and for these layers.
    if getattr(config, "quantization_config", None):
        raise ValueError("it is quantised; name the model that it was made from")
    config._attn_implementation = config._experts_implementation = None
    is_t5 = config.model_type in ("t5", "mt5", "umt5")  # of which only the encoder is wanted
    loader = transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel
    module = loader.from_pretrained(files.name, config=config, use_safetensors=True, **place)
    tokenizer = transformers.AutoTokenizer.from_pretrained(files.name, **place)
    if not getattr(tokenizer, "is_fast", False):
        raise ValueError("its tokenizer cannot tell where its pieces are in a text")
    if rules.lowercase:  # in the tokenizer, since `str.lower` would move the spans
        backend = tokenizer.backend_tokenizer
        own = [] if backend.normalizer is None else [backend.normalizer]
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
    return tokenizer, module


def _load_layer(files: ModelFiles, layer: dict[str, str]) -> Callable[[Any], Any]:
    if layer["kind"] == "Normalize":
        return F.normalize
    if layer["activation"] not in _ACTIVATIONS:
        raise ValueError(f"its activation {layer['activation']} is not supported")
    path = files.find(layer["folder"], "model.safetensors")
    if path is None:
        raise ValueError(
            f"{layer['folder']} has no safetensors weights, and .bin files are pickles"
        )
    weights = {name: tensor.float() for name, tensor in load_file(path).items()}
    weight, bias = weights["linear.weight"], weights.get("linear.bias")
    activation = getattr(torch.nn, layer["activation"])()
    return lambda vectors: activation(F.linear(vectors, weight, bias))
