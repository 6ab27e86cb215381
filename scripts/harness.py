"""What the benchmarks share: timing whole processes, and printing a table."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

W2V = [sys.executable, "-m", "w2v_torch"]
PEERS = [sys.executable, str(Path(__file__).with_name("peers.py"))]


@dataclass
class Measured:
    seconds: float
    megabytes: float  # peak resident memory
    private_megabytes: float  # the same without mapped files
    output: str

    @property
    def training_seconds(self) -> float:
        return float(re.findall(r"trained in ([\d.]+) s", self.output)[0])

    @property
    def words_per_second(self) -> float:
        return float(re.findall(r"([\d,]+) words a second", self.output)[0].replace(",", ""))


def measure(*command: object, folder: Path | None = None) -> Measured:
    """Run a process to its end. Memory is read from /proc, so it is zero on other systems."""
    peaks = {"VmHWM": 0, "RssAnon": 0}
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=folder)
        while process.poll() is None:
            with suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                for name, size in re.findall(r"(VmHWM|RssAnon):\s+(\d+)", status):
                    peaks[name] = max(peaks[name], int(size))
            time.sleep(0.01 if time.perf_counter() - started < 2 else 0.05)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{output[-2000:]}")
    return Measured(seconds, peaks["VmHWM"] * 1024e-6, peaks["RssAnon"] * 1024e-6, output)


def peak_megabytes() -> float:
    """Of this process so far. `getrusage` would count its parent's too."""
    with suppress(OSError):
        return (
            int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6
        )
    return 0


def timed(function, repeats: int = 1):
    """The result of a call, and its fastest time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return result, min(times)


def shown(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.2g}'):g} {unit}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def launcher(ranks: int) -> list[str]:
    port = 20_000 + os.getpid() % 10_000
    options = [f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return [sys.executable, "-m", "torch.distributed.run", *options, "-m", "w2v_torch"]
