"""`run.map`: runs a user's function over every stored vector, and saves its columns as a table.

The function is never saved, and no saved table is taken for its answer: every call computes.
"""

import inspect
import pickle
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import cloudpickle
import numpy as np
import pyarrow as pa

from ..compute.options import ComputeOptions
from ..compute.progress import note
from ..errors import InputError
from ..query.columns import Columns, features, reserved_words
from ..query.marked import only_targets
from ..query.scan import Block, scan
from ..sql.fields import typed_fields
from ..sql.named import named_queries
from ..sql.statements import DOCUMENT_FIELDS
from ..store.header import digest
from ..store.layout import COLUMNS
from ..store.manifests import MAP, Part
from ..store.mapped_tables import COLUMN_NAME, PREFIX, TABLE_NAME, mapped_table
from ..store.permissions import made_from
from ..store.results import Draft, columns_of, new_draft, read_parts
from ..store.run import RunFolder, StoredRun
from ..store.schema import DOCUMENTS, SENTENCES
from ..wording import counted
from .runner import holding

# Each column's DuckDB type.
Types = dict[str, str]
# The types of columns that have had only missing values, or only empty lists. Each is written as the type
# beside it, until another block shows what it is.
_UNKNOWN = {"": "VARCHAR", "[]": "VARCHAR[]"}


def map_vectors(
    folder: RunFolder, function: Callable[[Any], Any], name: str, layer: int | None, compute: ComputeOptions
) -> None:
    """Compute the table `name`, and replace any earlier one only once the new one is whole."""
    run = folder.open()
    if not callable(function):
        raise InputError(f"map needs a function of a block of vectors, and not {function!r:.60}.")
    if run.pools_targets:
        raise InputError(f"map studies every piece. {only_targets(run)}")
    layer = run.stored_layer(layer)
    _check_table_name(run, name)
    with holding(folder, compute), made_from(folder.location.url):
        run = folder.open()
        draft = new_draft(run, PREFIX + name)
        statistic = partial(_write_block, _Function(function), draft, name, _taken_names(run))
        try:
            written = scan(f"{MAP} {name}", run, layer, statistic, on_device=True)
        except _FunctionError as failure:
            raise InputError(failure.explanation(function)) from None
        types = _settled(written.types)
        table = mapped_table(name, types)
        parts = []
        for file in written.files:
            if file.types == types:
                parts.append(file.part)
            else:
                parts.append(draft.write(table, _retyped(run, file), file.start))
        # Results that rest on the table go stale when these change, and so exactly when its values do.
        settings = {"layer": layer, "values": digest([part.sha256 for part in parts])}
        draft.commit(parts, options=settings, analysis=MAP, key=f"{MAP} {name}", columns=columns_of([table]))
        run.save_views()
        note(f"Saved the table {name}: {counted(run.header.tokens, 'row')} of token_id, {', '.join(types)}.")


def _check_table_name(run: StoredRun, name: str) -> None:
    if not isinstance(name, str) or not TABLE_NAME.fullmatch(name):
        raise InputError(
            f"name={name!r:.80}: a table's name begins with a letter, and has up to 63 of the small letters "
            "a to z, digits and underscores."
        )
    if name in reserved_words(run):
        raise InputError(f"name={name!r}: that is a keyword of SQL. Choose another name.")
    if name in {DOCUMENT_FIELDS, "held_uses", *named_queries(), *(table.name for table in run.tables)}:
        raise InputError(f"name={name!r}: bertspace has a table or a query of that name. Choose another.")


