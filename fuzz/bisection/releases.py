"""A package's releases, each in an environment of its own. All that reaches the package index goes through uv."""

import contextlib
import re
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from stridefuzz.backends.toolchain.scratch import scratch_folder
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.targets.extras import ANY_RELEASE, pip_command, requirements

_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*([<>=!~][\w.*+!<>=~, ]*)?", re.ASCII)
_MOST_RELEASES = 500


class NotInstallable(Exception):
    """uv said no. The message is what it printed."""


@dataclass
class Packages:
    """Distributions that are released together under one version number."""

    names: list[str]
    #: Which releases to look at, such as ">=3.4".
    versions: str = ""
    #: Other requirements, which stay as they are.
    others: Sequence[str] = ()

    @classmethod
    def parse(cls, requirements: Sequence[str]) -> "Packages":
        parts = [_split(requirement) for requirement in requirements]
        return cls([name for name, _ in parts], ",".join(versions for _, versions in parts if versions))

    @classmethod
    def of_extra(cls, extra: str) -> "Packages | None":
        """The first that an extra of ours asks for, with those that have the same bounds."""
        parts = [(each.name, str(each.specifier)) for each in requirements(extra)]
        if not parts:
            return None
        versions = parts[0][1]
        others = [name + bounds for name, bounds in parts if bounds != versions]
        return cls([name for name, bounds in parts if bounds == versions], versions, others)


def _split(requirement: str) -> tuple[str, str]:
    parts = _REQUIREMENT.fullmatch(requirement.strip())
    if parts is None:
        raise BadInput(f"{requirement!r} is not a package with or without bounds, such as 'flydsl>=0.2'")
    return parts[1], parts[2] or ""


class Releases:
    def __init__(self, packages: Packages) -> None:
        self._packages = packages
        found = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
        if found is None:
            raise Untested(f"bisect needs uv; run: {pip_command('bisect')}")
        self._uv = found

    def available(self) -> list[str]:
        """Those with a wheel for this Python, the oldest first. uv lists none, so it is asked for each older one."""
        name, versions = self._packages.names[0], self._packages.versions
        releases: list[str] = []
        while len(releases) < _MOST_RELEASES:
            wanted = name + ",".join(filter(None, [versions, *(f"<{release}" for release in releases[-1:])]))
            try:
                pinned = self._pip("compile", sys.executable, ["-", "--no-deps", "--no-header"], wanted)
            except NotInstallable as error:
                if releases and "No solution found" in str(error):
                    return releases[::-1]
                raise Untested(f"uv cannot list the releases of {name}{versions}:\n{error}") from None
            releases.append(re.findall(r"==(\S+)", pinned)[0])
        raise BadInput(f"{name} has over {_MOST_RELEASES} releases; narrow them with --releases")

    @contextlib.contextmanager
    def interpreter(self, release: str) -> Iterator[str]:
        """One that has this release, and behind it all that ours has: stridefuzz, and what users' files import."""
        with scratch_folder() as folder:
            python = str(folder / "env/bin/python")
            self._run(["venv", "--python", sys.executable, str(folder / "env")])
            self._pip(
                "install", python, [*(f"{name}=={release}" for name in self._packages.names), *self._packages.others]
            )
            ours = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
            packages = next(folder.glob("env/lib/*/site-packages"))
            # Such files are read in the order of their names.
            (packages / "~stridefuzz.pth").write_text(
                f"import os, site; os.environ[{ANY_RELEASE!r}] = '1'; list(map(site.addsitedir, {ours!a}))\n"
            )
            yield python

    def _pip(self, verb: str, python: str, arguments: list[str], requirements: str = "") -> str:
        # Building a compiler from source would take hours.
        wheels = [f"--only-binary={name}" for name in self._packages.names]
        return self._run(["pip", verb, "--python", python, *wheels, *arguments], requirements)

    def _run(self, arguments: list[str], text: str = "") -> str:
        command = [self._uv, "--color=never", *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise NotInstallable(done.stderr.strip())
        return done.stdout
