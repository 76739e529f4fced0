"""The planted faults of `c`: the kind of each, and the fewest elements that show it."""

FAULTS = {
    "width": ("overrun", 1),
    "stride": ("mismatch", 2),
    "promise": ("promise", 1),
    "align": ("promise", 4),
    "clobber": ("clobber", 1),
    "overread": ("overread", 1),
    "stage": ("uninitialised", 1),
    "zero": ("mismatch", 1),
    "tail": ("unwritten", 1),
    "abort": ("crash", 5),
    "segfault": ("crash", 0),
    "hang": ("hang", 256),
    "refuse": ("refused", 0),
}
