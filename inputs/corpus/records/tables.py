"""The rows of CSV files and workbooks as records."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ...text.decoding import Note
from ...text.delimited import open_table
from ..documents import ReadOptions, Record
from ..metadata import exact_number
from .reading import text_columns


def csv_records(path: Path, options: ReadOptions, note: Note, names: Sequence[str] = ()) -> Iterator[Record]:
    """With every cell as text, or None if it is empty. The header has one of `names`, or the text column."""
    names = names or text_columns(options)
    # A span counts from the start of its cell, spaces included.
    with open_table(
        path, names, note=note, encoding=options.encoding, strip=not options.span_column, held=False
    ) as table:
        text = table.find(*names) if options.span_column else None
        for row in table.rows:
            cells = row.cells[: len(table.columns)]
            yield (
                f"line {row.line}",
                table.columns,
                [(cell if at == text else cell.strip()) or None for at, cell in enumerate(cells)],
            )


def typed_csv_records(
    path: Path, options: ReadOptions, note: Note, names: Sequence[str] = ()
) -> Iterator[Record]:
    """With numbers in the columns that hold nothing else. That takes a pass to learn."""
    numeric: Collection[int] | None = None
    for _, columns, cells in csv_records(path, options, lambda message: None, names):
        candidates = range(len(columns)) if numeric is None else numeric
        numeric = [i for i in candidates if cells[i] is None or exact_number(cells[i]) is not None]
        if not numeric:
            break
    for place, columns, cells in csv_records(path, options, note, names):
        values = list(cells)
        for index in numeric or ():
            values[index] = cells[index] and exact_number(cells[index])
        yield place, columns, values
