"""Compiled code is read back only if it is whole and its source has not changed."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from w2v_torch import jit

SOURCE = """
from w2v_torch.cached_middle import FACTOR
from w2v_torch.jit import jit

@jit
def scale(x):
    return x * FACTOR
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives the function as a new process would find it."""
    folder = tmp_path / "w2v_torch"
    folder.mkdir()
    (folder / "cached_top.py").write_text(SOURCE)
    (folder / "cached_middle.py").write_text("from w2v_torch.cached_bottom import FACTOR")
    (folder / "cached_bottom.py").write_text("FACTOR = 2")
    monkeypatch.setattr("w2v_torch.__path__", [str(folder), *sys.modules["w2v_torch"].__path__])
    monkeypatch.setattr(jit, "_ROOT", tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def forget():
        jit._source_stamp.cache_clear()
        jit._imported_files.cache_clear()
        for part in ("top", "middle", "bottom"):
            sys.modules.pop(f"w2v_torch.cached_{part}", None)

    def start():
        forget()
        return importlib.import_module("w2v_torch.cached_top").scale

    yield start
    forget()


def cache_files():
    return sorted(Path("cache").rglob("*.nbc"))


@pytest.mark.parametrize("kept", [0, 0.01, 0.9])
def test_a_cut_file_is_compiled_and_cached_again(start, kept):
    start()(1)
    [file] = cache_files()
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    second = start()
    assert second(3) == 6 and not second.stats.cache_hits
    third = start()
    assert third(3) == 6 and third.stats.cache_hits


def test_two_processes_that_compile_at_once_keep_each_signature_apart(start):
    one, other = start(), start()
    one(1), other(1.5)
    later = start()
    assert (later(3), later(0.25)) == (6, 0.5) and len(later.stats.cache_hits) == 2
    shutil.copy(*cache_files())
    mixed_up = start()
    assert (mixed_up(3), mixed_up(0.25)) == (6, 0.5)


def test_a_constant_two_imports_away_is_followed(start):
    assert start()(1) == 2
    Path("w2v_torch/cached_bottom.py").write_text("FACTOR = 30")
    assert start()(1) == 30


def test_a_cache_that_cannot_be_written_costs_only_time(start):
    scale = start()
    shutil.rmtree("cache")
    Path("cache").touch()
    assert scale(1) == 2


def test_the_kernels_follow_simd_and_jit():
    imported = jit._imported_files(ROOT / "w2v_torch/kernels/skipgram.py")
    assert {"simd.py", "jit.py"} <= {file.name for file in imported}
