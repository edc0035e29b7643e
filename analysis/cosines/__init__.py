"""Are first sentences more alike within than second ones? The third experiment of `analyze`."""
