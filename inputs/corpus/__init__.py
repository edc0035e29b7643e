"""A corpus's files or texts, as documents and sentences."""
