"""The packages that each extra asks for, from our own metadata, and whether the installed releases are among them."""

import os
from importlib.metadata import distributions, requires
from typing import TYPE_CHECKING

from stridefuzz.backends.installing import install_command
from stridefuzz.oracles.case.errors import Untested

if TYPE_CHECKING:
    from packaging.requirements import Requirement

#: Set to try releases outside the bounds, as `bisect` does.
ANY_RELEASE = "STRIDEFUZZ_ANY_RELEASE"


def pip_command(extra: str) -> str:
    return install_command(f"stridefuzz[{extra}]")


def requirements(extra: str) -> list["Requirement"]:
    # Only a target with an extra should pay for the import.
    from packaging.requirements import Requirement

    listed = map(Requirement, requires("stridefuzz") or ())
    return [each for each in listed if each.marker and each.marker.evaluate({"extra": extra})]


def require_supported(extra: str) -> None:
    """Raises `Untested` for a release outside the bounds. A build of one's own, which pip does not know, passes."""
    for wanted in requirements(extra) if extra and not os.environ.get(ANY_RELEASE) else ():
        found = next(iter(distributions(name=wanted.name)), None)
        if found and (broken := [bound for bound in wanted.specifier if not bound.contains(found.version, True)]):
            age = "new" if broken[0].operator.startswith("<") else "old"
            raise Untested(
                f"{wanted.name} {found.version} is too {age}: stridefuzz needs {wanted.name}{wanted.specifier}; "
                f"run: {pip_command(extra)}  # or set {ANY_RELEASE}=1 to try it anyway"
            )
