"""Copies written in FlyDSL, lowered by its own passes and run on this CPU."""
