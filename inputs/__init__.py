"""Users' files in; documents, sentences, benchmark rows and probes out."""
