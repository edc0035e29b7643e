"""DuckDB over a run's tables."""
