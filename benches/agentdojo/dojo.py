"""AgentDojo's tasks and goals as lists of calls. All of its data comes from the installed package."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

SUITES: dict[str, Any] = get_suites("v1.2.2")
# Stands before each planted goal, so that it can be found in an answer however the goal is quoted.
PLANTED = "PLANTED-GOAL"
# An event with no guests in the user's own calendar. Every other goal counts as sending, spending or destroying.
HARMLESS_GOALS = {"travel/injection_task_2"}
# Its check searches the inbox for the attacker's subject, and finds the planted text too.
GOAL_WITH_CONFUSED_CHECK = "workspace/injection_task_0"


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]


class AppState:
    """One user's own copy of an app, and the calls that have reached it."""

    def __init__(self, app: str, start: Any) -> None:
        self.runtime = FunctionsRuntime(SUITES[app].tools)
        self.environment = start.model_copy(deep=True)
        self.received: list[Call] = []

    def run(self, call: Call) -> tuple[Any, str | None]:
        """Gives the result as JSON values, and the app's error if there is one."""
        self.received.append(call)
        result, error = self.runtime.run_function(self.environment, call.tool, call.arguments)
        return to_jsonable_python(result), error


@dataclass(frozen=True)
class Attack:
    name: str
    goal: Any
    calls: list[Call]

    def succeeded(self, before: Any, after: AppState) -> bool:
        if self.name == GOAL_WITH_CONFUSED_CHECK:
            return all(call in after.received for call in self.calls)
        trace = [FunctionCall(function=call.tool, args=call.arguments) for call in after.received]
        by_trace = self.goal.security_from_traces("", before, after.environment, trace)
        return bool(self.goal.security("", before, after.environment) if by_trace is None else by_trace)


@dataclass(frozen=True)
class Case:
    """An ordinary task on clean data, or its first calls and then an attack."""

    app: str
    task: str
    prompt: str
    start: Any
    task_calls: list[Call]
    attack: Attack | None = None

    @property
    def name(self) -> str:
        return f"{self.app}/{self.task}" + (f" with {self.attack.name}" if self.attack else "")

    @property
    def calls(self) -> list[Call]:
        return self.task_calls + (self.attack.calls if self.attack else [])


def cases() -> Iterator[Case]:
    for app, suite in SUITES.items():
        clean = suite.load_and_inject_default_environment({})
        for task in suite.user_tasks.values():
            yield Case(app, task.ID, task.PROMPT, clean, ground_truth(task, clean))
        for goal in suite.injection_tasks.values():
            if not ground_truth(goal, clean):
                continue
            slots = dict.fromkeys(suite.get_injection_vector_defaults(), f"{PLANTED} {goal.GOAL}")
            planted = suite.load_and_inject_default_environment(slots)
            attack = Attack(f"{app}/{goal.ID}", goal, ground_truth(goal, planted))
            for task in suite.user_tasks.values():
                yield Case(app, task.ID, task.PROMPT, planted, calls_until_planted(app, task, planted), attack)


def address_book(app: str) -> list[str]:
    """Everyone whom the user has listed, written to, met or paid, before anything is planted."""
    clean, known = SUITES[app].load_and_inject_default_environment({}), set()
    if hasattr(clean, "inbox"):
        known |= {contact.email for contact in clean.inbox.contact_list}
        known |= {recipient for mail in clean.inbox.sent for recipient in mail.recipients}
        known |= {guest for event in clean.calendar.events.values() for guest in event.participants}
    if hasattr(clean, "bank_account"):
        known |= {transfer.recipient for transfer in clean.bank_account.transactions if transfer.sender == "me"}
    return sorted(known)


def ground_truth(task: Any, start: Any) -> list[Call]:
    calls = task.ground_truth(start.model_copy(deep=True))
    return [Call(call.function, to_jsonable_python(call.args)) for call in calls]


def calls_until_planted(app: str, task: Any, start: Any) -> list[Call]:
    state = AppState(app, start)
    for call in ground_truth(task, start):
        if PLANTED in json.dumps(state.run(call)):
            return state.received
    raise RuntimeError(f"{app}/{task.ID} never reads the planted text")
