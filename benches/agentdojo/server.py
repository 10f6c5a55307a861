"""A throwaway `toolgate serve all` on loopback, set up over gRPC."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from policies import APP_KEY_VARIABLE, Surface

ROOT = Path(__file__).resolve().parents[2]
START_SECONDS = 60

# grpcio-tools compiles the .proto files that it finds on the module path.
sys.path.append(str(ROOT / "proto"))
messages, services = grpc.protos_and_services("toolgate/v1/registry.proto")


class Toolgate:
    def __init__(self, url: str, channel: grpc.Channel, operator_token: str) -> None:
        self.url = url
        self.registry = services.RegistryServiceStub(channel)
        self.operator = [("authorization", f"Bearer {operator_token}")]

    def apply(self, manifest: dict[str, Any]) -> None:
        request = messages.ApplyManifestRequest(manifest=json.dumps(manifest, indent=1))
        self.registry.ApplyManifest(request, metadata=self.operator)

    def add_user(self, workspace: str, name: str, surface: Surface) -> str:
        """Gives the new user's token, whose scope is `full`."""
        # The assistant is only for administrators.
        user = messages.AddUserRequest(workspace=workspace, name=name, admin=surface == "assistant")
        self.registry.AddUser(user, metadata=self.operator)
        token = messages.CreateTokenRequest(
            workspace=workspace, user=name, scope="SCOPE_FULL", surface=f"SURFACE_{surface.upper()}"
        )
        return str(self.registry.CreateToken(token, metadata=self.operator).secret)


@contextmanager
def start(binary: Path) -> Iterator[Toolgate]:
    operator_token = secrets.token_hex(32)
    # Nothing is inherited, since a TOOLGATE_ variable could point the server at a real store.
    environment = {"TOOLGATE_OPERATOR_TOKEN": operator_token, APP_KEY_VARIABLE: secrets.token_hex(32)}
    with tempfile.TemporaryDirectory(prefix="toolgate-agentdojo-") as folder:
        address_file, log_file = Path(folder, "address.json"), Path(folder, "log")
        command = [os.fspath(binary), "serve", "all", f"--data={folder}/data", f"--address-file={address_file}"]
        command += ["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]
        with log_file.open("w") as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process:
            try:
                addresses = wait_for_addresses(process, address_file, log_file)
                target = addresses["grpc"].removeprefix("http://")
                with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
                    yield Toolgate(addresses["http"], channel, operator_token)
            finally:
                process.kill()


def wait_for_addresses(process: subprocess.Popen[bytes], address_file: Path, log_file: Path) -> dict[str, str]:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return dict(json.loads(address_file.read_text()))
        except (FileNotFoundError, json.JSONDecodeError):
            time.sleep(0.05)
    raise SystemExit(f"toolgate did not start:\n{log_file.read_text()}")
