"""Random samples that are the same on every machine and in every version of the libraries."""


def draw(identifier: str, seed: int) -> str:
    """Return SQL for a row's random number, which depends only on the seed and on its `identifier`.

    The rows with the lowest numbers are a uniform sample, and a larger sample holds every smaller one. The
    hash is MD5, since DuckDB's own `hash` and NumPy's generators may change between versions.
    """
    return f"md5_number('{int(seed)}:' || {identifier})"


def draw_order(identifier: str, seed: int) -> str:
    """Return SQL for the leading 64 bits of that number, which fit into an array."""
    return f"({draw(identifier, seed)} >> 64)::UBIGINT"


def drawn_with_chance(identifier: str, seed: int, chance: str) -> str:
    """Return a SQL condition that holds for that share of the rows: those with the lowest `draw`."""
    return f"{draw_order(identifier, seed)} < {chance} * 2.0 ** 64"
