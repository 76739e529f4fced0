"""MLIR's names of element types."""

from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, DTYPES


def element(dtype: str) -> str:
    """Integers have no sign here: that is up to each operation."""
    if not DTYPES[dtype].is_float:
        return f"i{DTYPES[dtype].bits}"
    return "f" + dtype[1:].upper() if DTYPES[dtype].bits <= 8 else dtype


def element_with_sign(dtype: str) -> str:
    """For the dialects in which the type says that an integer is unsigned."""
    return f"u{element(dtype)}" if dtype.startswith("u") else element(dtype)


BY_NAME = {element_with_sign(name): dtype for name, dtype in COMMON_DTYPES.items()}
