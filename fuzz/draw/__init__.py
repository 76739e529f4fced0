"""Sources of choices, placements, a campaign's sequence of cases, and shrinking."""
