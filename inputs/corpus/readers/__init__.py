"""The readers of the corpus formats. Each streams the documents of one file."""
