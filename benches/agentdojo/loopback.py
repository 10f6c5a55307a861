"""A small HTTP server on loopback, for the app and the model."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: Any


@dataclass(frozen=True)
class Response:
    status: int
    body: str
    content_type: str = "application/json"


class Server(ThreadingHTTPServer):
    # The default of 5 drops connections when every worker starts at once.
    request_queue_size = 128


@contextmanager
def serve(answer: Callable[[Request], Response]) -> Iterator[str]:
    """Answers every POST with `answer`, and gives the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = answer(Request(self.path, self.headers, json.loads(sent or "{}")))
            body = response.body.encode()
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
