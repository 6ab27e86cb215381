"""The teacher's pass over the text, which a run folder keeps until the run is over."""

import logging
import shutil
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from tqdm.auto import tqdm
from zlib_ng.zlib_ng import crc32

from w2v_torch.errors import W2VError
from w2v_torch.features.encoder import Encoder
from w2v_torch.inference.similarity import unit
from w2v_torch.inference.token_ids import TokenIds, take
from w2v_torch.storage.checkpoint import Checkpoint, load_checkpoint
from w2v_torch.text.ragged import Ragged
from w2v_torch.training.distributed.ranks import Ranks

log = logging.getLogger(__name__)

PART = 8192  # spans that are saved together, and so the most that an interruption can cost
KEPT_IN = ".teacher"


class Teacher:
    def __init__(self, name: str, device: torch.device) -> None:
        self.encoder = Encoder(name, str(device))
        self.encoder.use_fastest_precision()
        self.token_ids = TokenIds(self.encoder.tokenizer.backend_tokenizer.to_str())
        self.dim = self.encoder.embed_ids([[0]]).shape[1]

    def input_rows(self) -> np.ndarray:
        """What its first layer is given for each token."""
        rows = self.encoder.module.get_input_embeddings().weight[: self.token_ids.size]
        return np.asarray(rows.float().cpu().numpy())

    def fingerprint(self, spans: Ragged) -> int:
        """Of the spans, and of the teacher, whose folder may have been trained further since."""
        some_rows = self.encoder.module.get_input_embeddings().weight[::64]
        weights = some_rows.bfloat16().float().cpu().numpy()  # the same in either precision
        crc = 0
        for array in (*spans, weights):
            crc = crc32(np.ascontiguousarray(array).data, crc)
        return crc

    def read(self, spans: Ragged, folder: Path | None, ranks: Ranks) -> np.ndarray:
        """Each span's vector, of length one. The ranks share the work, and the first saves it."""
        order = np.argsort(spans.lengths, kind="stable")  # so that batches need no padding
        vectors = np.empty((len(order), self.dim), np.float16)
        fingerprint, reused = self.fingerprint(spans), 0
        with tqdm(
            desc="teacher", total=len(spans.values), unit=" tokens", unit_scale=True,
            leave=False, disable=ranks.rank > 0 or None,
        ) as bar:  # fmt: skip
            for number, start in enumerate(range(0, len(order), PART)):
                chosen = order[start : start + PART]
                part = take(spans, chosen)
                path = folder and folder / KEPT_IN / f"{number}.safetensors"
                kept = _load_part(path, fingerprint)
                is_kept = any(ranks.totals([kept is not None]))
                share = np.zeros((len(chosen), self.dim), np.float32)
                if not is_kept:
                    share[ranks.rank :: ranks.size] = self._read_share(part, ranks, bar)
                elif kept is not None:
                    share[:], reused = kept, reused + len(chosen)
                    bar.update(len(part.values))
                vectors[chosen] = ranks.add_up(torch.from_numpy(share).to(ranks.device)).cpu()
                if path and not is_kept:
                    _save_part(path, fingerprint, vectors[chosen])
        if reused:
            log.info(f"the run had kept {reused:,} of the teacher's {len(order):,} vectors")
        return vectors

    def _read_share(self, part: Ragged, ranks: Ranks, bar: tqdm) -> np.ndarray:
        ids = part.values.tolist()
        texts = [ids[start:stop] for start, stop in pairwise(part.offsets.tolist())]
        tokens_each, end = ranks.size * len(ids) / len(texts), bar.n + len(ids)
        vectors = self.encoder.embed_ids(
            texts[ranks.rank :: ranks.size],
            lambda done: bar.update(min(round(done * tokens_each), end - bar.n)),
        )
        if not np.isfinite(vectors).all():
            raise W2VError(f"the teacher {self.encoder.name} gives vectors that are not finite")
        return np.asarray(unit(vectors))


def _load_part(path: Path | None, fingerprint: int) -> np.ndarray | None:
    """None if it is missing, damaged or of other data."""
    if path and path.exists():
        with suppress(W2VError):
            part = load_checkpoint(path)
            if part.values["fingerprint"] == fingerprint:
                return part.arrays["vectors"]
    return None


def _save_part(path: Path, fingerprint: int, vectors: np.ndarray) -> None:
    try:
        Checkpoint("teacher", {"fingerprint": fingerprint}, {"vectors": vectors}).save(path)
    except W2VError as error:
        log.warning(f"a resumed run would repeat some of the teacher's work: {error}")


def forget(folder: Path) -> None:
    """The vectors of spans say much about the user's text, so a finished run keeps none."""
    shutil.rmtree(folder / KEPT_IN, ignore_errors=True)
