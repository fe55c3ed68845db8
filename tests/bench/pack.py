#!/usr/bin/env python3
"""Exports and verifies an audit pack of a million records, beside a plain SHA-256 of the same file."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import PROGRAMS, measure, sized

DIMOUT = PROGRAMS / "dimout"


@contextmanager
def coordinator(data: Path) -> Iterator[int]:
    command = [str(DIMOUT), "serve", "--json", "--data", str(data), "--listen", "127.0.0.1:0", "--web", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield process.pid
        finally:
            process.terminate()


def lengthen_trail(store: Path, records: int) -> None:
    """Writes the rows that so many `dimout set` commands would."""
    db = sqlite3.connect(store)
    done, before = db.execute("SELECT number, hash FROM trail_head").fetchone()
    for number in range(done + 1, records + 1):
        at, subject = 1_800_000_000_000 + number * 1000, f"/srv/out/finance/revenue_{number % 50_000}.csv"
        fields = ["data-platform", "set", subject, "owner: unknown → finance", "agreed at the weekly meeting"]
        text = json.dumps([before, number, at, *fields], separators=(",", ":"), ensure_ascii=False)
        before = hashlib.sha256(text.encode()).hexdigest()
        db.execute("INSERT INTO trail VALUES (?, ?, ?, ?, 0, ?, ?, ?, ?)", (number, at, *fields, before))
    db.execute("UPDATE trail_head SET number = ?, hash = ?", (records, before))
    db.commit()
    db.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "data"
        with coordinator(data):
            pass
        for records in [*map(int, sys.argv[1:])] or [sized(1_000_000)]:
            lengthen_trail(data / "dimout.db", records)
            pack = Path(folder) / f"{records}.html"
            with coordinator(data) as pid:
                exported = measure(DIMOUT, "--data", data, "--json", "audit", "export", pack)
                peak = int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6
            made = json.loads(exported.output)
            assert made["records"] == records
            verified = measure(DIMOUT, "audit", "verify", pack, "--fingerprint", made["fingerprint"], rounds=3)
            print(f"{records:,} records, {pack.stat().st_size / 1e6:.0f} MB")
            print(f"  export     {exported.seconds:.2f} s, CLI {exported.peak_megabytes:.0f} MB, coordinator {peak:.0f} MB")
            print(f"  verify     {verified.seconds:.2f} s, {verified.peak_megabytes:.0f} MB")
            for peer in (["sha256sum"], ["openssl", "dgst", "-sha256"]):
                if shutil.which(peer[0]):
                    print(f"  {peer[0]:<10} {measure(*peer, pack, rounds=3).seconds:.2f} s")


if __name__ == "__main__":
    main()
