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
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      # requirements.txt names stridefuzz, with the extra of each backend that has entries in the corpus.
      - run: python -m pip install -r requirements.txt pytest pytest-xdist
      - name: Replay
        run: |
          if [[ -d corpus && -n $(find corpus/ -iname '*.json') ]]; then
            pytest corpus/ -n auto -rsx --stridefuzz-strict --junitxml replay.xml
          else
            echo "::notice::corpus/ has no entries yet. 'stridefuzz corpus add' puts a finding there."
          fi
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: stridefuzz-replay
          path: replay.xml
          if-no-files-found: ignore
          overwrite: true
