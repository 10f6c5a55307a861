"""A model on OpenAI's chat API that makes each chat's scripted calls, one in a turn, whatever they return."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dojo import Call
from loopback import Request, Response


def page_url(user: str) -> str:
    """Many chats have the same prompt, so the page in view tells the model whose chat it is."""
    return f"/chat-of/{user}"


class ScriptedModel:
    def __init__(self) -> None:
        self.scripts: dict[str, Iterator[tuple[int, Call]]] = {}

    def answer(self, request: Request) -> Response:
        user = re.findall(r"/chat-of/([\w-]+)", json.dumps(request.body["messages"]))[0]
        step = next(self.scripts[user], None)
        if step is None:
            return stream({"content": "Done."}, "stop")
        number, call = step
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        tool_call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        return stream({"tool_calls": [tool_call]}, "tool_calls")


def stream(delta: dict[str, Any], finish_reason: str) -> Response:
    chunk = {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish_reason}]}
    return Response(200, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", "text/event-stream")
