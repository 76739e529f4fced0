"""Tells a user how to install what is missing."""

import shlex
import sys
from importlib.util import find_spec


def install_command(requirement: str) -> str:
    """An environment that uv has made has no pip."""
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, requirement])
