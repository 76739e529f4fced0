"""Compares what a run left with what the case means, and lists the symptoms."""
