"""Blocks, charts, and the page that holds sections. It knows no analysis."""
