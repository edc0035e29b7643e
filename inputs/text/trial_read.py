"""Reads a workbook or a Parquet row group on trial, in a process of its own that has only so much memory.

Their libraries expand repeated values before Python sees any, and calamine aborts its process when the memory
runs out. This file is also that process's script, so it imports nothing of bertspace.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple


class TrialError(Exception):
    """The library could not read the file, for another reason than memory."""


class WorkbookSize(NamedTuple):
    """The characters and the filled cells of all sheets, and the characters of the longest row."""

    characters: int
    cells: int
    longest_row: int


def try_workbook(path: Path, memory: int) -> WorkbookSize:
    """Measure a workbook, or raise `MemoryError` past `memory` bytes."""
    return WorkbookSize(*_in_own_process(memory, "workbook", str(path)))


def try_parquet(path: str, group: int, batch_rows: int, memory: int) -> None:
    """Raise `MemoryError` if a batch of a row group takes more than `memory` bytes."""
    _in_own_process(memory, "parquet", path, group, batch_rows)


def _in_own_process(*request: Any) -> Any:
    """Run this file as a script on a request, and return its answer."""
    # Arrow's own allocator reserves far more than it uses, and so does BLAS for each thread.
    frugal = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | frugal,
        check=False,
    )
    if done.returncode == 0:
        return json.loads(done.stdout)
    cause = done.stderr.strip().rpartition("\n")[2]
    if done.returncode < 0 or "MemoryError" in cause or "memory allocation" in done.stderr:
        raise MemoryError
    raise TrialError(cause.partition(": ")[2] or cause)


def _limit_memory(memory: int) -> None:
    """Let this process grow by `memory` bytes. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        import resource

        pages = int(Path("/proc/self/statm").read_text(encoding="ascii").split()[0])
        limit = pages * resource.getpagesize() + memory
        inherited = resource.getrlimit(resource.RLIMIT_AS)[0]
        if inherited == resource.RLIM_INFINITY or limit < inherited:
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _read_workbook(memory: int, path: str) -> WorkbookSize:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    _limit_memory(memory)
    with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = [book.get_sheet_by_name(name) for name in names]
    characters = cells = longest_row = 0
    for sheet in sheets:
        for row in sheet.iter_rows():
            if filled := len(row) - row.count(""):
                cells += filled
                length = sum(len(value) for value in row if isinstance(value, str))
                characters += length
                longest_row = max(longest_row, length)
    return WorkbookSize(characters, cells, longest_row)


def _read_parquet(memory: int, path: str, group: int, batch_rows: int) -> None:
    import pyarrow.parquet as pq

    _limit_memory(memory)
    table = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    for _ in table.iter_batches(batch_rows, [group], use_threads=False):
        pass


if __name__ == "__main__":
    allowed, kind, *arguments = json.load(sys.stdin)
    read = _read_workbook if kind == "workbook" else _read_parquet
    print(json.dumps(read(allowed, *arguments)))
