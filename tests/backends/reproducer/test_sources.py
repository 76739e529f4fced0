from pathlib import Path

from folders import write

from stridefuzz.backends.reproducer.modules import needed_by
from stridefuzz.backends.reproducer.sources import Carried


def test_paths_in_flags_lead_to_the_copies_and_those_of_the_system_stay(tmp_path):
    files = write(tmp_path, {"a/k.c": "", "b c/include/k.h": "", "empty/other.h": ""})
    carried = Carried([*files[:2], Path("/usr/include/stdio.h")], tmp_path / "a")
    flags = {
        f"-I{tmp_path}/b c/include": "-I/H/sources/b c/include",
        f"-Wl,-rpath,{tmp_path}/a,-z,now": "-Wl,-rpath,/H/sources/a,-z,now",
        f"--sysroot={tmp_path}": "--sysroot=/H/sources",
        f"-L{tmp_path.parent}": "-L/H/sources/unused",
        "-I/usr/include": "-I/usr/include",
        "-I../include": "-I../include",
        "-DHALF=1/2": "-DHALF=1/2",
    }
    assert {flag: carried.moved(flag, "/H") for flag in flags} == flags
    assert set(carried.files()) == {"sources/a/k.c", "sources/b c/include/k.h", "sources/unused/.keep"}


def test_a_path_through_a_folder_that_has_no_copies_still_leads_to_its_file(tmp_path):
    write(tmp_path, {"project/build/cache": "", "project/k.h": "header"})
    write(tmp_path / "copy", Carried([tmp_path / "project/build/../k.h"]).files())
    assert (tmp_path / "copy/sources/build/../k.h").read_text() == "header"


def test_a_python_file_takes_its_modules_and_libraries_but_no_settings(tmp_path):
    main = "import numpy, near\ndef f():\n    from inner.er import g\n    return 'lib/k.so', 'token.json', '.env'\n"
    taken = {"t.py": main, "near.py": "import os; import far", "far.py": "", "inner/er.py": "", "lib/k.so": ""}
    write(tmp_path, taken | {"token.json": "", ".env": "", "unused.py": ""})
    files, roots = needed_by([tmp_path / "t.py"])
    assert ({str(file.relative_to(tmp_path)) for file in files}, roots) == (set(taken), [tmp_path])
