"""How the store and each result were made."""

import re
from typing import Any

from ..store.description import describe
from ..store.manifests import CORPUS
from .blocks import Listing, Section
from .facts import Facts

_MOST = 8


def section(facts: Facts) -> Section:
    header = facts.run.header
    store = describe(facts.run) | {
        "command": header.provenance["command"],
        "fingerprint": header.fingerprints["vectors"][:16],
    }
    results = [
        (re.sub(r"[-_][0-9a-f]{12,}$", "", name), one.created[:10], _settings(one.options))
        for name, one in facts.results.items()
        if name != CORPUS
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


def _brief(value: Any) -> str:
    """Never part of a name or a value, but for a digest's beginning."""
    if isinstance(value, dict):
        named = value.get("name")
        return str(named) if named else f"({_settings(value)})"
    if isinstance(value, list):
        return ", ".join(
            [*map(_brief, value[:_MOST]), *[f"and {len(value) - _MOST:,} more"] * (len(value) > _MOST)]
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}", r"\1", str(value))


def _settings(options: dict[str, Any]) -> str:
    given = {name: value for name, value in options.items() if value not in (None, [], {})}
    return "; ".join(f"{name.replace('_', ' ')}: {_brief(value)}" for name, value in given.items())
