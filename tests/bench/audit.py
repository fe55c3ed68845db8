"""The audit of a large decommissioning, through the CLI and the pages."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from timing import PROGRAMS, measure, sized

COMMANDS = [
    ["audit"],
    ["audit", "job_0_7.sh"],
    ["decommission", "burn-down", "--limit", "50"],
    ["decommission", "leftovers", "--limit", "50"],
    ["decommission", "show", "job_0_7.sh"],
    ["decommission", "export"],
]
PAGES = ["/decommission", "/decommission/items", "/decommission/jobs/job_0_7.sh"]


def time_queries(folder: Path) -> None:
    dimout: list[str | Path] = [PROGRAMS / "dimout", "--json", "--data", folder]
    serve = [*dimout, "serve", "--listen", "127.0.0.1:0", "--web", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            link = json.loads(server.stdout.readline())["url"]
            # The first review is under way meanwhile, as one may be at any time.
            for command in COMMANDS:
                measured = measure(*dimout, *command, rounds=3, statuses=(0, 1))
                print(f"{measured.seconds * 1000:9.0f} ms  {' '.join(command)}")
                if command == ["audit"]:
                    print(f"{'':14}{json.loads(measured.output)['total']}")
            browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({}))
            browser.open(link).read()
            for page in PAGES:
                started = time.perf_counter()
                browser.open(link.split("/sign-in")[0] + page).read()
                print(f"{(time.perf_counter() - started) * 1000:9.0f} ms  GET {page}")
            status = Path(f"/proc/{server.pid}/status").read_text()
            print(f"coordinator's peak memory: {int(status.split('VmHWM:')[1].split()[0]) / 1000:.0f} MB")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=sized(100), help="each with 100 jobs and 1,002 items")
    parser.add_argument("--folder", type=Path, help="keep the store here, and use it again if it is there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        if not (folder / "dimout.db").exists():
            folder.mkdir(exist_ok=True)
            print(measure(PROGRAMS / "examples/big_checklists", folder, str(arguments.hosts)).output, end="")
        time_queries(folder)


if __name__ == "__main__":
    main()
