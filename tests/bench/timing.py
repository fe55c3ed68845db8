"""What every benchmark needs: where things are, its size and seed, and the time and memory of one command."""

from __future__ import annotations

import os
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("DIMOUT_SHARED", REPOSITORY.parent / "shared"))
PROGRAMS = Path(os.environ.get("DIMOUT_PROGRAMS", REPOSITORY / "target" / "release"))
SCALE = float(os.environ.get("DIMOUT_BENCH_SCALE", "1"))
SEED = int(os.environ.get("DIMOUT_BENCH_SEED", random.getrandbits(24)))


def sized(large: int) -> int:
    return max(1, round(large * SCALE))


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str


def measure(*command: str | Path, rounds: int = 1, statuses: tuple[int, ...] = (0,)) -> Measured:
    """The fastest of `rounds` runs. An exit status outside `statuses` is an error."""
    runs = []
    for _ in range(rounds):
        # GNU time starts the command, since a child of Python would inherit Python's peak memory.
        with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            ended = subprocess.run(["time", "-qf", "%U %S %M", "-o", usage.name, *command], stdout=output, check=False)
            seconds = time.perf_counter() - started
            if ended.returncode not in statuses:
                raise subprocess.CalledProcessError(ended.returncode, command)
            user, system, kilobytes = map(float, usage.read().split())
            output.seek(0)
            runs.append(Measured(seconds, user + system, kilobytes * 1024 / 1e6, output.read()))
    return min(runs, key=lambda run: run.seconds)
