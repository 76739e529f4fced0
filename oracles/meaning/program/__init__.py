"""What a tensor program means."""
