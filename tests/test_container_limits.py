from pathlib import Path

import pytest

import w2v_torch as w2v
from tests.support import topical
from w2v_torch import hardware


@pytest.fixture
def container(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)

    def write(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(f"{content}\n")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {"self": "0::/", "cpu.max": "250000 100000", "memory.max": 10**8},
        {
            "self": "0::/job/step",
            "job/cpu.max": "250000 100000",
            "job/memory.max": 10**8,
            "job/step/cpu.max": "max 100000",
            "job/step/memory.max": "max",
        },
        {
            "self": "4:memory:/job\n3:cpu,cpuacct:/docker/not_mounted",
            "cpu/cpu.cfs_quota_us": 250000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "memory/job/memory.limit_in_bytes": 10**8,
        },
    ],
    ids=["v2", "v2 parent", "v1"],
)
def test_a_containers_limits_are_the_machines(container, files):
    container(files)
    assert (hardware.usable_cores(), hardware.usable_memory()) == (3, 10**8)


def test_with_no_limit_the_hosts_figures_hold(container):
    host = (hardware.usable_cores(), hardware.usable_memory())
    container({"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000, "memory.max": "max"})
    assert (hardware.usable_cores(), hardware.usable_memory()) == host
    assert host[0] == 64


@pytest.mark.parametrize(
    ("model", "memory"),
    [("skipgram", 10_000), ("fasttext", 100_000), ("ppmi_svd", 10_000), ("topics", 10_000)],
)
def test_a_model_too_large_for_the_container_is_refused(container, model, memory):
    container({"memory.max": memory})
    with pytest.raises(w2v.W2VError, match="a quarter of the memory"):
        w2v.train(topical(60)[0], model=model, dim=20)
