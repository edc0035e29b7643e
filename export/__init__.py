"""A run's occurrences, centroids, tables, figures and methods as files for other programs."""
