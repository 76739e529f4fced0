"""`sf.Python`."""
