"""The door through the command line: flags in, text out."""
