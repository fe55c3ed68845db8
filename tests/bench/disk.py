#!/usr/bin/env python3
"""Time `dimout scan --root` beside `find`, on a made-up disk with many files and definitions."""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path

from timing import PROGRAMS, measure, sized

ENDINGS = ["csv", "log", "txt", "gz", "pdf", "py", "dat", "json", "jpg", "parquet"]
FILES_PER_FOLDER = 50


def definition(number: int) -> dict[str, str]:
    """The files of one job. Five kinds take turns, and each job has files, an input and an output of its own."""
    name, folder = f"job{number}", f"opt/etl/area{number % 200}"
    script = {f"{folder}/{name}.sh": f"#!/bin/sh\nset -e\nsort /srv/in/{name}.csv > /srv/out/{name}.csv\n"}
    insert = f"INSERT INTO dwh.{name} SELECT * FROM stage.{name}"
    step = "<step><name>{0}</name><type>{0}</type><connection>dwh</connection>{1}</step>"
    steps = step.format("TableInput", f"<sql>SELECT * FROM stage.{name}</sql>")
    steps += step.format("TableOutput", f"<schema>dwh</schema><table>{name}</table>")
    kinds = [
        {f"etc/cron.d/{name}": f"{number % 60} 2 * * * etl /{folder}/{name}.sh\n", **script},
        {
            f"etc/systemd/system/{name}.timer": f"[Timer]\nOnCalendar=Mon..Fri 03:{number % 60}\n",
            f"etc/systemd/system/{name}.service": f"[Service]\nUser=etl\nExecStart=/{folder}/{name}.sh\n",
            **script,
        },
        {f"{folder}/{name}.jil": f"insert_job: {name}\nowner: etl\ncommand: /{folder}/{name}.sh\n", **script},
        {f"{folder}/{name}.sql": f"CREATE PROCEDURE dbo.{name} AS\nBEGIN\n  {insert};\nEND\nGO\n"},
        {f"{folder}/{name}.ktr": f"<transformation><info><name>{name}</name></info>{steps}</transformation>"},
    ]
    return kinds[number % len(kinds)]


def make_disk(top: Path, files: int, definitions: int) -> None:
    texts = {"etc/hostname": "old01\n", "etc/passwd": "etl:x:4321:4321::/home/etl:/bin/sh\n"}
    for number in range(definitions):
        texts.update(definition(number))
    for name, text in texts.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text, encoding="utf-8")
    for number in range((files - len(texts)) // FILES_PER_FOLDER):
        folder = top / f"srv/data/part{number % 30}/year{number // 30 % 20}/batch{number}"
        folder.mkdir(parents=True)
        for place in range(FILES_PER_FOLDER):
            (folder / f"extract_{place}.{ENDINGS[place % len(ENDINGS)]}").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=sized(1_000_000))
    parser.add_argument("--definitions", type=int, default=sized(20_000))
    parser.add_argument("--disk", type=Path, help="make the disk here and keep it, or use the one that is there")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        top = args.disk or Path(folder, "disk")
        if not top.exists():
            make_disk(top, args.files, args.definitions)
        find = measure("find", top, "-printf", "%p %s\n", rounds=3)
        scan = measure(PROGRAMS / "dimout", "scan", "--json", "--root", top, rounds=3)
    listing = json.loads(scan.output)
    whole = [job for job in listing["jobs"] if job["reads"] and job["writes"]]
    if len(whole) != args.definitions or listing["problems"]:
        raise SystemExit(f"{len(whole)} jobs have their datasets; problems: {listing['problems'][:3]}")
    print(f"find    {find.seconds:.2f} s for {len(find.output.splitlines())} names")
    print(f"dimout  {scan.seconds:.2f} s, {scan.cpu_seconds:.2f} s of CPU, {scan.peak_megabytes:.0f} MB")
    print(f"ratio   {scan.seconds / find.seconds:.2f} times as long (goal 2)")


if __name__ == "__main__":
    main()
