"""Segment ids or positions? A control of `analyze`."""
