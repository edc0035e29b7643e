"""Similarity benchmarks, dictionaries and other systems' vectors."""
