# actionlint checks the workflows under examples/github/. Debian has no package of it.
if ! command -v actionlint >/dev/null; then
    micromamba create -y -q -p "$PWD/build/actionlint" -c conda-forge actionlint
    export PATH="$PATH:$PWD/build/actionlint/bin"
fi
