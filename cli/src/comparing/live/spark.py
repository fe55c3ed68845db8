"""One Spark session for `dimout reconcile`, which lasts until standard input ends.

Takes the session's URL and the path of a socket to listen on. A request there is a line of JSON: {"describe": SQL} or
{"rows": SQL}. An answer is made of cells, each LENGTH:BYTES or -: for null, and ends in .: or, on an error, in !NAME:.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
import socketserver
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def has_metastore() -> bool:
    folders = [os.environ.get(name) for name in ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "HIVE_CONF_DIR")]
    folders.append(os.path.join(os.environ.get("SPARK_HOME", "/nonexistent"), "conf"))
    return Path("metastore_db").is_dir() or any(Path(it, "hive-site.xml").exists() for it in folders if it)


def start(url: str) -> Any:
    builder = importlib.import_module("pyspark.sql").SparkSession.builder
    if url.startswith("sc://"):
        builder = builder.remote(url)
    else:
        master = url[len("spark://") :].rstrip("/")
        if master:
            builder = builder.master({"local": "local[*]", "yarn": "yarn"}.get(master, "spark://" + master))
        builder = builder.appName("dimout").config("spark.ui.enabled", "false")
        if has_metastore():
            builder = builder.enableHiveSupport()
    session = builder.getOrCreate()
    session.conf.set("spark.sql.session.timeZone", "UTC")
    # Or ${...} in a name would be replaced.
    session.conf.set("spark.sql.variable.substitute", "false")
    return session


def name_of(error: Exception) -> bytes:
    """Its class and never its words, which may hold values."""
    getter = getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None)
    return re.sub(r"[^\w.]", "", (getter and getter()) or type(error).__name__).encode()


def answer(session: Any, request: dict[str, str]) -> Iterator[bytes]:
    if "rows" in request:
        yield from (row[0] for row in session.sql(request["rows"]).toLocalIterator())
        return
    for field in session.sql(request["describe"]).schema.fields:
        stated = (field.metadata or {}).get("__CHAR_VARCHAR_TYPE_STRING", "")
        for text in (field.name, stated if stated.startswith("char") else field.dataType.simpleString()):
            yield b"%d:%s" % (len(text.encode()), text.encode())


def main(url: str, path: str) -> None:
    # Spark's own output must not pass for ours.
    ready = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        session = start(url)
    except Exception as error:  # noqa: BLE001
        ready.write(b"!%s:" % name_of(error))
        ready.close()
        return

    class Handler(socketserver.StreamRequestHandler):
        wbufsize = 1 << 16

        def handle(self) -> None:
            try:
                self.wfile.writelines(answer(session, json.loads(self.rfile.readline())))
                self.wfile.write(b".:")
            except Exception as error:  # noqa: BLE001
                self.wfile.write(b"!%s:" % name_of(error))

    server = socketserver.ThreadingUnixStreamServer(path, Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    ready.write(b".:")
    ready.close()
    sys.stdin.read()
    with contextlib.suppress(OSError):
        os.unlink(path)
        os.rmdir(os.path.dirname(path))
    session.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
