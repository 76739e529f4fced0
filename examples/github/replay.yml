# Copy to .github/workflows/. Fixed bugs must stay fixed, and open ones must not change in silence.
name: stridefuzz replay

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # requirements.txt names stridefuzz, with the extra of each backend that has entries in the corpus.
      - run: python -m pip install -r requirements.txt pytest pytest-xdist
      - run: pytest corpus/ -n auto -rsx --stridefuzz-strict --junitxml replay.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: stridefuzz-replay
          path: replay.xml
          overwrite: true
