# ttnn needs Python 3.12 and numpy below 2, so it gets an environment of its own.
if ! ttnn_python=$(python3.12 -c 'import sys; print(sys.executable)' 2>/dev/null); then
    ttnn_python=$(PYENV_VERSION=3.12 pyenv which python3.12)
fi
.venv/bin/uv venv -q --allow-existing --python "$ttnn_python" .venv-ttnn
.venv/bin/uv pip install -q --compile-bytecode --python .venv-ttnn/bin/python -e '.[ttnn]'
