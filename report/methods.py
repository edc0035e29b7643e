"""How a run's results were made, as a paragraph for a paper and as BibTeX."""

from collections.abc import Sequence

from ..store.run import StoredRun
from ..wording import counted, listed
from .blocks import Section
from .papers import Paper


def methods_paragraph(run: StoredRun, sections: Sequence[Section]) -> str:
    return " ".join([*_encoding(run), *dict.fromkeys(one.method for one in sections if one.method)]) + "\n"


def bibliography(run: StoredRun, sections: Sequence[Section]) -> str:
    opening = "% The methods behind this run's results. Cite the model and the corpus too.\n"
    return "\n".join([opening, *(one.bibtex for one in papers_of(sections))])


def papers_of(sections: Sequence[Section]) -> list[Paper]:
    return list(dict.fromkeys(paper for one in sections for paper in one.papers))


def _encoding(run: StoredRun) -> list[str]:
    provenance, settings = run.provenance, run.header.settings
    model, counts, appended = provenance["model"], provenance["counts"], provenance.get("appended", ())
    revision = f"revision {model['revision']}" if model["revision"] else f"weights {model['weights'][:12]}"
    precisions = dict.fromkeys(way["precision"] for way in provenance["encoded_by"])
    kinds = {"pairs": "sentence pair", "singles": "single sentence", "windows": "window"}
    inputs = [counted(counts[name], noun) for name, noun in kinds.items() if counts[name]]
    added = [name for one in appended for name in one["corpus"]]
    among = "among " * bool(settings["limit"] or settings["only_words"])
    programs = [
        f"{name} {listed(list(dict.fromkeys(one['versions'][name] for one in (provenance, *appended))))}"
        for name in ("bertspace", "transformers")
    ]
    lines = [
        f"We encoded {listed(list(dict.fromkeys([*provenance['corpus'], *added])))} "
        f"({counted(counts['sentences'], 'sentence')} from {among}{counted(counts['documents'], 'document')}"
        f", in {counted(run.header.tokens, 'token')} with the model's special ones) with {model['name']} "
        f"({revision}), using {', with '.join(programs)}.",
        f"The model read {listed(inputs)}" + " of overlong sentences" * bool(counts["windows"]) + ".",
    ]
    if settings["limit"]:
        lines.append(f"Only the first {counted(settings['limit'], 'input')} of the corpus were kept.")
    if settings["only_words"]:
        lines.append(
            f"Only inputs with one of {counted(len(settings['only_words']), 'listed word')} were kept."
        )
    if settings.get("no_start_token"):
        lines.append("No start token was put before an input.")
    layers = f"layer{'s' * (len(run.layers) > 1)} {listed(list(map(str, run.layers)))}"
    pooled = "that of its last piece" if run.usual_pool == "last" else "the mean of its pieces"
    return [
        *lines,
        f"We computed in {listed(list(precisions))}, and stored {layers} as {run.header.dtype} "
        f"(0 is the embedding layer, and {model['depth']} the last).",
        f"A whole word's vector is {pooled}, unless stated otherwise.",
    ]
