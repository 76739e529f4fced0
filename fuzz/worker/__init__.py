"""Worker processes, which hold everything that may crash or hang."""
