"""Reads the `aie` dialect with xDSL. Nothing outside this folder imports xDSL, which is slow to load."""
