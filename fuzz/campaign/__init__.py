"""A campaign: many workers on one target, and what becomes of their failures."""
