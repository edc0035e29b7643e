"""The options that say where to compute. No result depends on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from ..errors import InputError
from ..inputs.label_files import refuse_label_file
from ..options import Option, Options

# The memory that a worker is taken to need, before any model or table that a job adds.
WORKER_BYTES = 2 << 30


@dataclass(frozen=True, kw_only=True)
class ComputeOptions(Options):
    device: Annotated[str, Option("`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.", "NAME")] = "auto"
    scheduler: Annotated[str | None, Option("The address of a Dask cluster to compute on.", "ADDRESS")] = None
    workers: Annotated[
        int | None,
        Option("Start a local cluster of this size. By default only a large job starts one.", least=1),
    ] = None
    performance_report: Annotated[
        str | None, Option("Compute on a cluster, and save Dask's performance report as HTML.", "FILE")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers and self.scheduler:
            raise InputError(f"--workers {self.workers}: that sizes a local cluster, so give no --scheduler.")
        if self.performance_report:
            report = Path(self.performance_report).expanduser().absolute()
            if report.is_dir() or not report.parent.is_dir():
                raise InputError(
                    f"--performance-report {self.performance_report}: name a file in an existing folder."
                )
            refuse_label_file(report)
            object.__setattr__(self, "performance_report", str(report))
