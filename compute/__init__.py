"""Where Dask's tasks run, and how a call tells of its stages, its progress and its notes."""
