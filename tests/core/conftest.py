import json
import signal
import subprocess
import sys

import pytest


@pytest.fixture
def first_finding(tmp_path):
    """Runs a campaign until it has shrunk a finding, and ends it with Ctrl-C."""

    def run(*arguments):
        bounds = ["--seed", "1", "--cases", "100000", "-j", "1", "--json"]
        command = [sys.executable, "-m", "stridefuzz", "run", *arguments, *bounds]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            assert any(line.startswith("found ") for line in run.stderr)
            run.send_signal(signal.SIGINT)
            output, _ = run.communicate(timeout=60)
        (finding,) = json.loads(output)["findings"]
        assert run.returncode == 1
        return finding

    return run
