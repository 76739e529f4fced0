"""Confirms and shrinks failures, groups them into bugs, and knows old bugs."""
