"""The bits of PTX's literal numbers."""

import re

import numpy as np

_INTEGER = re.compile(r"(0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})U?", re.ASCII)
_EXACT = re.compile(r"0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16})")
_DECIMAL = re.compile(r"(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][+-]?\d+)?", re.ASCII)
WORD = (1 << 64) - 1


def literal_bits(text: str, type: str) -> int | None:
    """As an operand or element of that type. None if the text is no number."""
    digits = text.lstrip("+- \t")
    sign = -1 if text.startswith("-") else 1
    if whole := _INTEGER.fullmatch("32" if digits == "WARP_SZ" else digits):
        number = sign * int(whole[1], 8 if whole[1].isdigit() and whole[1][0] == "0" else 0)
        if type not in ("f32", "f64"):
            return number & WORD
        value: np.floating = np.float64(number)
    elif exact := _EXACT.fullmatch(digits):
        value = np.frombuffer(bytes.fromhex(exact[1] or exact[2]), ">f4" if exact[1] else ">f8")[0]
        value = -value if sign < 0 else value
    elif _DECIMAL.fullmatch(digits):
        value = np.float64(sign * float(digits))
    else:
        return None
    with np.errstate(all="ignore"):
        is_double = type.endswith("64") or (digits[:2].lower() == "0d" and type not in ("f32", "b32"))
        return int(value.astype("f8").view("u8") if is_double else value.astype("f4").view("u4"))
