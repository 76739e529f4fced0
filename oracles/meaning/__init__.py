"""What each family's case must leave in memory, in numpy, with all leniency as masks."""
