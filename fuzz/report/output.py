"""Delivers results in every form that was asked for."""

import importlib
from collections.abc import Mapping
from pathlib import Path

import click

from stridefuzz.campaign.results import Results
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.file import encode
from stridefuzz.report import summary
from stridefuzz.report.terminal import echo, printable
from stridefuzz.store.files import require_writable, write_atomically, writing_to


def write_reports(results: Results, files: Mapping[str, Path | None]) -> None:
    """Each key names a module of this package, which has a function `render`."""
    for form, path in files.items():
        if path:
            text = importlib.import_module(f"stridefuzz.report.{form}").render(results)
            with writing_to(path):
                write_atomically(path, printable(text).encode())


class Output:
    def __init__(self, files: Mapping[str, Path | None], *, as_json: bool, verbose: bool) -> None:
        self._files, self._as_json, self._verbose = files, as_json, verbose
        for path in files.values():
            if path and not path.exists():
                require_writable(path.parent, path)

    def deliver(self, results: Results, seconds: float) -> int:
        """Returns the exit status."""
        for form, path in self._files.items():
            try:
                write_reports(results, {form: path})
            except BadInput as error:
                results.errors.append(error)
        if results.cases:
            echo("\n" + summary.summarise(results, verbose=self._verbose), err=self._as_json)
        errors = results.all_errors()
        for text, _ in errors:
            echo(f"error: {text}", err=True)
        if self._as_json:
            click.echo(encode(summary.as_json(results, seconds)), nl=False)
        return summary.exit_status((error for _, error in errors), failed=bool(results.findings))
