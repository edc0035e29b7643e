"""Do words with more senses cluster less well? A control of `analyze`."""
