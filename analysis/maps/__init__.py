"""A map of some words' occurrences: a question that is answered at once, and stores nothing."""
