"""`scan` beside pgBadger and pt-query-digest, and the agent on a log that grows quickly.

The generator is slow, so the large logs repeat 20 MB of its output. Every repeat is read and counted
anew, and the counts are checked against the generator's truth.
Usage: logs.py [postgres] [mysql] [flat] [shapes] [agent]
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from timing import PROGRAMS, SEED, SHARED, Measured, measure, sized

from agent import World, cpu_seconds, megabytes

SEED_MEGABYTES = min(20, sized(1000))
SLICE_MEGABYTES = 5
SHAPES = sized(1_000_000)
GROWTH_MEGABYTES_A_SECOND = 20
GROWTH_SECONDS = sized(20)


def generated(folder: Path, form: str) -> Path:
    log = folder / f"{form}.log"
    if not Path(f"{log}.truth.json").exists():
        generator = SHARED / "bench/make_query_log.py"
        arguments: tuple[str, ...] = ("--format", form, "--megabytes", str(SEED_MEGABYTES), "--seed", str(SEED))
        arguments += ("--shapes", str(2000 + SEED % 8000))
        subprocess.run([sys.executable, generator, log, *arguments], check=True)
    return log


def check(scanned: Measured, seed: Path, repeats: int) -> None:
    listing, truth = json.loads(scanned.output), json.loads(Path(f"{seed}.truth.json").read_text())
    assert listing["sources"][0]["statements"] == truth["statements"] * repeats
    for side in ("reads", "writes"):
        found: Counter[str] = Counter()
        for dataset in listing["datasets"]:
            for consumer in dataset["consumers"]:
                found[f"{dataset['name']} {consumer['user']}"] += consumer[side]
        assert +found == {pair: count * repeats for pair, count in truth[side].items()}, side


def compare(name: str, log: Path, form: str, goal: int) -> Measured:
    piece = log.with_suffix(".slice")
    with log.open("rb") as whole:
        piece.write_bytes(b"".join(whole.readlines(SLICE_MEGABYTES * 1_000_000)))
    if form == "postgres":
        prefix = "%m [%p] user=%u,db=%d,app=%a,client=%h "
        jobs = str(len(os.sched_getaffinity(0)))
        report = log.with_suffix(".txt")
        peer = measure("pgbadger", "-q", "-j", jobs, "-f", "stderr", "--prefix", prefix, "-o", report, piece)
    else:
        peer = measure("pt-query-digest", "--no-version-check", "--progress", "time,999", piece)
    ours = measure(PROGRAMS / "dimout", "--json", "scan", log, rounds=2)
    speed, peer_speed = log.stat().st_size / ours.seconds / 1e6, piece.stat().st_size / peer.seconds / 1e6
    print(
        f"{name}: {speed:.0f} MB/s ({ours.seconds:.2f} s, {ours.cpu_seconds:.2f} s of CPU) "
        f"in {ours.peak_megabytes:.0f} MB (goal 150); "
        f"peer {peer_speed:.2f} MB/s; {speed / peer_speed:.0f} times (goal {goal})"
    )
    return ours


def gigabyte(folder: Path, form: str) -> None:
    seed, repeats = generated(folder, form), sized(1000) // SEED_MEGABYTES
    log, text = folder / "large.log", seed.read_bytes()
    with log.open("wb") as out:
        out.writelines([text] * repeats)
        os.fsync(out)
    check(compare(form, log, form, 100), seed, repeats)
    log.unlink()


def flat(folder: Path) -> None:
    """Through a pipe, which needs no disk."""
    seed, pipe = generated(folder, "postgres"), folder / "pipe"
    os.mkfifo(pipe)
    repeats = sized(10_000) // SEED_MEGABYTES
    with subprocess.Popen(["sh", "-c", 'exec cat "$@" > "$0"', pipe, *[seed] * repeats]):
        scanned = measure(PROGRAMS / "dimout", "--json", "scan", pipe)
    check(scanned, seed, repeats)
    print(f"{sized(10_000):,} MB through a pipe: {scanned.seconds:.1f} s in {scanned.peak_megabytes:.0f} MB")
    pipe.unlink()


def shapes(folder: Path) -> None:
    """No two statements have one shape, as each names a column of its own."""
    seed, log = generated(folder, "postgres"), folder / "shapes.log"
    statements = json.loads(Path(f"{seed}.truth.json").read_text())["statements"]
    repeats = -(-SHAPES // statements)
    marked = re.sub(rb"(?i)(\sWHERE )", rb"\1c@@ AND ", seed.read_bytes()).replace(b" (id, ", b" (c@@, id, ")
    # A statement's parse, bind and execute keep one text.
    entries = re.split(rb"(?=  statement: |  parse )", marked)
    with log.open("wb") as out:
        for number, entry in enumerate(entries * repeats):
            out.write(entry.replace(b"@@", b"%d" % number))
        os.fsync(out)
    check(compare(f"{statements * repeats} shapes", log, "postgres", 20), seed, repeats)
    log.unlink()


def agent(folder: Path) -> None:
    seed = generated(folder, "postgres")
    text, tenth = seed.read_bytes(), GROWTH_MEGABYTES_A_SECOND * 100_000
    repeats = GROWTH_MEGABYTES_A_SECOND * GROWTH_SECONDS // SEED_MEGABYTES
    expected = json.loads(Path(f"{seed}.truth.json").read_text())["statements"] * repeats + 1
    with tempfile.TemporaryDirectory(dir=folder) as name:
        world = World(Path(name))
        log = world.root / "var/log/postgresql.log"
        with world.coordinator(), world.agent("run") as pid, log.open("ab", buffering=0) as out:
            began, written = time.perf_counter(), 0
            for _ in range(repeats):
                for start in range(0, len(text), tenth):
                    time.sleep(max(0.0, began + written / tenth / 10 - time.perf_counter()))
                    written += out.write(text[start : start + tenth])
            ended, listing = time.perf_counter(), (PROGRAMS / "dimout", "--json", "--data", world.folder / "data")
            while time.perf_counter() < ended + 40:
                found = json.loads(subprocess.check_output([*listing, "inventory", "--only", "problems"]))
                counted = sum(source["statements"] for source in found["sources"] if source["format"] == "postgres")
                if counted >= expected:
                    break
                time.sleep(0.5)
            print(
                f"agent: {written / (ended - began) / 1e6:.0f} MB/s in {megabytes(pid, 'VmHWM'):.0f} MB (goal 50) and "
                f"{cpu_seconds(pid) / (ended - began):.0%} of a core; {counted} of {expected} statements stored "
                f"{time.perf_counter() - ended:.1f} s after the last"
            )
        subprocess.run(["umount", "-l", world.root], check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Naming a folder keeps the generated logs for the next run.
        folder = Path(os.environ.get("DIMOUT_BENCH_LOGS", scratch))
        for part in sys.argv[1:] or ["postgres", "mysql", "flat", "shapes", "agent"]:
            if part in ("postgres", "mysql"):
                gigabyte(folder, part)
            else:
                {"flat": flat, "shapes": shapes, "agent": agent}[part](folder)


if __name__ == "__main__":
    main()
