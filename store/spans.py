"""Stretches of a store's rows."""

# The first row, and the row after the last.
Span = tuple[int, int]


def cut(span: Span, step: int) -> list[Span]:
    start, stop = span
    return [(at, min(at + step, stop)) for at in range(start, stop, step)]