def _taken_names(run: StoredRun) -> dict[str, str]:
    """Return the names that a column cannot have, in lower case, each with what it already means."""
    columns = Columns(run)
    taken = dict.fromkeys(reserved_words(run), "a keyword of SQL")
    taken |= {feature.lower(): "a feature of the treebank" for feature in features(run)}
    for field in (*typed_fields(run, DOCUMENTS), *typed_fields(run, SENTENCES)):
        # The attribute speech_party is also found as party.
        words = field.lower().split("_")
        endings = ("_".join(words[at:]) for at in range(len(words)))
        taken |= {ending: "a metadata field" for ending in endings if columns.field(ending)}
    return taken | dict.fromkeys([*columns.built_in, *COLUMNS, "origin"], "a column of every run")


class _FunctionError(Exception):
    """An exception in the user's function, as plain values that can travel from any worker.

    Its arguments are the block's first row, the frames as (file, line, function), and the last line.
    """

    def explanation(self, function: Callable[[Any], Any]) -> str:
        """Write the traceback. Only the caller's process has the source of a notebook's cells."""
        start, frames, last_line = self.args
        stack = traceback.format_list([_located(function, *frame) for frame in frames])
        return (
            f"The function failed on the block that begins at token_id {start}, and nothing was saved.\n"
            f"Traceback (most recent call last):\n{''.join(stack)}{last_line.rstrip()}"
        )


def _located(function: Callable[[Any], Any], file: str, line: int, name: str) -> traceback.FrameSummary:
    """Give a frame its file back, whose name cloudpickle drops from the code that it sends to a worker."""
    if file == "<dynamic-code>":
        neighbours = getattr(function, "__globals__", {}).values()
        codes = [found.__code__ for found in (function, *neighbours) if inspect.isfunction(found)]
        for code in codes:
            if code.co_name == name and any(number == line for _, _, number in code.co_lines()):
                return traceback.FrameSummary(code.co_filename, line, name)
    return traceback.FrameSummary(file, line, name)


@dataclass(frozen=True)
class _Function:
    """The user's function. If it cannot reach a worker, the error says so, and does not blame bertspace."""

    function: Callable[[Any], Any]

    def of_block(self, block: Block) -> Any:
        vectors = block.vectors()  # read for this call alone, so the function may change it
        try:
            return self.function(vectors)
        except Exception as error:
            stack = traceback.extract_tb(error.__traceback__)
            frames = [
                (frame.filename, frame.lineno, frame.name) for frame in stack if frame.filename != __file__
            ]
            last_line = "".join(traceback.format_exception_only(error))
        # Raised out here, it does not carry the user's exception, which a worker may be unable to send.
        raise _FunctionError(block.start, frames, last_line)

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _received, (cloudpickle.dumps(self.function),)
        except Exception as error:
            raise InputError(
                f"The function cannot be sent to Dask's workers: {error}. "
                "Open files and connections inside it."
            ) from None


def _received(content: bytes) -> _Function:
    try:
        return _Function(pickle.loads(content))
    except Exception as error:
        return _Function(partial(_refuse_unloaded, str(error)))


def _refuse_unloaded(cause: str, vectors: Any) -> NoReturn:
    raise ImportError(f"A Dask worker cannot load the function: {cause}. Install what it needs there.")


@dataclass(frozen=True)
class _File:
    """The rows of the block that begins at `start`, as they were written."""

    start: int
    types: Types
    part: Part


@dataclass(frozen=True)
class _Written:
    """The files of some blocks, and their columns' types. `+` refuses blocks that do not agree."""

    types: Types
    files: tuple[_File, ...]

    def __add__(self, later: "_Written") -> "_Written":
        where = f"from token_id {later.files[0].start}"
        if self.types.keys() != later.types.keys():
            raise InputError(
                f"The function returned the columns {', '.join(self.types)} at first, but "
                f"{', '.join(later.types)} {where}. Every block must have the same."
            )
        types = {}
        for column, kind in self.types.items():
            vaguer, types[column] = sorted([kind, later.types[column]], key=len)
            if not types[column].endswith(vaguer):
                raise InputError(
                    f"The function's column {column} is {kind} at first, but {later.types[column]} {where}. "
                    "Give it one type in every block, as with .astype(float)."
                )
        return _Written(types, self.files + later.files)


