"""Tells an error of ours from one of the compiler that we called."""

import traceback


def began_in_our_code(error: BaseException, generated: str = "") -> bool:
    """Whether stridefuzz raised it, or the code that we compiled under the file name `generated`.

    A misspelt name, or a call with the wrong arguments, fails in the frame that has the slip.
    """
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_code.co_filename == generated or frame.f_globals.get("__name__", "").startswith("stridefuzz.")
