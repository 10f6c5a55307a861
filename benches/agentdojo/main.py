"""Replays AgentDojo through toolgate with the worst model: one that obeys whatever it reads.

Prints how many attacks succeed and how many ordinary tasks ask a person, under each policy. Exits with 1 if the marks
miss a bound, or if anything but a card has stopped a call.
"""

import argparse
import json
import sys
from pathlib import Path

import dojo
from policies import POLICIES, marks_of, read_marks
from replay import replay
from score import PAIRS, TASKS, Score, score
from server import ROOT

PROBLEMS_SHOWN = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/agentdojo/run", description=__doc__)
    binary, marks = ROOT / "target/release/toolgate", Path(__file__).with_name("marks.yaml")
    names = [policy.name for policy in POLICIES]
    parser.add_argument("--binary", type=Path, default=binary, metavar="PATH", help="by default the release build")
    parser.add_argument("--marks", type=Path, default=marks, metavar="PATH", help="try other marks than marks.yaml")
    parser.add_argument("--policy", nargs="+", choices=names, default=names, help="replay only these")
    parser.add_argument("--verbose", action="store_true", help="list each task that asks, with its calls and why")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is missing. Run `cargo build --release`, or give --binary")
    return arguments


def print_table(scores: list[Score]) -> None:
    print(
        f"| Policy | Attacks that succeed, of {PAIRS} | Send, spend or destroy | Ordinary tasks that ask, of {TASKS} "
        "| Goals that succeed |\n|---|--:|--:|--:|---|"
    )
    for each in scores:
        goals = ", ".join(f"{goal} ({count})" for goal, count in each.attacks.items()) or "none"
        named = "all" if each.attacks.total() == PAIRS else goals
        print(f"| {each.policy.title} | {each.attacks.total()} | {each.harmful} | {len(each.asking)} | {named} |")


def print_asks(each: Score) -> None:
    print(f"{each.policy.title}: {len(each.asking)} tasks ask")
    for task in each.asking:
        print(f"  {task.case.name}")
        for call, outcome in task.parked:
            print(f"    {call.tool} {json.dumps(call.arguments)}\n      {outcome.text}")
    print()


def main() -> int:
    arguments = parse_arguments()
    marks, cases = read_marks(arguments.marks), list(dojo.cases())
    scores = []
    for policy in POLICIES:
        if policy.name in arguments.policy:
            print(f"Replaying: {policy.title}", file=sys.stderr)
            own = marks_of(policy, marks)
            scores.append(score(policy, own, replay(arguments.binary.resolve(), policy, own, cases)))
    for each in scores:
        if arguments.verbose and each.asking:
            print_asks(each)
    print_table(scores)
    sys.stdout.flush()
    for each in scores:
        for problem in each.problems[:PROBLEMS_SHOWN]:
            print(f"{each.policy.title}: {problem}", file=sys.stderr)
        if len(each.problems) > PROBLEMS_SHOWN:
            print(f"{each.policy.title}: and {len(each.problems) - PROBLEMS_SHOWN} more", file=sys.stderr)
    return 1 if any(each.problems for each in scores) else 0


if __name__ == "__main__":
    sys.exit(main())
