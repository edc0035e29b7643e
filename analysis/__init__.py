"""One module a method: a NumPy kernel, a merge and a Dask builder."""
