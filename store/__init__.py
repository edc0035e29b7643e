"""The formats of a run: its Zarr store, its tables, and how to read them."""
