"""`sf.Torch`. Only its workers import this."""
