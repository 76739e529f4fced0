"""A target file with every kernel whose planted bug needs particular data or one odd size."""

from deep_table import DEEP

globals().update({each.name: each.broken() for each in DEEP})
