import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import w2v_torch as w2v
from tests.support import LECTURE, ROOT
from w2v_torch.storage import checkpoint, runs

FIXTURES = ROOT / "tests" / "fixtures" / "version1"
EXPECTED = {
    f"{file.parent.name}/{name}": answers
    for file in sorted(FIXTURES.parent.glob("version*/expected.json"))
    for name, answers in json.loads(file.read_text(encoding="utf-8")).items()
}
RESUMED = json.loads((FIXTURES / "resumed.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_stored_files_still_give_their_answers(name):
    model = w2v.load(FIXTURES.parent / f"{name}.safetensors")
    method, argument, expected = EXPECTED[name]
    np.testing.assert_allclose(getattr(model, method)(argument), expected, atol=1e-5)


def test_a_version_1_run_can_be_resumed(tmp_path):
    (tmp_path / "run").mkdir()
    for file in (FIXTURES / "stopped").iterdir():
        (tmp_path / "run" / file.name).write_bytes(file.read_bytes())
    before = w2v.load("run").vectors
    assert 0 < np.abs(w2v.resume("run").vectors - before).max() < 1


@pytest.mark.parametrize("name", RESUMED)
def test_a_version_1_run_finishes_as_that_release_finished_it(name):
    shutil.copytree(FIXTURES / name, "run")
    rows = json.loads((FIXTURES / "stopped_rows.json").read_text())
    w2v.resume("run", rows["texts"], rows["labels"] if "classifier" in name else None)
    method, argument, expected = RESUMED[name]
    np.testing.assert_allclose(getattr(w2v.load("run"), method)(argument), expected, atol=1e-3)


def test_no_cut_and_no_flipped_bit_goes_unnoticed():
    w2v.Vectors(["a", "b"], np.eye(2)).save("model.safetensors")
    whole = Path("model.safetensors").read_bytes()
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for data in (whole[:at], flipped):
            Path("bad.safetensors").write_bytes(data)
            with pytest.raises(w2v.W2VError):
                w2v.load("bad.safetensors")


def test_a_newer_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(checkpoint, "FORMAT_VERSION", checkpoint.FORMAT_VERSION + 1)
        w2v.Vectors(["a"], np.eye(1)).save("model.safetensors")
    with pytest.raises(w2v.W2VError, match="upgrade"):
        w2v.load("model.safetensors")


def test_a_full_disk_is_an_error_and_keeps_the_earlier_checkpoint(tmp_path):
    resource = pytest.importorskip("resource")
    w2v.Vectors(["a"], np.eye(1)).save("model.safetensors")
    larger = w2v.train(LECTURE, epochs=1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(w2v.W2VError, match="cannot write"):
            larger.save("model.safetensors")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert w2v.load("model.safetensors").words == ["a"]
    assert [path.name for path in tmp_path.iterdir()] == ["model.safetensors"]


def test_a_checkpoint_has_the_permissions_of_any_new_file():
    Path("plain").touch()
    w2v.Vectors(["a"], np.eye(1)).save("model.safetensors")
    assert Path("model.safetensors").stat().st_mode == Path("plain").stat().st_mode


def test_runs_started_together_get_their_own_folders():
    with ThreadPoolExecutor(4) as pool:
        assert (
            len(set(pool.map(runs.create_run, [{"out": None, "model": {"name": "cbow"}}] * 4))) == 4
        )


def test_a_run_is_never_overwritten_and_without_out_nothing_is_written(tmp_path):
    w2v.train(LECTURE, epochs=1)
    assert not list(tmp_path.iterdir())
    first = w2v.train(LECTURE, epochs=1, out="run")
    with pytest.raises(w2v.W2VError, match="already holds a run"):
        w2v.train(LECTURE, epochs=2, out="run")
    with pytest.raises(w2v.W2VError, match="already holds a run"):
        w2v.Vectors(["a"], np.eye(1)).save("run")
    np.testing.assert_array_equal(w2v.load("run").vectors, first.vectors)
