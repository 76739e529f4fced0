"""A tensor map that the host makes, before a device has encoded it."""

import struct

from msgspec import Struct

TF32 = 11
_MOST_AXES = 5


class TensorMap(Struct):
    """Axes go from the fastest."""

    address: int
    #: As PTX numbers the types, and the ways to swizzle.
    element: int
    swizzle: int
    fills_with_nan: bool
    sizes: list[int]
    #: In bytes, of all axes but the first.
    strides: list[int]
    box: list[int]

    def for_engine(self) -> bytes:
        """The `TensorMap` of the engine's host.h."""
        axes = [[self.address, *self.strides], self.sizes, self.box, [1] * len(self.sizes)]
        words = [word for each in axes for word in (*each, *[0] * (_MOST_AXES - len(each)))]
        modes = len(self.sizes) - 1, self.element, 0, self.swizzle, self.fills_with_nan
        return struct.pack("5Q15I5B23x", *words, *modes)
