"""Prints what comes first of each target in wrappers.py. A mock GPU lasts as long as its process."""

import json
import sys
from pathlib import Path

from inprocess import checker, drawn_cases

from stridefuzz.backends.torch import backend
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.judge.substance import why_nothing_is_compared
from stridefuzz.targets.registry import load_file

TARGETS = load_file(Path(__file__).with_name("wrappers.py"))


def first_verdict(target):
    own = checker(target)
    try:
        for case in drawn_cases(target, 160)[::4]:
            if verdict := own.probe(case).verdict:
                return "\n".join(str(bug.symptoms[0]) for bug in verdict.bugs)
        return why_nothing_is_compared(own.expect(case)) or "passes"
    except StridefuzzError as error:
        return f"exit {error.exit_status}: {error}"


def on_the_path_of_a_card(names):
    """The mock GPU stands in for a real one, and runs each launch by itself."""
    from stridefuzz.backends.torch.card import OnCard

    with backend.torch_device().with_a_gpu():
        card = OnCard()
        backend.torch_device = lambda: card
        return {name: first_verdict(TARGETS[name]) for name in names}


if __name__ == "__main__":
    verdicts = {name: first_verdict(target) for name, target in TARGETS.items()}
    print(json.dumps({"cpu": verdicts, "gpu": on_the_path_of_a_card(sys.argv[1:])}))
