"""Prefect flows and the Dask cluster."""
