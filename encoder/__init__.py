"""Tokenising and the forward pass. Needs only torch, transformers and numpy."""
