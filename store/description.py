"""Puts a store's provenance into words, for `info` and for the report."""

from contextlib import suppress
from typing import Any

from ..encoder.architecture import ENCODER
from ..errors import DamageError
from ..inputs.corpus.documents import WARNING
from ..wording import counted
from .layout import Store
from .word_types import Unknown, unknown_pieces

# A new run finds such a model by trial. A stored run must be judged without its model, and so by its type.
_CHANGED_BY_PADDING = ("fnet", "yoso", "nystromformer", "convbert", "funnel")


def describe(store: Store) -> dict[str, str]:
    """Return a line of text for each thing that is known of a store, by its label."""
    header = store.header
    provenance = header.provenance
    model, counts = provenance["model"], provenance["counts"]
    size = header.tokens * header.dim * len(header.layers) * (2 if header.dtype == "float16" else 4)
    versions = provenance["versions"] | {"splitter": provenance["splitter"]}
    lines = {
        "corpus": _corpus(provenance["corpus"], header.settings),
        "sample": _sample(store),
        "text": _text(counts),
        "read as": "; ".join(provenance["formats"]),
        "inputs": _inputs(store),
        "targets": "between <t> and </t>, each the mean of its whole input" if store.pools_targets else "",
        "tokens": f"{header.tokens:,} of {counts['types']:,} types",
        "unknown": str(_unknown(store) or ""),
        "model": _model(model),
        "layers": f"{', '.join(map(str, header.layers))} (the model has 0 to {model['depth']})",
        "vectors": f"{header.dim} dimensions, {header.dtype}, {size / 1e6:,.1f} MB",
        "encoded": "; ".join(map(_way_of_encoding, provenance["encoded_by"])),
        "drift": _drift(provenance["drift"]),
        "made": f"{provenance['created']}, store format {header.format_version}",
        "appended": "; ".join(
            f"{append['created']}, {', '.join(append['corpus'])} (splitter {append['splitter']})"
            for append in provenance.get("appended", ())
        ),
        "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    return {label: line for label, line in lines.items() if line}


def warnings(store: Store) -> list[str]:
    """Return what a reader must know before trusting any figure, as sentences that begin `Warning:`."""
    unknown = _unknown(store)
    own = [padding_warning(store), unknown.warning if unknown else None]
    return [*filter(None, own), *store.header.provenance["warnings"]]


def was_padded(way: dict[str, str]) -> bool:
    """Return whether a way of encoding, as in `encoded_by`, put inputs of several lengths in one batch."""
    return way.get("path") == "transformers" and "batches" not in way


def padding_warning(store: Store) -> str | None:
    """Return a warning if the run was encoded with padding, by a model whose vectors that changes."""
    provenance = store.header.provenance
    model = provenance["model"]
    if model.get("model_type") in _CHANGED_BY_PADDING and any(
        map(was_padded, provenance.get("encoded_by", ()))
    ):
        return (
            f"{WARNING} This run's vectors are wrong: it was encoded in padded batches, which change the "
            f"vectors of {model['name']}. Embed the corpus again, with another --out."
        )
    return None


def warning_rows(store: Store) -> list[tuple[str, str]]:
    return [("warning", text.removeprefix(WARNING).strip()) for text in warnings(store)]


def _unknown(store: Store) -> Unknown | None:
    """Return the unknown pieces, or None if the tables are damaged: the run can still be described."""
    with suppress(DamageError):
        return unknown_pieces(store)
    return None


def _inputs(store: Store) -> str:
    counts = store.header.provenance["counts"]
    if store.by_document:
        length = store.header.settings["max_length"]
        return f"{counted(counts['inputs'], 'window')} of running documents, of up to {length:,} tokens"
    return ", ".join(counted(counts[f"{kind}s"], kind) for kind in ("pair", "single", "window"))


def _corpus(names: list[str], settings: dict[str, Any]) -> str:
    line = ", ".join(names)
    if settings["limit"]:
        line += f"; the first {settings['limit']:,} inputs"
    if settings["only_words"] and not settings.get("per_word"):
        line += f"; only inputs with one of {listed_count(settings)}"
    return line


def listed_count(settings: dict[str, Any]) -> str:
    """Count the words of `--only-words`. The forms on one line are one word."""
    return counted(len(settings.get("word_forms") or settings["only_words"]), "listed word")


def how_drawn(settings: dict[str, Any]) -> str:
    """Say what `--per-word` drew: `at most 200 uses of each listed word for each value of year`."""
    text = f"at most {counted(settings['per_word'], 'use')} of each listed word"
    if settings["per"]:
        text += f" for each {'bin' if settings['bins'] else 'value'} of {settings['per']}"
    return text


def _sample(store: Store) -> str:
    settings, sample = store.header.settings, store.header.provenance.get("sample")
    if not sample:
        return ""
    groups = f" ({counted(len(sample['groups']), 'group')})" if settings["per"] else ""
    return (
        f"{how_drawn(settings)}{groups}, seed {settings['seed']}: {sample['drawn']:,} of the "
        f"{counted(sample['uses'], 'use')} of {listed_count(settings)} in "
        f"{counted(sample['running_words'], 'running word')}, and some ordinary sentences"
    )


def _text(counts: dict[str, int]) -> str:
    line = f"{counted(counts['documents'], 'document')}, {counted(counts['sentences'], 'sentence')}"
    if counts["blank_sentences"]:
        line += f", {counted(counts['blank_sentences'], 'blank one')} skipped"
    if counts["targets"]:
        line += f", {counted(counts['targets'], 'marked target')}"
    return line


def model_name(model: dict[str, Any]) -> str:
    """Return a model's name, with the revision if one was asked for: `EleutherAI/pythia-70m at step1000`."""
    asked = model.get("revision_name")
    if not asked:
        return str(model["name"])
    return f"{model['name']} at {asked[:12] if asked == model['revision'] else asked}"


def revision_of(model: dict[str, Any], digits: int = 12) -> str:
    """Return a hub model's commit, after the branch or tag that led to it if one was asked for."""
    asked, commit = model.get("revision_name"), str(model["revision"])
    if not asked or asked == commit:
        return commit[:digits]
    return f"{asked}, commit {commit[:digits]}"


def _model(model: dict[str, Any]) -> str:
    revision = f", revision {revision_of(model)}" if model["revision"] else ""
    kind = "" if model["kind"] == ENCODER else f" ({model['kind']})"
    return f"{model['name']}{revision}, weights {model['weights'][:12]}{kind}"


def _way_of_encoding(way: dict[str, str]) -> str:
    library = ", by oneDNN" if way.get("products") == "onednn" else ""
    return f"{way['path']} path on {way['device']} in {way['precision']}{library}"


def _drift(drift: dict[str, Any] | None) -> str:
    if not drift:
        return ""
    return (
        f"cosine with float32 on {drift['tokens']:,} tokens: "
        f"mean {drift['mean_cosine']:.6f}, least {drift['least_cosine']:.6f}"
    )
