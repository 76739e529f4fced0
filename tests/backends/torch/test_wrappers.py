import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = [pytest.mark.needs("triton", "torch"), pytest.mark.slow]

HERE = Path(__file__).parent
EXTENSION = """
#include <Python.h>
static PyObject *launch(PyObject *module, PyObject *tensor) { BODY; }
static PyMethodDef methods[] = {{"launch", launch, METH_O, "DOC"}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", 0, -1, methods};
PyMODINIT_FUNC PyInit_NAME(void) { return PyModule_Create(&module); }
"""
EXTENSIONS = {
    # Like one that does not check for errors, it does nothing without a GPU.
    "planted_extension": ("Py_RETURN_NONE", "calls cudaLaunchKernel"),
    "planted_binding": ('return PyErr_Format(PyExc_RuntimeError, "x must be on a GPU")', ""),
}
RIGHT = """right moved_tensor left_out in_place rounded_as_torch_allows typed last_is_unspecified huge queries bfloat
pointer_table tuned backward_right module_under_autocast descriptors list_of_tensors""".split()  # noqa: SIM905
ON_THE_ENGINE = {
    **dict.fromkeys(RIGHT, "passes"),
    "not_contiguous": r"(overread|mismatch): ",
    "load_too_wide": r"overread: a read of 4 bytes, just past the end of x .* at wrappers.py:\d+: tl.store",
    "store_too_wide": r"overrun: a write of 4 bytes ends 4 bytes past the end of the tensor y ",
    "load_past_a_temporary": r"overread: a read of 4 bytes ends 4 bytes past the end of the tensor x ",
    "store_too_narrow": r"unwritten: result\[\d+\] was never written",
    "wraps_in_its_own_tensor": r"overrun: .* before the start of the tensor y: .* wrapped at 32 bits",
    "leak": r"uninitialised: result\[\d+\] is made from bytes that nothing wrote",
    "host_tensor": r"crash: .* copy_kernel is given a CPU tensor as y",
    "wrong_shape": r"mismatch: result has the shape \(1, (\d+)\), expected \(\1,\)",
    "wrong_dtype": r"mismatch: result has the dtype int32, expected float32",
    "wrong_in_a_dictionary": r"mismatch: result\[1\]\['y'\]\[0\] is ",
    "clobber": r"clobber: .* of the input x changed.* at wrappers.py",
    "clobber_by_torch": r"clobber: .* of the input x changed",
    "not_in_place": r"unwritten: x\[0\]",
    "wrong_in_place": r"mismatch: x\[0\][^\n]*$",
    "raises": r"crash: the function raised RuntimeError: shape .* at wrappers.py:\d+: raises",
    "rounded": r"mismatch: .* the least tolerance that passes is atol=\S+, or rtol=\S+e-0[67], or ulps=\d+",
    "custom_operator": r"unwritten: result",
    "pointer_to_a_dead_tensor": r"overread: a read of 4 bytes goes to memory that was freed",
    "race": r"race: nothing orders another block's write of byte 0 of the tensor y",
    "false_assumption": r"promise: what the kernel assumes is false",
    "one_bad_configuration": r"mismatch: result\[0\]",
    "trial_not_undone": r"mismatch: result\[0\]",
    "backward_not_contiguous": r"(overread: .* of grad|mismatch: x.grad)",
    "forgotten_return": r"the reference writes no output and returns nothing",
    "other_structure": r"exit 2: .* structure than copy: it has result\[0\], result\[1\], and the function result$",
    "name_clash": r"exit 2: reports call what is returned 'result'",
    "bad_grid": r"crash: the function raised TypeError: the grid of copy_kernel",
    "four_bits": r"exit 2: x is drawn as i4, which torch lacks",
    "backwards": r"exit 2: x has the strides \(-1,\), but torch has no negative strides",
    "cuda_function": r"exit 3: .* cannot be run here: .*CUDAGraph",
    "missing_operator": r"exit 3: .* cannot be run here: .*absent_extension",
    "extension": r"exit 3: silent_extension calls a compiled extension, .*: planted_extension.launch, at wrappers.py",
    "refusing_binding": r"exit 3: .* cannot be run here: RuntimeError: x must be on a GPU",
    "handed_over": r"exit 3: .* handed to another framework",
    "never_compiles": r"exit 3: a kernel of function does not compile",
}
ON_A_CARD = {
    **dict.fromkeys(("moved_tensor", "in_place", "bfloat", "tuned"), "passes"),
    "store_too_wide": r"overrun: \d bytes written past the end of a tensor .* at wrappers.py:\d+: y = torch.empty",
    **{name: ON_THE_ENGINE[name] for name in ("store_too_narrow", "clobber_by_torch", "one_bad_configuration")},
}


def test_each_planted_fault_shows_as_its_kind_and_each_right_function_passes(tmp_path):
    for name, (body, doc) in EXTENSIONS.items():
        command = ["cc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "-xc", "-", "-o", f"{name}.so"]
        source = EXTENSION.replace("NAME", name).replace("BODY", body).replace("DOC", doc)
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    paths = f"{tmp_path}:{HERE.parents[1] / 'support'}"
    done = subprocess.run(
        [sys.executable, HERE / "first_verdicts.py", *ON_A_CARD],
        env=os.environ | {"PYTHONPATH": paths, "STRIDEFUZZ_DEVICE": "cpu"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    verdicts = json.loads(done.stdout)
    assert verdicts["cpu"].keys() == ON_THE_ENGINE.keys()
    for device, expected in (("cpu", ON_THE_ENGINE), ("gpu", ON_A_CARD)):
        assert {name: text for name, text in verdicts[device].items() if not re.match(expected[name], text)} == {}
