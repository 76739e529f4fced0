"""Runs a case in a fork, which takes any damage to the heap with it."""

import os
import pickle
from collections.abc import Callable

from stridefuzz.backends.toolchain.process import Ending, Wording
from stridefuzz.oracles.case.exchange import Outcome


def apart(run: Callable[[], Outcome]) -> Outcome:
    ours, theirs = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with os.fdopen(theirs, "wb") as pipe:
                try:
                    pickle.dump(run(), pipe)
                except Exception as error:
                    pickle.dump(error, pipe)
        finally:
            os._exit(0)
    os.close(theirs)
    with os.fdopen(ours, "rb") as pipe:
        sent = pipe.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        return Outcome.of(Ending(status).incident(Wording("the kernel")))
    if isinstance(outcome := pickle.loads(sent), Exception):
        raise outcome
    return outcome
