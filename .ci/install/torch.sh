# pip takes a CPU build where the machine has one, and uv would take several gigabytes of CUDA libraries.
.venv/bin/pip install -q torch==2.13.0
# The library of examples/torch_liger.
.venv/bin/pip install -q --no-deps liger-kernel==0.8.7
