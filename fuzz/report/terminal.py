"""Writes text that may hold anything, such as a note or a compiler's message, where people read it."""

import re
import sys

import click

# Compilers colour their messages. Other control characters act on a terminal, and XML cannot hold them at all.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", _COLOUR.sub("", text.replace("\r\n", "\n")))


def echo(text: object, *, err: bool = False) -> None:
    click.echo(printable(str(text)), err=err)


def say(text: str) -> None:
    """Of a run in progress. It is one write, so that the lines of two threads do not mix."""
    sys.stderr.write(f"{printable(text)}\n")
    sys.stderr.flush()
