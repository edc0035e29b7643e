"""Masked pseudoword probing (Karidi et al. 2021)."""
