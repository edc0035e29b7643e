"""Bytes to text, and text to tables."""
