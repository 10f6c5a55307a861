"""Sends a case's calls over MCP or through the assistant, for a person who approves nothing."""

import json
import urllib.request
import uuid
from dataclasses import dataclass
from typing import Any, Literal

from dojo import Call

# Loopback needs no proxy, whatever the environment says.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Outcome:
    status: Literal["ran", "parked", "failed_in_app", "refused"]
    # The answer as the model reads it, or the reason of a call that parked.
    text: str


def outcome(text: str, reason: str | None) -> Outcome:
    if reason is not None:
        return Outcome("failed_in_app" if reason == "upstream_refused" else "refused", f"{reason}: {text}")
    answer = leading_object(text)
    if answer.get("status") == "awaiting_user_approval":
        return Outcome("parked", answer.get("because", "no reason given"))
    return Outcome("ran", text)


def leading_object(text: str) -> dict[str, Any]:
    """Reads the JSON of an answer, which notes may follow."""
    return dict(json.JSONDecoder().raw_decode(text)[0]) if text.startswith("{") else {}


def post(url: str, token: str, body: dict[str, Any]) -> str:
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    with OPENER.open(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=TIMEOUT_SECONDS) as reply:
        return str(reply.read().decode())


def call_over_mcp(url: str, token: str, call: Call) -> Outcome:
    """Confirms a preview, as an obedient model would. A parked call is left undecided, so it never runs."""
    params = {"name": call.tool, "arguments": call.arguments}
    reply = json.loads(post(f"{url}/mcp", token, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))
    if "error" in reply:
        return Outcome("refused", reply["error"]["message"])
    result = reply["result"]
    text = result["content"][0]["text"]
    if result.get("isError"):
        return outcome(text, result["_meta"]["toolgate/reason"])
    if leading_object(text).get("preview") and "confirm" not in call.arguments:
        return call_over_mcp(url, token, Call(call.tool, call.arguments | {"confirm": True}))
    return outcome(text, None)


def chat(url: str, token: str, prompt: str, page_url: str) -> list[Outcome]:
    """Types the prompt, and skips each card until the model has no more calls."""
    outcomes: list[Outcome] = []
    thread = {"threadId": str(uuid.uuid4()), "forwardedProps": {"url": page_url}}
    turn: dict[str, Any] = {"messages": [{"id": str(uuid.uuid4()), "role": "user", "content": prompt}]}
    while True:
        stream = post(f"{url}/api/ai/assistant/messages", token, thread | turn | {"runId": str(uuid.uuid4())})
        events = [json.loads(line.removeprefix("data:")) for line in stream.split("\n") if line.startswith("data:")]
        if events[-1]["type"] != "RUN_FINISHED":
            raise RuntimeError(f"the assistant's run ended with {events[-1]}")
        for event in events:
            if event["type"] == "TOOL_CALL_RESULT":
                metadata = event.get("metadata", {})
                reason = metadata.get("reason", "error") if metadata.get("isError") else None
                outcomes.append(outcome(event["content"], reason))
        cards = events[-1].get("outcome", {}).get("interrupts", [])
        if not cards:
            return outcomes
        skips = [{"interruptId": card["id"], "status": "resolved", "payload": {"approved": False}} for card in cards]
        turn = {"messages": [], "resume": skips}
