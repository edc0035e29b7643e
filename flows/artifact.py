"""The one artifact that a call leaves on its flow run: a page of Markdown, which reads from top to bottom.

Users' text gets into it only through `prose` or `code`.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from prefect.artifacts import create_markdown_artifact
from prefect.logging import get_run_logger
from prefect.settings import get_current_settings

from ..api.commands import Outcome
from ..report.blocks import Block, Listing, Pointer
from ..report.numbers import number, quoted
from ..report.page import REPORT
from ..store.description import model_name
from ..store.header import read_header
from ..store.location import Location
from .server import offer_report
from .showing import shown

# A corpus may be thousands of file names.
_CELL_CHARACTERS = 1000
# The names in a result that do not become words by losing their underscores.
_WORDS = {
    "all_negative_type_share": "share of all-negative types",
    "cohens_d": "Cohen's d",
    "loo_mean_silhouette": "leave-one-out silhouette",
    "loo_negative_token_share": "share of negative leave-one-out silhouettes",
    "mean_first": "mean in first sentences",
    "mean_second": "mean in second sentences",
    "negative_token_share": "share of negative silhouettes",
    "null_cohens_d": "Cohen's d under the null",
    "position_share": "share of shift from positions",
    "real_gap_share": "real share of the gap",
    "reencoding": "re-encoding",
    "segment_share": "share of shift from segment ids",
    "senses_slope": "slope on the number of senses",
}
# What marks up anywhere in a line, and what does so at its start.
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#]|^[-+=]|(?<=\d)[.)](?= |$)")


def publish(command: str, outcome: Outcome) -> None:
    """Leave what a call found on its flow run, and end the log with the findings and the report's address."""
    run = Location.of(outcome.run)
    has_report = (run / REPORT).exists()
    # A path alone leads to the server by whatever address the browser has for it.
    link = offer_report(run) if has_report else None

    name = code(PurePath(run.url).name)
    about = f"The run {name}"
    if header := read_header(run):
        about += f", made with {code(model_name(header.provenance['model']))}"
    parts = [f"{about}."]
    if link:
        parts.append(f"**[Open the report]({link})**")
    elif has_report:
        parts.append(f"The report is the file {code((run / REPORT).url)}.")

    findings = outcome.findings()
    blocks = [block for block in outcome.blocks if block != outcome.returned]
    parts += [_markdown(block, link) for block in (*_not_said(findings, blocks), *blocks)]
    if outcome.notes:
        parts += ["**Notes**", *map(prose, outcome.notes)]
    page = "\n\n".join(filter(None, parts))
    create_markdown_artifact(page, command.replace("_", "-"), f"The result for {name}")

    log = get_run_logger()
    if said := findings or [block for block in blocks if isinstance(block, str)]:
        log.info("%s", "\n\n".join(map(shown, dict.fromkeys(said))))
    if link:
        log.info("Open the report: %s%s", str(get_current_settings().api.url).removesuffix("/api"), link)


def _not_said(findings: list[str], blocks: Sequence[Block]) -> list[str]:
    """Return the findings that do not stand among the blocks, where they would be beside their tables."""
    paragraphs = tuple(block for block in blocks if isinstance(block, str))
    return [finding for finding in dict.fromkeys(findings) if not finding.startswith(paragraphs)]


def _markdown(block: Block, report: str | None) -> str:
    """Write a block. A figure is in the report, so it is at most a link to its place there."""
    if isinstance(block, Pointer):
        return f"[{prose(block.text)}]({report}#{quote(block.figure)})" if report else ""
    if isinstance(block, str):
        return prose(block)
    if isinstance(block, Listing) and block.rows:
        return f"**{prose(block.caption)}**\n\n{_table(block)}" if block.caption else _table(block)
    return ""


def _table(listing: Listing) -> str:
    headings = listing.headings or ("what", "value")
    names = ("experiment", "metric") if "experiment" in headings else ()
    writers: dict[str, Callable[[Any], str]] = dict.fromkeys(names, _in_words) | {"paper_value": quoted}
    rows = [list(map(_in_words, headings))]
    for row in listing.rows:
        rows.append(
            [writers.get(heading, _cell)(value) for heading, value in zip(headings, row, strict=True)]
        )
    lines = ["| " + " | ".join(map(prose, row)) + " |" for row in rows]
    # What stands before a word is set against it, as in a concordance.
    rule = "".join("|--:" if heading == "before" else "|---" for heading in headings) + "|"
    return "\n".join([lines[0], rule, *lines[1:]])


def _in_words(name: Any) -> str:
    return _WORDS.get(name) or _cell(name).replace("_", " ")


def _cell(value: Any) -> str:
    """Write a number as the report does. A whole number may be a year or an id, so it is left alone."""
    text = "" if value is None else number(value) if isinstance(value, float) else shown(str(value))
    return text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]} ..."


def prose(text: str) -> str:
    """Return Markdown that reads as this text."""
    return _MARKUP.sub(r"\\\g<0>", shown(text).strip())


def code(text: str) -> str:
    """Return a Markdown code span that reads as this name or path."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if len(fence) > 1 else ""
    return f"{fence}{pad}{shown(text)}{pad}{fence}"
