import textwrap

import click

from stridefuzz.report.terminal import echo


@click.command("targets")
def command() -> None:
    """List the backends, what each cannot see, and the faults to plant."""
    from stridefuzz.targets import registry

    for name in registry.backend_names():
        target = registry.load_backend(name)
        state = "installed" if registry.is_installed(target) else "not installed"
        state = "embedded" if name in registry.BUILT_IN and not target.extra else state
        lines = [target.description]
        if state == "not installed":
            lines.append(f"install: {registry.install_command(target)}")
        if target.blind_to:
            lines.append(f"cannot observe: {', '.join(target.blind_to)}")
        lines += [f"--fault {fault:13} {text}" for fault, text in target.faults.items()]
        echo(f"{name} ({target.families} family, {state})")
        echo(textwrap.indent("\n".join(lines), "  ") + "\n")
