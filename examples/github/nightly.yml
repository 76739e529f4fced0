# Copy to .github/workflows/. Four machines fuzz for an hour, and the last job says what is new.
name: stridefuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Backends, or files of kernels. requirements.txt names stridefuzz, with the extras that they need.
  TARGETS: c

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install -r requirements.txt
      - name: Fuzz
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # Findings (1) and untested targets (3) are for the last job to judge.
        run: |
          mkdir -p corpus
          read -ra targets <<< "$TARGETS"
          stridefuzz run "${targets[@]}" --time 1h --seed "$GITHUB_RUN_ID" --shard "$SHARD" --corpus corpus --out out \
            || [[ $? == [13] ]]
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: out
          overwrite: true
          retention-days: 3

  report:
    needs: fuzz
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install -r requirements.txt
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - name: Fail if anything is new, or was not tested
        run: >
          stridefuzz merge shards/* --out night
          --html night/report.html --junit night/junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: stridefuzz-night
          path: night
          overwrite: true
