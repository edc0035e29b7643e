"""Says how a run's results were made: in the report's last section, in a paper's paragraph, and in BibTeX."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..inputs.corpus.corpus import some_of
from ..store.description import describe, how_drawn, listed_count, revision_of
from ..store.run import StoredRun
from ..store.windows import Windowing
from ..wording import counted, listed
from .blocks import Listing, Section
from .facts import Facts
from .papers import XL_LEXEME

_MOST_LISTED = 8


def provenance_section(facts: Facts) -> Section:
    """Describe the store, and list each result with its options."""
    header = facts.run.header
    store = describe(facts.run) | {
        "command": header.provenance["command"],
        "fingerprint": header.fingerprints["vectors"][:16],
    }
    results = [
        (result.key or name, result.created[:10], _settings(result.options))
        for name, result in facts.contents.shown.items()
    ]
    return Section(
        "Provenance",
        question="How was this made?",
        answer="The vectors were stored once, and every result was computed from them with the settings "
        "below. `bertspace export RUN --out methods.txt` writes this as a paragraph for a paper.",
        blocks=[
            Listing("The store.", ("What", "Value"), list(store.items())),
            Listing(
                "The results. Their manifests in tables/ have more.", ("Result", "Made", "Options"), results
            ),
        ],
    )


def methods_paragraph(run: StoredRun, sections: Sequence[Section]) -> str:
    """Write how the corpus was encoded, and then the method of each section."""
    methods = dict.fromkeys(section.method for section in sections if section.method)
    return " ".join([_what_was_encoded(run), *_how_it_was_read(run), *_what_was_stored(run), *methods]) + "\n"


def bibliography(run: StoredRun, sections: Sequence[Section]) -> str:
    """Write the papers that the sections draw on as BibTeX."""
    papers = dict.fromkeys(paper for section in sections for paper in section.papers)
    if run.pools_targets:
        papers[XL_LEXEME] = None
    opening = "% The methods behind this run's results. Cite the model and the corpus too.\n"
    return "\n".join([opening, *(paper.bibtex for paper in papers)])


def _what_was_encoded(run: StoredRun) -> str:
    provenance, settings = run.provenance, run.header.settings
    model, counts = provenance["model"], provenance["counts"]
    sittings = [provenance, *provenance.get("appended", ())]
    # A folder may have any name, such as `a` or `data`, so a name is quoted and never part of the sentence.
    corpora = some_of(dict.fromkeys(f"“{name}”" for sitting in sittings for name in sitting["corpus"]))
    revision = (
        f"revision {revision_of(model, 40)}" if model["revision"] else f"weights {model['weights'][:12]}"
    )
    programs = []
    for program in ("bertspace", "transformers"):
        versions = dict.fromkeys(sitting["versions"][program] for sitting in sittings)
        programs.append(f"{program} {listed(list(versions))}")
    source = "from among" if settings["limit"] or settings["only_words"] else "from"
    return (
        f"We encoded {counted(counts['sentences'], 'sentence')} {source} "
        f"{counted(counts['documents'], 'document')} (source: {corpora}) with the model “{model['name']}” "
        f"({revision}), using {', with '.join(programs)}. That gave {counted(run.header.tokens, 'token')}, "
        "the model's special ones included."
    )


def _how_it_was_read(run: StoredRun) -> Iterator[str]:
    counts, settings = run.provenance["counts"], run.header.settings
    kinds = {"pairs": "sentence pair", "singles": "single sentence", "windows": "window"}
    if run.by_document:
        windowing = Windowing(**run.provenance["windowing"])
        yield (
            f"The model read each document as running text, in windows of up to {settings['max_length']:,} "
            f"tokens that began {windowing.stride:,} apart ({counts['inputs']:,} in all)."
        )
        yield "Each token's vector was taken from one window."
    else:
        inputs = listed([counted(counts[name], noun) for name, noun in kinds.items() if counts[name]])
        yield f"The model read {inputs}{' of overlong sentences' if counts['windows'] else ''}."
    if settings["limit"]:
        yield f"Only the first {counted(settings['limit'], 'input')} of the corpus were kept."
    if settings.get("per_word"):
        yield from _how_it_was_sampled(run)
    elif settings["only_words"]:
        yield f"Only inputs with one of {listed_count(settings)} were kept."
    if settings.get("no_start_token"):
        yield "No start token was put before an input."


def _how_it_was_sampled(run: StoredRun) -> Iterator[str]:
    settings, sample = run.header.settings, run.provenance["sample"]
    ordinary = run.database.once("SELECT count(*) AS count FROM ordinary_sentences")[0]["count"]
    groups = f" ({_brief(sample['groups'])})" if settings["per"] else ""
    yield (
        f"We counted all {counted(sample['uses'], 'use')} of {listed_count(settings)} in the corpus's "
        f"{counted(sample['running_words'], 'running word')}, and drew {sample['drawn']:,} of them "
        f"uniformly at random (seed {settings['seed']}): {how_drawn(settings)}{groups}."
    )
    yield (
        f"We also drew {counted(ordinary, 'sentence')} regardless of their words. These "
        "gave the vectors' means and variances, and the uses of all other words."
    )
    yield "Rates are the whole corpus's, and attestations the sample's."
    if settings["per"]:
        yield (
            "In the shares of senses, and in scores of change with no field held fixed, each use was "
            "weighted by the inverse of its chance of being drawn."
        )


def _what_was_stored(run: StoredRun) -> Iterator[str]:
    precisions = listed(list(dict.fromkeys(way["precision"] for way in run.provenance["encoded_by"])))
    layers = f"{'layers' if len(run.layers) > 1 else 'layer'} {listed(list(map(str, run.layers)))}"
    yield (
        f"We computed in {precisions}, and stored {layers} as {run.header.dtype} (0 is the embedding layer, "
        f"and {run.provenance['model']['depth']} the last)."
    )
    if run.pools_targets:
        yield (
            f"As in XL-LEXEME {XL_LEXEME.aside}, each input held one target between the marks <t> and </t>, "
            f"and one of over {run.header.settings['max_length']} pieces was cut to a window centred on it. "
            "A target's vector is the mean of its whole input, with the marks and the special tokens."
        )
        return
    pooled = "that of its last piece" if run.usual_pool == "last" else "the mean of its pieces"
    yield f"A whole word's vector is {pooled}, unless stated otherwise."


def _brief(value: Any) -> str:
    """Write an option's value. A long list and a digest are cut short, but never a name."""
    if isinstance(value, dict):
        named = value.get("name")
        return str(named) if named else f"({_settings(value)})"
    if isinstance(value, list):
        text = ", ".join(map(_brief, value[:_MOST_LISTED]))
        return f"{text}, and {len(value) - _MOST_LISTED:,} more" if len(value) > _MOST_LISTED else text
    if isinstance(value, bool):
        return "yes" if value else "no"
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}", r"\1", str(value))


def _settings(options: dict[str, Any]) -> str:
    given = {name: value for name, value in options.items() if value not in (None, [], {})}
    return "; ".join(f"{name.replace('_', ' ')}: {_brief(value)}" for name, value in given.items())
