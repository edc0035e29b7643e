"""Builds a run's store. Begin with embed.py, which names the steps: check, plan, encode, index, publish."""
