#!/usr/bin/env python3
"""Time `dimout sql` beside sqlglot, on statements of which no two have the same shape."""

from __future__ import annotations

import argparse
import importlib
import json
import random
import sys
import tempfile
from pathlib import Path

from timing import PROGRAMS, SEED, SHARED, measure, sized


def make_statements(count: int) -> tuple[list[str], set[str], set[str]]:
    """The statements of the query log's generator, and the tables that they read and write."""
    sys.path.insert(0, str(SHARED / "bench"))
    log = importlib.import_module("make_query_log")
    rng = random.Random(SEED)
    tables = [f"{schema}.{noun}_{number}" for schema in log.SCHEMAS for noun in log.NOUNS for number in range(100)]
    shapes = {"".join(shape.pieces): shape for shape in log.make_shapes(rng, 2 * count, tables)}
    chosen = list(shapes.values())[:count]
    reads = {table for shape in chosen for table in shape.reads}
    writes = {table for shape in chosen for table in shape.writes}
    return [f"{log.fill(rng, shape)};\n" for shape in chosen], reads, writes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--statements", type=int, default=sized(100_000))
    parser.add_argument("--peer-statements", type=int, default=15_000, help="time sqlglot on this many of them")
    args = parser.parse_args()

    statements, reads, writes = make_statements(args.statements)
    part = statements[: args.peer_statements]
    with tempfile.TemporaryDirectory() as folder:
        script, peers = Path(folder, "all.sql"), Path(folder, "peer.sql")
        script.write_text("".join(statements), encoding="utf-8")
        peers.write_text("".join(part), encoding="utf-8")
        ours = measure(PROGRAMS / "dimout", "sql", script, "--dialect", "postgres", "--json", rounds=3)
        peer = measure(sys.executable, SHARED / "bench" / "peers.py", "sqlglot", peers)

    answer = json.loads(ours.output)
    if (set(answer["reads"]), set(answer["writes"]), answer["complete"]) != (reads, writes, True):
        sys.exit("dimout's answer is wrong")
    for name, count, run in (("dimout sql", len(statements), ours), ("sqlglot", len(part), peer)):
        rate = count / run.seconds
        print(f"{name:11} {count:>9,} statements {run.seconds:7.2f} s {rate:>11,.0f} a second {run.peak_megabytes:6.0f} MB")
    print(f"ratio {len(statements) / ours.seconds / (len(part) / peer.seconds):.0f}")


if __name__ == "__main__":
    main()
