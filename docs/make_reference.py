"""Writes the files that follow from the declarations: the tables, options and glossary, and prefect.yaml."""

from pathlib import Path

from bertspace.analysis.neighbors import NeighborOptions
from bertspace.analysis.search import SearchOptions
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
flag may be repeated, Python and a flow take a list or a single value.
`make docs` writes this page.
"""
GLOSSARY_OPENING = """# Glossary

These are the terms of the manual and of the report. [The ideas](ideas.md) explains the main ones in order.
`make docs` writes this page.
"""
# The terms that the glossary has besides the report's.
MANUAL_TERMS = {
    "attestation": "A dated use. A sense's first attestation is its earliest use in the corpus.",
    "axis": "A line from one set of words to another, such as from bad to good, on which uses are placed.",
    "bin": "A range of numbers or dates that counts as one group, such as a decade.",
    "cased, uncased": "A cased model tells Bank from bank, and an uncased one does not.",
    "device": "What computes: the computer's processor (CPU), or a graphics card (GPU).",
    "encoder": "A model such as BERT, in which a token sees the text on both sides of it.",
    "field": "One kind of metadata, such as the year or the author.",
    "function word": "A word of grammar, such as an article or a preposition. Others are content words.",
    "group": "The uses that have the same value of a field or another column, such as those of one period.",
    "key": "What makes some uses count as one word: their spelling, or else a column such as the lemma.",
    "metadata": "What is known about each document, such as its year and its author.",
    "permutation test": "A test that shuffles the texts between the groups many times, and counts how often "
    "that gives as large a difference as the real one.",
    "pooling": "Making one vector for a word from those of its pieces, as by taking their mean.",
    "rate": "A word's uses in a million running words, among which punctuation marks count.",
    "raw": "Said of vectors as the model gave them, neither centered nor standardized.",
    "sample": "A run that holds only a random choice of some words' uses, drawn from a large corpus.",
    "sense": "One meaning of a word. The senses that `senses` finds are clusters of its uses.",
    "shard": "One file of a run's vectors, with those of a few thousand tokens.",
    "space": "A choice of vectors: a layer, a pooling, and whether they are raw, centered or standardized.",
    "special token": "A token that stands for no text, such as BERT's `[CLS]` at the start of an input and "
    "`[SEP]` at the end of a sentence.",
    "tokenizer": "The part of a model that cuts text into word pieces.",
    "unit": "What a test or an interval takes as one independent piece of evidence: usually a document, or "
    "all of one author's documents.",
    "window": "The part of a long sentence or document that the model reads at once.",
    "word piece": "An entry in a model's vocabulary. A common word is one piece, and a rare one several.",
    "worker": "A process that does a part of a large job, on this machine or on a cluster.",
}


def tables_page() -> str:
    tables = sorted(TABLES, key=lambda table: table.name)
    lines = [TABLES_OPENING, ", ".join(f"[{table.name}](#{table.name})" for table in tables)]
    for table in tables:
        lines.append(
            f"\n## {table.name}\n\nA row is {table.row}.\n\n| column | type | meaning |\n|---|---|---|"
        )
        lines += [_row(f"`{column.name}`", column.type, column.meaning) for column in table.columns]
    return "\n".join(lines) + "\n"


def options_page() -> str:
    kinds = {name: command.options for name, command in COMMANDS.items() if declared(command.options)}
    kinds |= {
        "explore": ExploreOptions,
        "export": ExportOptions,
        "neighbors": NeighborOptions,
        "search": SearchOptions,
        "verify": VerifyOptions,
    }
    shared = declared(ComputeOptions)
    sections = [
        (name, description(kind), [option for option in declared(kind) if option not in shared])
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
    meanings = MANUAL_TERMS | {term.name: term.meaning for term in TERMS}
    rows = [_row(f"**{name}**", meanings[name]) for name in sorted(meanings, key=str.lower)]
    return "\n".join([GLOSSARY_OPENING, "| term | meaning |\n|---|---|", *rows]) + "\n"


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


def _option_row(declaration: Declared) -> str:
    option = declaration.option
    name = f"`{declaration.flag}`" if option.in_command else f"`{declaration.name}=`, in Python"
    notes = [option.help]
    if declaration.choices:
        notes.append(f"One of {', '.join(f'`{choice}`' for choice in declaration.choices)}.")
    if option.most is not None:
        notes.append(f"From {option.least} to {option.most}.")
    if declaration.many:
        notes.append("Several may be given.")
    if option.required:
        notes.append("A command and a flow require it.")
    if option.in_command and not option.in_flow:
        notes.append("Not in a flow.")
    default = declaration.shown_default
    return _row(name, f"`{default}`" if default else "", " ".join(notes))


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
