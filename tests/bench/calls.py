"""The coordinator's gRPC interface, called as another program would call it."""

from __future__ import annotations

import importlib
import json
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import REPOSITORY

# Imported so, the type check does not need the packages.
grpc = importlib.import_module("grpc")
descriptors, factory = (importlib.import_module(f"google.protobuf.{it}") for it in ("descriptor_pb2", "message_factory"))

SERVER_NAME = "coordinator.dimout.invalid"


class Calls:
    def __init__(self, data: Path) -> None:
        identity = json.loads((data / "identity.json").read_text())
        pem, folders = identity["pem"].encode(), [REPOSITORY / "proto/proto", REPOSITORY / "libs/model/proto"]
        credentials = grpc.ssl_channel_credentials(authority(identity["address"]), pem, pem)
        options = [("grpc.ssl_target_name_override", SERVER_NAME), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.secure_channel(identity["address"], credentials, [*options, ("grpc.max_receive_message_length", -1)])
        with tempfile.NamedTemporaryFile() as out:
            command = [sys.executable, "-m", "grpc_tools.protoc", "--include_imports", f"-o{out.name}"]
            subprocess.run([*command, *(f"-I{it}" for it in folders), *folders[0].glob("*.proto")], check=True)
            self.files = descriptors.FileDescriptorSet.FromString(out.read()).file
        self.messages = factory.GetMessages(self.files)

    def method(self, name: str) -> Callable[..., Any]:
        """`name` is like `inventory.Inventory/Show`. The request's fields are given by name."""
        package, _, rest = name.partition(".")
        service, _, method = rest.partition("/")
        services = (it for file in self.files if file.package == f"dimout.{package}" for it in file.service)
        found = next(it for one in services if one.name == service for it in one.method if it.name == method)
        request, reply = (self.messages[it[1:]] for it in (found.input_type, found.output_type))
        call = self.channel.unary_unary(f"/dimout.{name}", request.SerializeToString, reply.FromString)
        return lambda **fields: call(request(**fields))

    def paged(self) -> list[str]:
        """Every method that lists a page."""
        return [
            f"{file.package.removeprefix('dimout.')}.{service.name}/{method.name}"
            for file in self.files
            for service in file.service
            for method in service.method
            if "page" in self.messages[method.input_type[1:]].DESCRIPTOR.fields_by_name
        ]


def authority(address: str) -> bytes:
    """The last certificate that the benchmark's own coordinator shows."""
    command = ["openssl", "s_client", "-showcerts", "-alpn", "h2", "-connect", address]
    shown = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout.decode("latin-1")
    return (ssl.PEM_HEADER + shown.split(ssl.PEM_HEADER)[-1].split(ssl.PEM_FOOTER)[0] + ssl.PEM_FOOTER).encode()
