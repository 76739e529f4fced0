"""PTX's types, and the C that takes their values out of bits and puts them back."""

from msgspec import Struct


class Type(Struct, frozen=True):
    name: str
    #: Of one element. A name that ends in x2 has two of those in a register.
    bits: int
    count: int = 1
    is_signed: bool = False
    #: The widths of a float's fields; 0 for any other type.
    exponent: int = 0
    fraction: int = 0

    @property
    def is_float(self) -> bool:
        return bool(self.exponent)

    @property
    def is_narrow(self) -> bool:
        """A float that C has no type for. It is computed as a double."""
        return self.is_float and self.name not in ("f32", "f64")

    @property
    def size(self) -> int:
        return self.bits * self.count // 8

    @property
    def storage(self) -> str:
        """The C type of its bits, which extends them as a load does."""
        return f"{'s' if self.is_signed else 'u'}{self.bits * self.count}"

    @property
    def c(self) -> str:
        """The C type of an element's value."""
        if self.is_float:
            return "f64" if self.is_narrow else self.name
        return f"{'s' if self.is_signed else 'u'}{max(self.bits, 8)}"

    def value(self, word: str, element: int = 0) -> str:
        bits = f"({word} >> {self.bits * element})" if element else word
        if self.name == "tf32":
            return f"widen((u32){bits} >> 13, 8, 10)"
        if self.is_narrow:
            return f"widen({bits}, {self.exponent}, {self.fraction})"
        if self.is_float:
            return f"as_{self.name}({bits})"
        if self.bits < 8:
            return f"(({self.c})({bits} << {8 - self.bits}) >> {8 - self.bits})"
        return f"({self.c}){bits}"

    def bits_of(self, value: str, rounding: str = "TO_NEAREST", *, is_finite: bool = False) -> str:
        """Of one element."""
        if self.is_narrow or (self.name == "f32" and rounding != "TO_NEAREST"):
            narrowed = f"narrow({value}, {self.exponent}, {self.fraction}, {rounding}, {is_finite:d})"
            return f"({narrowed} << 13)" if self.name == "tf32" else narrowed
        if self.is_float:
            return f"{self.name}_bits({value})"
        return f"(({value}) & 1)" if self.name == "pred" else f"(u{self.bits})({value})"

    def packed(self, elements: list[str]) -> str:
        return " | ".join(f"(u64){bits} << {self.bits * at}" for at, bits in enumerate(elements))


_FIELDS = {"f64": (11, 52), "f32": (8, 23), "f16": (5, 10), "bf16": (8, 7), "e4m3": (4, 3), "e5m2": (5, 2)}

TYPES = {
    each.name: each
    for each in (
        Type("pred", 1),
        *(Type(f"{kind}{bits}", bits, is_signed=kind == "s") for kind in "bus" for bits in (4, 8, 16, 32, 64)),
        *(Type(f"{kind}16x2", 16, 2, kind == "s") for kind in "us"),
        *(Type(name, 1 + sum(fields), 1, False, *fields) for name, fields in _FIELDS.items()),
        *(Type(f"{name}x2", 1 + sum(fields), 2, False, *fields) for name, fields in list(_FIELDS.items())[2:]),
        Type("tf32", 32, 1, False, 8, 10),
    )
}

BITS = ("b16", "b32", "b64")
INTEGERS = ("u16", "u32", "u64", "s16", "s32", "s64")
BYTES = ("b8", "u8", "s8")
HALVES = ("f16", "bf16", "f16x2", "bf16x2")
FLOATS = ("f32", "f64", *HALVES)
ROUNDINGS = {"rn": "TO_NEAREST", "rz": "TO_ZERO", "rm": "DOWN", "rp": "UP"}


def directed(rounding: str, code: str) -> str:
    """Runs code, whose operands and result are volatile, in the host's own rounding mode for a modifier."""
    mode = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}[rounding]
    return f"fesetround({mode}); {code} fesetround(FE_TONEAREST);"