def _write_block(
    function: _Function, draft: Draft, name: str, taken: Mapping[str, str], block: Block
) -> _Written:
    """Call the function on a block, check what it returns, and write that at once."""
    returned = function.of_block(block)
    if not hasattr(returned, "items") or not list(returned.items()):
        raise InputError(
            'The function must return a dict of columns, such as {"length": lengths}, and not '
            f"{'an empty one' if hasattr(returned, 'items') else type(returned).__name__}."
        )
    arrays: dict[str, pa.Array] = {}
    types: Types = {}
    for column, values in returned.items():
        if not isinstance(column, str) or not COLUMN_NAME.fullmatch(column):
            raise InputError(
                f"The function's column {column!r:.80} needs a plain name: a letter, and then up to 62 "
                "letters, digits and underscores."
            )
        if meaning := taken.get(column.lower()):
            raise InputError(f"The function's column {column} has the name of {meaning}. Choose another.")
        if column.lower() in map(str.lower, arrays):
            raise InputError(f"The function has two columns called {column}, since SQL ignores case.")
        arrays[column] = _as_array(column, values, block.stop - block.start)
        types[column] = _type_of(column, arrays[column].type)
    stored = _settled(types)
    try:
        part = draft.write(mapped_table(name, stored), {"token_id": block.rows, **arrays}, block.start)
    except pa.ArrowException as error:
        raise InputError(f"The function's columns cannot be stored: {error}.") from None
    return _Written(types, (_File(block.start, types, part),))


def _as_array(column: str, values: Any, rows: int) -> pa.Array:
    """Convert an array, a tensor, a Series or a list that has a value or a list for each row."""
    import torch

    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        values = (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    blame = f"The function's column {column}"
    if (
        isinstance(values, str | bytes | Mapping | set)
        or not hasattr(values, "__len__")
        or (getattr(values, "ndim", 1) not in (1, 2))
    ):
        shape = getattr(values, "shape", None)
        found = f"has the shape {tuple(shape)}" if shape else f"is {values!r:.40}"
        raise InputError(f"{blame} {found}. It needs a value, or a row of values, for each vector.")
    try:
        if getattr(values, "ndim", 1) == 2:
            grid = np.asarray(values)
            offsets = np.arange(len(grid) + 1) * grid.shape[1]
            array = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(grid.ravel()))
        else:
            array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{blame} cannot be stored: {error}.") from None
    if len(array) != rows:
        raise InputError(
            f"{blame} has {counted(len(array), 'value')} for a block of {counted(rows, 'vector')}."
        )
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _type_of(column: str, kind: pa.DataType, *, in_list: bool = False) -> str:
    """Return the DuckDB type that holds these values without loss, or one of `_UNKNOWN`."""
    if pa.types.is_null(kind):
        return ""
    if pa.types.is_list(kind) and not in_list:
        return f"{_type_of(column, kind.value_type, in_list=True)}[]"
    if pa.types.is_boolean(kind):
        return "BOOLEAN"
    if pa.types.is_integer(kind):
        return "BIGINT"
    if pa.types.is_floating(kind):
        return "FLOAT" if in_list and kind.bit_width <= 32 else "DOUBLE"
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return "VARCHAR"
    raise InputError(
        f"The function's column {column} holds {kind}. It may hold numbers, True and False, or text."
    )


def _settled(types: Types) -> Types:
    return {column: _UNKNOWN.get(kind, kind) for column, kind in types.items()}


def _retyped(run: StoredRun, file: _File) -> dict[str, Any]:
    """Read a block back in which a column had no value, so that it can get the other blocks' type."""
    rows = read_parts(run.location, [file.part])
    unknown = {column: rows[column].to_pylist() for column, kind in file.types.items() if kind in _UNKNOWN}
    return dict(zip(rows.column_names, rows.columns, strict=True)) | unknown
