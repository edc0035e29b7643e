"""The `report` flow."""

from prefect import flow
from prefect.artifacts import create_link_artifact

from ..report.page import write_report
from ..store.run import Run
from . import parameters as p
from .progress import note
from .stages import holding, stage


@flow(name="report", persist_result=False)
def report(run: p.RunName) -> str:
    """Write report.html and its figures from the results that a run has. Returns the report's path or URL."""
    with holding(run) as opened:
        return refresh_report(opened)


def update_report(run: Run) -> None:
    """A report that is there must not go on showing figures that have been replaced."""
    if (run.location / "report.html").exists():
        refresh_report(run)


@stage
def refresh_report(run: Run) -> str:
    """For any flow that holds the run."""
    page = write_report(run)
    create_link_artifact(f"file://{page}" if page.local else page.url, "report.html", key="report")
    note(f"Report: {page}")
    return page.url
