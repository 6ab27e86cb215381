"""A full disk, or a checkpoint that Windows will not replace because it is open elsewhere."""

import errno
import os
from pathlib import Path

import pytest

import w2v_torch as w2v
from tests.support import purity, stop_at, topical
from w2v_torch.training import checkpoints

OPTIONS = {"dim": 7, "epochs": 5, "device": "cpu", "out": "run"}
needs_a_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")


@pytest.fixture
def fill(monkeypatch):
    """Send the files with a name like this to a device that is always full."""
    real_open = Path.open

    def fill(pattern):
        def full_open(path, *arguments, **options):
            file = real_open(path, *arguments, **options)
            if not path.match(pattern):
                return file
            file.close()
            return real_open(Path("/dev/full"), file.mode.replace("x", "w"))

        monkeypatch.setattr(Path, "open", full_open)

    return fill


@pytest.fixture
def lock(monkeypatch):
    """Refuse to replace the checkpoint, this many times."""
    real_replace = Path.replace
    monkeypatch.setattr(checkpoints, "FINAL_SAVE_PAUSES", (0, 0))

    def lock(times):
        def replace(path, target):
            nonlocal times
            if target.name == "model.safetensors" and times > 0:
                times -= 1
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            return real_replace(path, target)

        monkeypatch.setattr(Path, "replace", replace)

    return lock


@needs_a_full_device
@pytest.mark.parametrize("options", [OPTIONS, {"model": "ppmi_svd", "dim": 7, "out": "run"}])
def test_a_failed_log_is_named_once_and_the_run_goes_on(fill, options, caplog):
    fill("events.*")
    w2v.train(topical()[0], **options)
    assert caplog.text.count("cannot write run/events.out.tfevents") == 1
    assert purity(w2v.load("run")) > 0.9


@needs_a_full_device
def test_a_failed_projector_file_is_only_a_warning(fill, caplog):
    fill(".vectors.tsv.*")
    assert purity(w2v.train(topical()[0], **OPTIONS)) > 0.9
    assert "cannot write run/vectors.tsv" in caplog.text


def test_a_counting_model_that_cannot_be_saved_is_handed_over(lock):
    lock(times=1)
    with pytest.raises(w2v.W2VError, match="not saved") as caught:
        w2v.train(topical()[0], model="ppmi_svd", dim=7, out="run")
    assert purity(caught.value.model) > 0.9


@needs_a_full_device
def test_unwritten_settings_do_not_block_the_folder(fill):
    fill("run/config.yaml")
    with pytest.raises(w2v.W2VError, match="cannot write run/config.yaml: No space"):
        w2v.train(topical(30)[0], **OPTIONS)
    assert not list(Path("run").iterdir())


def test_an_empty_config_file_does_not_block_the_folder():
    Path("run").mkdir()
    Path("run/config.yaml").touch()
    w2v.train(topical(30)[0], **OPTIONS)
    assert "skipgram" in Path("run/config.yaml").read_text()


def test_failed_periodic_saves_are_named_once_and_the_run_goes_on(lock, caplog):
    lock(times=10)
    w2v.train(topical()[0], checkpoint_seconds=0, **OPTIONS)
    assert caplog.text.count(f"cannot write {Path('run/model.safetensors')}") == 1
    assert purity(w2v.load("run")) > 0.9


def test_a_stop_that_cannot_save_says_so(lock, caplog):
    lock(times=1)
    with stop_at(0.5):
        w2v.train(topical()[0], **OPTIONS)
    assert "no checkpoint at 5" in caplog.text


def test_the_final_save_waits_for_a_reader(lock):
    lock(times=2)
    w2v.train(topical()[0], **OPTIONS)
    assert purity(w2v.load("run")) > 0.9


def test_a_failed_final_save_hands_over_the_model(lock):
    lock(times=1_000)
    with pytest.raises(w2v.W2VError, match="not saved: cannot write run") as caught:
        w2v.train(topical()[0], **OPTIONS)
    assert purity(caught.value.model) > 0.9
