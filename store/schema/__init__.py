"""Every array and table of a run."""
