"""The report's sections, made anew, for their tables, figures and methods."""

from ..api.analyses import ANALYSES
from ..api.runner import sections_of
from ..report.blocks import Section
from ..report.charts import chart_style
from ..report.facts import Facts
from ..store.run import StoredRun


def report_sections(run: StoredRun, text_scale: float = 1) -> list[Section]:
    facts = Facts(run, run.contents())
    with chart_style(text_scale):
        return [section for analysis in ANALYSES for section in sections_of(analysis, facts)]
