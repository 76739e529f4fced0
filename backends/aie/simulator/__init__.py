"""Runs a lowered design: the host's sequence drives channels and cores, which meet at locks and streams."""
