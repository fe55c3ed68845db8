#!/usr/bin/env python3
"""Times `dimout reconcile` beside reladiff on PostgreSQL tables, and checks that both find the planted differences.

Needs root, to run two servers as `postgres`.
"""

from __future__ import annotations

import argparse
import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import PROGRAMS, SEED, Measured, measure, sized

SERVER = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), key=lambda path: int(path.parts[-3])).parent
COLUMNS = ("day", "customer", "region", "quantity", "amount", "share", "note")
# One row in a thousand is missing from a side, or has another amount or day.
TABLE = """
    CREATE UNLOGGED TABLE {name} AS SELECT n AS order_id,
        DATE '2026-01-01' + n % 364 + ({new} AND fault = 3)::int AS day,
        'customer ' || h % 200000 AS customer,
        (ARRAY['north', 'south', 'east', 'west', 'Île-de-France'])[1 + h % 5] AS region,
        h % 40 + 1 AS quantity,
        ((h % 5000000 + ({new} AND fault = 2)::int) * 0.01)::numeric(12, 2) AS amount,
        (h % 1000003 * 0.000001)::numeric(9, 6) AS share,
        (ARRAY[NULL, NULL, NULL, 'rush', 'gift, wrapped', 'left at the side door'])[1 + h % 6] AS note
    FROM (SELECT n, hashint4(n + {seed}) & 2147483647 AS h, (hashint4(-n) & 2147483647) % 4000 AS fault
          FROM (SELECT generate_series(1, {rows}) AS n) numbers) seeds
    WHERE fault <> (NOT {new})::int;
    ALTER TABLE {name} ADD PRIMARY KEY (order_id)"""
PLANTED = "SELECT count(*) FROM generate_series(1, {rows}) n WHERE (hashint4(-n) & 2147483647) % 4000 IN ({faults})"


def as_postgres(*command: str | Path) -> None:
    subprocess.run(["runuser", "-u", "postgres", "--", *command], check=True, stdout=subprocess.DEVNULL, cwd="/")


def sql(url: str, *statements: str) -> str:
    flags = [word for statement in statements for word in ("-c", statement)]
    return subprocess.check_output([SERVER / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url, *flags], text=True)


@contextmanager
def server(folder: Path, tables: tuple[str, ...], rows: int) -> Iterator[str]:
    """With PostgreSQL's default settings. Tables that the folder has from an earlier run stay."""
    if not folder.exists():
        folder.mkdir(parents=True)
        shutil.chown(folder, "postgres")
        as_postgres(SERVER / "initdb", "-E", "UTF8", "--locale=C", "--no-sync", "-A", "trust", folder)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings = f"-p {port} -h 127.0.0.1 -k {folder} -c fsync=off"
    as_postgres(SERVER / "pg_ctl", "start", "-D", folder, "-l", folder / "log", "-o", settings)
    try:
        url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        for name in tables:
            if not sql(url, f"SELECT to_regclass('{name}')").strip():
                sql(url, TABLE.format(name=name, new=name == "new", rows=rows, seed=SEED), f"VACUUM (FREEZE, ANALYZE) {name}")
        yield url
    finally:
        as_postgres(SERVER / "pg_ctl", "stop", "-D", folder)


def time_dimout(old: str, new: str, planted: list[int], rounds: int, *flags: str) -> Measured:
    command = ("reconcile", f"{old}#old", f"{new}#new", "--key", "order_id", "--json", *flags)
    measured = measure(PROGRAMS / "dimout", *command, rounds=rounds, statuses=(1,))
    found = [json.loads(measured.output)[count] for count in ("only_old", "only_new", "changed")]
    if found != planted:
        sys.exit(f"dimout finds {found} of {planted}")
    return measured


def time_reladiff(old: str, new: str, planted: list[int], rounds: int, *flags: str) -> Measured:
    columns = [word for column in COLUMNS for word in ("-c", column)]
    command = ("-m", "reladiff", old, "old", new, "new", "-k", "order_id", *columns, *flags)
    measured = measure(sys.executable, *command, rounds=rounds)
    # It prints a changed row twice.
    printed = sum(line.startswith(("+", "-")) for line in measured.output.splitlines())
    if printed != sum(planted) + planted[2]:
        sys.exit(f"reladiff prints {printed} rows for {planted}")
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=sized(5_000_000))
    parser.add_argument("--rounds", type=int, default=1, help="0 only makes the tables")
    parser.add_argument("--keep", type=Path, help="a folder in which the servers' data stays for the next run")
    parser.add_argument("--one-server", action="store_true", help="time dimout's two routes on one server")
    parser.add_argument("--peer", default="--threads 2", help="reladiff's flags")
    args = parser.parse_args()
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("ended early"))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        folder = (args.keep or Path(scratch)).resolve() / str(args.rows)
        with (
            server(folder / "a", ("old", "new")[: 1 + args.one_server], args.rows) as old,
            server(folder / "b", ("new",), args.rows) as new,
        ):
            if args.rounds == 0:
                return
            planted = [int(sql(old, PLANTED.format(rows=args.rows, faults=it))) for it in ("0", "1", "2, 3")]
            if args.one_server:
                for route in ("stream", "engine"):
                    ours = time_dimout(old, old, planted, args.rounds, "--route", route)
                    print(f"{route:7} {ours.seconds:6.2f} s {ours.peak_megabytes:5.0f} MB", flush=True)
                return
            ours = time_dimout(old, new, planted, args.rounds)
            print(f"dimout   {ours.seconds:6.2f} s {ours.peak_megabytes:5.0f} MB, {sum(planted)} differ", flush=True)
            peer = time_reladiff(old, new, planted, args.rounds, *args.peer.split())
            print(f"reladiff {peer.seconds:6.2f} s {peer.peak_megabytes:5.0f} MB")
            print(f"{peer.seconds / ours.seconds:.2f} times as fast (goal 2)")


if __name__ == "__main__":
    main()
