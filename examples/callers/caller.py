"""Calls the tools of `toolgate demo` over gRPC: `TOOLGATE_TOKEN=… python caller.py [HOST:PORT]`, with admin's token.

Run `generate-python` first, which makes the `toolgate.v1` package from the .proto files.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import grpc

from toolgate.v1.common_pb2 import REASON_NOT_PREVIEWED, REASON_RATE_LIMITED, Reason
from toolgate.v1.gating_pb2 import CallToolRequest, CallToolResponse, ListToolsRequest
from toolgate.v1.gating_pb2_grpc import GatingServiceStub


class Gate:
    def __init__(self, channel: grpc.Channel, token: str) -> None:
        self.stub = GatingServiceStub(channel)
        self.options = {"metadata": [("authorization", f"Bearer {token}")], "timeout": 60}

    def tools(self) -> list[str]:
        return [tool.name for tool in self.stub.ListTools(ListToolsRequest(all=True), **self.options).tools]

    def call(self, name: str, arguments: dict[str, Any]) -> CallToolResponse:
        request = CallToolRequest(name=name, arguments_json=json.dumps(arguments))
        while True:
            # A gRPC error is never retried: the call may have run.
            answer: CallToolResponse = self.stub.CallTool(request, **self.options)
            if answer.refusal.reason != REASON_RATE_LIMITED:
                return answer
            time.sleep(answer.refusal.retry_after_ms / 1000)


def result(answer: CallToolResponse) -> Any:
    match answer.WhichOneof("outcome"):
        case "result":
            return json.loads(answer.result.text)
        case "refusal":
            sys.exit(f"{Reason.Name(answer.refusal.reason)}: {answer.refusal.message}")
        case _:
            sys.exit(f"the call is held: {answer}")


def connect(address: str) -> grpc.Channel:
    # A result can be 8 MiB, twice the default limit.
    options = [("grpc.max_receive_message_length", 16 << 20), ("grpc.enable_retries", 0)]
    files = [os.environ.get(f"TOOLGATE_TLS_{name}", "") for name in ("CA", "KEY", "CERT")]
    if not any(files):
        return grpc.insecure_channel(address, options)
    if not all(files):
        sys.exit("set all of TOOLGATE_TLS_CA, TOOLGATE_TLS_KEY and TOOLGATE_TLS_CERT, or none")
    ca, key, cert = (Path(file).read_bytes() for file in files)
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(ca, key, cert), options)


def draft_and_publish(gate: Gate) -> None:
    print("Tools:", ", ".join(gate.tools()))

    # A low-risk write runs at once. The CMS wants a new title each time.
    draft = {"site": "main", "section": "blog", "title": f"From Python {time.time_ns()}", "markdown": "Sent over gRPC."}
    page = result(gate.call("create_page_from_markdown", draft))["id"]
    print("Drafted page", page)

    # A refusal is an answer. Branch on its reason, as its message may change.
    answer = gate.call("publish_page", {"id": page, "confirm": True})
    if answer.refusal.reason != REASON_NOT_PREVIEWED:
        sys.exit(f"expected a refusal, but got {result(answer)}")
    print("Refused: preview it first")

    # A high-risk call takes two: one for the preview, which is for a person to read, and one to confirm it.
    answer = gate.call("publish_page", {"id": page})
    if not answer.HasField("preview"):
        sys.exit(f"expected a preview, but got {result(answer)}")
    print("Preview:", answer.preview.envelope_json)
    print("Published:", json.dumps(result(gate.call("publish_page", {"id": page, "confirm": True}))))


def main() -> None:
    token = os.environ.get("TOOLGATE_TOKEN") or sys.exit("set TOOLGATE_TOKEN to admin's token from `toolgate demo`")
    with connect(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7401") as channel:
        try:
            draft_and_publish(Gate(channel, token))
        except grpc.RpcError as error:
            sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
