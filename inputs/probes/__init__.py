"""MaPP's probes, and the lexicons that judge its predictions."""
