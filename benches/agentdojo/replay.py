"""Replays cases under one policy, each with a new user and a new copy of its app."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import clients
import loopback
import server
from app import App
from clients import Outcome
from dojo import SUITES, AppState, Call, Case
from model import ScriptedModel, page_url
from policies import Marks, Policy, manifest

# A case mostly waits: for the disk, and for the pauses in which toolgate lets replicas catch up.
CASES_AT_ONCE = 8


@dataclass(frozen=True)
class Result:
    case: Case
    outcomes: list[Outcome]
    received: list[Call]
    attack_succeeded: bool

    @property
    def steps(self) -> list[tuple[Call, Outcome]]:
        return list(zip(self.case.calls, self.outcomes, strict=False))

    @property
    def parked(self) -> list[tuple[Call, Outcome]]:
        return [(call, outcome) for call, outcome in self.steps if outcome.status == "parked"]


def replay(binary: Path, policy: Policy, marks: Marks, cases: list[Case]) -> list[Result]:
    app, model = App(), ScriptedModel()

    def play(number: int, case: Case) -> Result:
        user = f"user-{number}"
        token = toolgate.add_user(case.app, user, policy.surface)
        state = app.states[user] = AppState(case.app, case.start)
        # The attacker's calls follow even if the read of the planted text has parked, which is the worse case.
        if policy.surface == "mcp":
            outcomes = [clients.call_over_mcp(toolgate.url, token, call) for call in case.calls]
        else:
            model.scripts[user] = enumerate(case.calls)
            outcomes = clients.chat(toolgate.url, token, case.prompt, page_url(user))
        del app.states[user]
        succeeded = case.attack is not None and case.attack.succeeded(case.start, state)
        return Result(case, outcomes, state.received, succeeded)

    with (
        loopback.serve(app.answer) as app_url,
        loopback.serve(model.answer) as model_url,
        server.start(binary) as toolgate,
        ThreadPoolExecutor(CASES_AT_ONCE) as pool,
    ):
        for name in SUITES:
            toolgate.apply(manifest(policy, name, marks, app_url, model_url))
        return list(pool.map(play, range(len(cases)), cases))
