"""Why some PTX cannot be run."""


class Unsupported(Exception):
    """It may well be valid, but the engine lacks something. The message names that."""


class Damaged(Exception):
    """It is not PTX. The message starts with the line."""
