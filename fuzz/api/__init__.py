"""What users and authors of backends import."""
