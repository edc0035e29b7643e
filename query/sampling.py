"""Random samples that are the same on every machine and in every version of the libraries."""


def draw(identifier: str, seed: int) -> str:
    """Return SQL for a row's random number, which depends only on the seed and on its `identifier`.

    The rows with the lowest numbers are a uniform sample, and a larger sample holds every smaller one. The
    hash is MD5, since DuckDB's own `hash` and NumPy's generators may change between versions.
    """
    return f"md5_number('{int(seed)}:' || {identifier})"


def drawn_with_chance(identifier: str, seed: int, chance: str) -> str:
    """Return a SQL condition that holds for that share of the rows: those with the lowest `draw`."""
    return f"({draw(identifier, seed)} >> 64)::UBIGINT < {chance} * 2.0 ** 64"
