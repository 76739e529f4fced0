"""What a case is, and the values that pass between the oracle and a backend."""
