"""Word and sentence similarity benchmarks, and the baselines beside them."""
