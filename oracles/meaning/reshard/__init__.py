"""What a reshard means."""
