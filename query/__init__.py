"""The centre: which uses of words are meant (`Occurrences`), and their vectors (`Space`)."""
