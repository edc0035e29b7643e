"""Writes the files that follow from the declarations: the tables, options and glossary, and prefect.yaml."""

import inspect
from pathlib import Path

from bertspace.analysis.neighbors import NeighborOptions
from bertspace.api.analyses import TABLES
from bertspace.api.commands import COMMANDS, description
from bertspace.api.options import ExploreOptions
from bertspace.compute.options import ComputeOptions
from bertspace.export.options import ExportOptions
from bertspace.options import Declared, declared
from bertspace.pipeline.options import VerifyOptions
from bertspace.report.glossary import TERMS

ROOT = Path(__file__).parents[1]
TABLES_OPENING = """# Tables

Every table is a DuckDB view over the run's Parquet files. One that has not been computed is empty.
Later releases may add tables and columns, so name the columns that you need.
[methods.md](methods.md) defines the statistics. `make docs` writes this page.
"""
OPTIONS_OPENING = """# Options

An option has one name: the flag `--null-draws` is the keyword `null_draws` in Python and in a flow. Where a
flag may be repeated, Python takes a list or a single value, and a flow takes a list.
`make docs` writes this page.
"""


def tables_page() -> str:
    tables = sorted(TABLES, key=lambda table: table.name)
    lines = [TABLES_OPENING, ", ".join(f"[{table.name}](#{table.name})" for table in tables)]
    for table in tables:
        lines.append(
            f"\n## {table.name}\n\nA row is {table.row}.\n\n| column | type | meaning |\n|---|---|---|"
        )
        lines += [_row(f"`{one.name}`", one.type, one.meaning) for one in table.columns]
    return "\n".join(lines) + "\n"


def options_page() -> str:
    kinds = {name: one.options for name, one in COMMANDS.items() if declared(one.options)}
    kinds |= {
        "explore": ExploreOptions,
        "export": ExportOptions,
        "neighbors": NeighborOptions,
        "verify": VerifyOptions,
    }
    shared = declared(ComputeOptions)
    sections = [
        (name, description(kind), [one for one in declared(kind) if one not in shared])
        for name, kind in kinds.items()
    ]
    sections.append(
        ("Where to compute", "All of the above but `explore` take these. No result depends on them.", shared)
    )
    lines = [OPTIONS_OPENING, ", ".join(f"[{name}](#{name})" for name in kinds)]
    for title, text, options in sections:
        lines.append(f"\n## {title}\n\n{text}\n\n| option | default | meaning |\n|---|---|---|")
        lines += map(_option_row, options)
    return "\n".join(lines) + "\n"


def glossary_page() -> str:
    terms = sorted(TERMS, key=lambda term: term.name.lower())
    rows = [_row(f"**{term.name}**", term.meaning) for term in terms]
    return (
        "\n".join(["# Glossary\n\n`make docs` writes this page.\n\n| term | meaning |\n|---|---|", *rows])
        + "\n"
    )


def deployments() -> str:
    lines = [(ROOT / "prefect.yaml").read_text().partition("deployments:\n")[0] + "deployments:"]
    for name in COMMANDS:
        module = name if (ROOT / f"flows/{name}.py").exists() else "deployments"
        lines += [
            f"  - name: {name}",
            f"    entrypoint: bertspace.flows.{module}:{name}",
            "    work_pool: *pool",
        ]
    return "\n".join(lines) + "\n"


def _option_row(one: Declared) -> str:
    option = one.option
    name = f"`{one.flag}`" if option.in_command else f"`{one.name}=`, in Python"
    notes = [f"One of {', '.join(f'`{choice}`' for choice in one.choices)}."] * bool(one.choices)
    notes += [f"From {option.least} to {option.most}."] * (option.most is not None)
    notes += ["Several may be given."] * one.many
    notes += ["A command and a flow require it."] * option.required
    notes += ["Not in a flow."] * (option.in_command and not option.in_flow)
    blank = one.default is False or one.default in (None, (), inspect.Parameter.empty)
    return _row(name, "" if blank else f"`{one.default}`", " ".join([option.help, *notes]))


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "&#124;") for cell in cells) + " |"


FILES = {
    "docs/tables.md": tables_page,
    "docs/options.md": options_page,
    "docs/glossary.md": glossary_page,
    "prefect.yaml": deployments,
}

if __name__ == "__main__":
    for name, make in FILES.items():
        (ROOT / name).write_text(make(), encoding="utf-8")
