"""The command line."""

import importlib
import os
import pkgutil
import sys

import click

from stridefuzz import commands
from stridefuzz.commands.shared.options import INTERRUPTED
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.report.terminal import echo

#: The modules of `stridefuzz.commands`. Each defines `command`, and imports heavy things only inside it.
COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__) if not module.ispkg]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"stridefuzz.commands.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except StridefuzzError as error:
            echo(f"error: {error}", err=True)
            sys.exit(error.exit_status)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except OSError as error:
            # What is left in the buffer of a full standard output would fail again on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            echo(f"error: {error.filename or 'cannot write the output'}: {error.strerror or error}", err=True)
            sys.exit(BadInput.exit_status)
        except Exception as error:
            # Python would exit with 1, which means a finding.
            sys.excepthook(type(error), error, error.__traceback__)
            echo("error: a fault of stridefuzz itself; please report it", err=True)
            sys.exit(StridefuzzError.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="stridefuzz")
def main() -> None:
    """A differential fuzzer for data movement on accelerators.

    Exit status: 0 nothing new, 1 a finding, 2 bad usage or input, 3 something was not tested.
    """
