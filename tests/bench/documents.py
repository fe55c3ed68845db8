#!/usr/bin/env python3
"""Time `dimout scan` on a workbook beside openpyxl, and on packages and procedures by themselves."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from pathlib import Path

import openpyxl
from timing import PROGRAMS, SHARED, Measured, measure, sized

PEER = """
import sys, openpyxl
rows = openpyxl.load_workbook(sys.argv[1], read_only=True).active.iter_rows()
print(sum(cell.data_type == "f" for row in rows for cell in row))
"""


def show(what: str, run: Measured) -> None:
    print(f"{what:44} {run.seconds:7.3f} s {run.peak_megabytes:6.0f} MB", flush=True)


def scan(what: str, path: Path, jobs: int) -> Measured:
    run = measure(PROGRAMS / "dimout", "scan", "--json", path, rounds=2)
    if len(json.loads(run.output)["jobs"]) != jobs:
        sys.exit(f"{what}: dimout's answer is wrong")
    show(what, run)
    return run


def workbook(folder: Path, rows: int) -> None:
    book, path = openpyxl.Workbook(write_only=True), folder / f"{rows}.xlsx"
    sheet = book.create_sheet()
    for row in range(1, rows + 1):
        sheet.append([*range(row, row + 8), f"=A{row}*B{row}", f"=I{row}+C{row}"])
    book.save(path)
    ours = scan(f"a workbook of {10 * rows:,} cells", path, 1)
    peer = measure(sys.executable, "-c", PEER, path)
    if json.loads(ours.output)["jobs"][0]["formulas"] != int(peer.output):
        sys.exit("the counts of formulas differ")
    show(f"  openpyxl, {peer.seconds / ours.seconds:.1f} times as long", peer)


def procedures(folder: Path, count: int) -> None:
    body = "INSERT dbo.t{0} SELECT * FROM stage.s{0} s JOIN dbo.rates r ON r.id = s.id;\nEXEC dbo.p{1}"
    path = folder / f"{count}.sql"
    path.write_text("".join(f"CREATE PROCEDURE dbo.p{n} AS\n{body.format(n, n // 2)}\nGO\n" for n in range(count)))
    scan(f"{count:,} procedures", path, count)


def packages(folder: Path, count: int) -> None:
    (folder := folder / str(count)).mkdir()
    for number in range(count):
        shutil.copy(SHARED / "corpus/etl/ssis/DupeAlertFail.dtsx", folder / f"{number}.dtsx")
    scan(f"{count:,} SSIS packages of 88 kB", folder, count)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for bench, size in ((workbook, 100_000), (procedures, 20_000), (packages, 2_000)):
            bench(Path(folder), sized(size))


if __name__ == "__main__":
    main()
