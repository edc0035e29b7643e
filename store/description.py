"""A store's provenance in words, for `info` and for the report."""

from contextlib import suppress

from ..encoder.source import ENCODER
from ..errors import DamageError
from ..inputs.corpus.documents import WARNING
from ..wording import counted
from .layout import Store
from .word_types import Unknown, unknown_pieces


def describe(store: Store) -> dict[str, str]:
    header, unknown = store.header, _unknown(store)
    provenance, settings = header.provenance, header.settings
    model, counts = provenance["model"], provenance["counts"]
    size = header.tokens * header.dim * len(header.layers) * (2 if header.dtype == "float16" else 4)
    revision = f", revision {model['revision'][:12]}" if model["revision"] else ""
    cuts = [f"the first {settings['limit']:,} inputs"] if settings["limit"] else []
    cuts += (
        [f"only inputs with one of {counted(len(settings['only_words']), 'listed word')}"]
        if settings["only_words"]
        else []
    )
    lines = {
        "corpus": "; ".join([", ".join(provenance["corpus"]), *cuts]),
        "text": f"{counted(counts['documents'], 'document')}, {counted(counts['sentences'], 'sentence')}"
        + (
            f", {counted(counts['blank_sentences'], 'blank one')} skipped"
            if counts["blank_sentences"]
            else ""
        )
        + (f", {counted(counts['targets'], 'marked target')}" if counts.get("targets") else ""),
        "read as": "; ".join(provenance.get("formats", ())),
        "inputs": ", ".join(counted(counts[f"{kind}s"], kind) for kind in ("pair", "single", "window")),
        "tokens": f"{header.tokens:,} of {counts['types']:,} types",
        "unknown": str(unknown or ""),
        "model": f"{model['name']}{revision}, weights {model['weights'][:12]}"
        + f" ({store.model_kind})" * (store.model_kind != ENCODER),
        "layers": f"{', '.join(map(str, header.layers))} (the model has 0 to {model['depth']})",
        "vectors": f"{header.dim} dimensions, {header.dtype}, {size / 1e6:,.1f} MB",
        "encoded": "; ".join(
            f"{way['path']} path on {way['device']} in {way['precision']}"
            + ", by oneDNN" * (way.get("products") == "onednn")
            for way in provenance["encoded_by"]
        ),
    }
    if drift := provenance["drift"]:
        lines["drift"] = (
            f"cosine with float32 on {drift['tokens']:,} tokens: "
            f"mean {drift['mean_cosine']:.6f}, least {drift['least_cosine']:.6f}"
        )
    appended = "; ".join(
        f"{one['created']}, {', '.join(one['corpus'])} (splitter {one['splitter']})"
        for one in provenance.get("appended", ())
    )
    versions = provenance["versions"] | {"splitter": provenance.get("splitter", 1)}
    return {label: line for label, line in lines.items() if line} | {
        "made": f"{provenance['created']}, store format {header.format_version}",
        **({"appended": appended} if appended else {}),
        "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }


def warnings(store: Store) -> list[str]:
    """What a reader must know before trusting any figure. Each is whole sentences, and begins `Warning:`."""
    unknown = _unknown(store)
    large = [unknown.warning] if unknown and unknown.warning else []
    return [*large, *store.header.provenance.get("warnings", ())]


def warning_rows(store: Store) -> list[tuple[str, str]]:
    return [("warning", text.removeprefix(WARNING).strip()) for text in warnings(store)]


def _unknown(store: Store) -> Unknown | None:
    """A run can be described though its tables are damaged. Whatever reads them says so."""
    with suppress(DamageError):
        return unknown_pieces(store)
    return None
