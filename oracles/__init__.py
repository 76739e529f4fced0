"""What a case means, in plain numpy, and the judge."""
