"""One safetensors file with a format version and a checksum. See docs/checkpoint.md."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save, save_file
from zlib_ng.zlib_ng import crc32

from w2v_torch.errors import W2VError
from w2v_torch.storage.atomic import replacing
from w2v_torch.storage.migration import from_version_1

FORMAT_VERSION = 2
_MANIFEST = "manifest"


@dataclass
class Checkpoint:
    kind: str
    values: dict[str, Any]  # anything that JSON can hold
    arrays: dict[str, np.ndarray]
    parts: dict[str, Checkpoint] = field(default_factory=dict)

    def _manifest(self) -> dict[str, Any]:
        parts = {name: part._manifest() for name, part in self.parts.items()}
        return {"kind": self.kind, "values": self.values, "parts": parts}

    def _all_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: np.require(array, requirements="C") for name, array in self.arrays.items()}
        for prefix, part in self.parts.items():
            arrays |= {f"{prefix}/{name}": array for name, array in part._all_arrays().items()}
        return arrays

    def _contents(self) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        manifest = np.frombuffer(json.dumps(self._manifest()).encode("ascii"), np.uint8)
        arrays = self._all_arrays() | {_MANIFEST: manifest}
        return arrays, {"w2v_torch": f"{FORMAT_VERSION} {_checksum(arrays, FORMAT_VERSION)}"}

    def size(self) -> int:
        """Of its file, in bytes."""
        return len(save(*self._contents()))

    def save(self, path: Path) -> None:
        arrays, metadata = self._contents()
        with replacing(path) as temporary:
            save_file(arrays, temporary, metadata)


def is_checkpoint(start: bytes) -> bool:
    return start[5:10] == b'\0\0\0{"'


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "numpy") as file:
            version, _, checksum = (file.metadata() or {}).get("w2v_torch", "").partition(" ")
            if not version.isdecimal():
                raise W2VError(f"{path} is not a w2v_torch checkpoint, or it is damaged")
            if not 1 <= int(version) <= FORMAT_VERSION:
                raise W2VError(f"{path} has format version {version}; upgrade w2v_torch to read it")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:
        raise W2VError(f"{path} is damaged or cut short: {error}") from None
    if checksum != _checksum(arrays, int(version)):
        raise W2VError(f"{path} is damaged: its checksum does not match")
    return _assemble(json.loads(arrays.pop(_MANIFEST).tobytes()), arrays, int(version))


def _assemble(manifest: dict[str, Any], arrays: dict[str, np.ndarray], version: int) -> Checkpoint:
    parts = {}
    for prefix, part in manifest["parts"].items():
        names = [name for name in arrays if name.startswith(f"{prefix}/")]
        own = {name.partition("/")[2]: arrays.pop(name) for name in names}
        parts[prefix] = _assemble(part, own, version)
    kind, values = manifest["kind"], manifest["values"]
    if version == 1:
        kind = from_version_1(kind, values, arrays)
    return Checkpoint(kind, values, arrays, parts)


def _checksum(arrays: dict[str, np.ndarray], version: int) -> str:
    crc = version - 1  # so that a damaged version shows too
    for name, array in sorted(arrays.items()):
        crc = crc32(f"{name} {array.dtype} {list(array.shape)}".encode(), crc)
        crc = crc32(array.reshape(-1).view(np.uint8).data, crc)
    return f"{crc:08x}"
