import os
from pathlib import Path

import pytest
from checkout import ROOT


@pytest.fixture(scope="session")
def ttnn_python():
    """The interpreter of the environment that .ci/install/ttnn.sh makes."""
    python = Path(os.environ.get("TTNN_PYTHON") or ROOT / ".venv-ttnn/bin/python")
    if not python.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no .venv-ttnn")
    return python
