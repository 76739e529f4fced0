import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from stridefuzz import registry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRIDEFUZZ_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for name in marker.args:
            is_backend = name in registry.BUILT_IN
            if not (registry.is_installed(registry.load_backend(name)) if is_backend else shutil.which(name)):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr


@pytest.fixture
def cli(tmp_path):
    """Runs the command as a user would, in an empty folder."""

    def run(*arguments, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "stridefuzz", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
        )
        return Finished(done.args, done.returncode, done.stdout, done.stderr)

    return run
