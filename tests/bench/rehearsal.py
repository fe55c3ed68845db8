"""How true the recorded step times are, and what dimout adds to each step.

Each action notes the time as it starts and as it ends. It needs root, and works in namespaces of its own.
Usage: rehearsal.py [STEPS...]
"""

from __future__ import annotations

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from timing import PROGRAMS, sized

from agent import World

WORK_SECONDS = 0.05
ANSIBLE_STEPS = 10


def noted(log: Path) -> list[tuple[float, float]]:
    """When each action began and ended, in order. The log is emptied."""
    times = [float(line) for line in log.read_text().split()]
    log.write_text("")
    return list(zip(times[::2], times[1::2], strict=True))


def gaps(truth: list[tuple[float, float]]) -> list[float]:
    return [after[0] - before[1] for before, after in pairwise(truth)]


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds) * 1000:.1f} ms, worst {max(seconds) * 1000:.1f} ms"


def rehearse(world: World, log: Path, steps: int) -> float:
    """Gives the median time between two steps."""
    step = "[[step]]\nname = 'step {}'\nhost = '{}'\naction = 'work'\nundo = 'work'\n"
    runbook = world.folder / "runbook.toml"
    runbook.write_text(
        "job = 'job1.sh'\nclaimed = '1h'\n" + "".join(step.format(n, socket.gethostname()) for n in range(steps))
    )
    dimout = (PROGRAMS / "dimout", "--json", "--data", world.folder / "data")
    while subprocess.run([*dimout, "show", "job1.sh"], capture_output=True, check=False).returncode != 0:
        time.sleep(0.2)
    began = time.time()
    run = json.loads(subprocess.run([*dimout, "rehearsal", "run", runbook], stdout=subprocess.PIPE, check=False).stdout)
    assert run.get("passed"), run
    whole, truth = time.time() - began, noted(log)
    pairs = list(zip(run["forward"] + run["steps"], truth, strict=True))
    lengths = [abs(task["seconds"] - (end - start)) for task, (start, end) in pairs]
    moments = [
        abs(datetime.fromisoformat(task[field]).timestamp() - true)
        for task, both in pairs
        for field, true in zip(("started", "ended"), both, strict=True)
    ]
    added = (whole - sum(end - start for start, end in truth)) / len(truth)
    print(f"{steps} steps, both ways")
    print(f"  error of a step's length: {spread(lengths)} (goal 50)")
    print(f"  error of its start and end: {spread(moments)} (goal 50)")
    print(f"  between two steps: {spread(gaps(truth))} (goal 100)")
    print(f"  added to each step, over the whole command: {added * 1000:.1f} ms")
    return statistics.median(gaps(truth))


def ansible(world: World, action: Path, log: Path) -> float:
    """With a local connection and pipelining, which is its quickest."""
    play = [{"hosts": "localhost", "gather_facts": False, "tasks": [{"command": str(action)}] * ANSIBLE_STEPS}]
    (world.folder / "play.yml").write_text(json.dumps(play))
    variables = {**os.environ, "ANSIBLE_PIPELINING": "1", "ANSIBLE_HOME": str(world.folder), "LC_ALL": "C.UTF-8"}
    variables["ANSIBLE_REMOTE_TMP"] = str(world.folder / "remote")
    variables["ANSIBLE_PYTHON_INTERPRETER"] = sys.executable
    command = ["ansible-playbook", "-i", "localhost,", "-c", "local", str(world.folder / "play.yml")]
    subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
    return statistics.median(gaps(noted(log)))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        world = World(Path(name))
        log, action = world.root / "times", world.folder / "actions/work"
        action.parent.mkdir(mode=0o755)
        note = f"echo $EPOCHREALTIME >> {log}\n"
        action.write_text(f"#!/bin/bash\n{note}sleep {WORK_SECONDS}\n{note}")
        action.chmod(0o755)
        with (world.folder / "agent.toml").open("a") as config:
            config.write(f"[allow]\nactions = '{action.parent}'\n")
        try:
            with world.coordinator(), world.agent("run"):
                ours = [rehearse(world, log, int(steps)) for steps in sys.argv[1:] or [str(max(2, sized(100)))]]
            if shutil.which("ansible-playbook"):
                theirs = ansible(world, action, log)
                print(f"ansible-playbook, between two steps: {theirs * 1000:.1f} ms, {theirs / ours[0]:.1f} times ours")
            else:
                print("ansible-playbook is not installed, so there is no peer")
        finally:
            subprocess.run(["umount", "--lazy", world.root], check=True)


if __name__ == "__main__":
    main()
