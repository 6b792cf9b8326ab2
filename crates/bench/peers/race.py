"""Finds the fastest of several configurations, stopping each as soon as it has lost."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

Findings = dict[str, float]


@dataclass(frozen=True)
class Trial:
    """A call to time, and how to get `objective`, `score` or `reading` from its result afterwards."""

    call: Callable[[], Any]
    assess: Callable[[Any], Findings] = lambda _: {}


# Each configuration by name, as the untimed work that sets its trial up.
Entrants = dict[str, Callable[[], Trial]]


@dataclass(frozen=True)
class Rules:
    """When a trial is stopped or repeated, and which objective it must reach."""

    cap: float
    optimum: float | None
    tolerance: float
    repeats: int
    repeat_seconds: float


@dataclass(frozen=True)
class Outcome:
    """How a configuration did. If it did not finish, `seconds` is when it was stopped."""

    name: str
    seconds: float
    finished: bool
    findings: Findings = field(default_factory=dict)

    def misses(self, rules: Rules) -> bool:
        """Tell whether it stopped short of the optimum."""
        if rules.optimum is None or "objective" not in self.findings:
            return False
        return not abs(self.findings["objective"] - rules.optimum) <= rules.tolerance * abs(rules.optimum)


def fastest(entrants: Entrants, rules: Rules) -> Outcome | None:
    """Return the fastest outcome at the optimum; failing that one that missed it; failing that one that was stopped."""
    outcomes: list[Outcome] = []
    limit = rules.cap
    for name, set_up in entrants.items():
        outcome = _attempt(name, set_up, rules, limit)
        remark = outcome.findings if outcome.finished else "stopped"
        print(f"  {name}: {outcome.seconds:.3f} s {remark}", file=sys.stderr)
        outcomes.append(outcome)
        if outcome.finished and not outcome.misses(rules):
            # A quick call is never stopped, since a repeat may be faster than its first run.
            limit = min(limit, max(outcome.seconds, rules.repeat_seconds))
    return min(outcomes, key=lambda each: (not each.finished, each.misses(rules), each.seconds), default=None)


def _attempt(name: str, set_up: Callable[[], Trial], rules: Rules, limit: float) -> Outcome:
    """Run a trial in a forked process, which shares the loaded data and can be killed in mid-call."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_perform, args=(set_up, rules, sender))
    child.start()
    sender.close()
    group = receiver.recv()
    try:
        receiver.recv()
        if not receiver.poll(limit):
            return Outcome(name, limit, finished=False)
        receiver.recv()
        seconds, findings = receiver.recv()
        return Outcome(name, seconds, finished=True, findings=findings)
    finally:
        os.killpg(group, signal.SIGKILL)
        child.join()


def _perform(set_up: Callable[[], Trial], rules: Rules, sender: Connection) -> None:
    """Send the process group, a mark before and after the first call, and then the best time and the findings."""
    os.setpgrp()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sender.send(os.getpgrp())
    trial = set_up()
    sender.send("started")
    times: list[float] = []
    while len(times) < rules.repeats and sum(times) < rules.repeat_seconds:
        start = time.perf_counter()
        result = trial.call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            sender.send("finished")
    sender.send((min(times), trial.assess(result)))
