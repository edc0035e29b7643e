"""Builds a store: plan, encode, index, verify."""
