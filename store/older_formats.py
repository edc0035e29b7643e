"""Brings what releases 1.0 and 1.1 stored to today's form, in memory, as it is read.

Every header and manifest passes through here as the dictionary that its JSON holds, so other code knows only
today's form, and reading never rewrites a run. To adapt one more thing, write a small function that changes
the dictionary in place, and call it from `adapt_header` or `adapt_manifest`. It must leave alone what already
has today's form, and may raise KeyError or TypeError for a damaged file.

Two rules need no code here: a field that an older file lacks has its default, and a column that an older
table lacks is NULL.
"""

from typing import Any

from ..encoder.source import ENCODER

Json = dict[str, Any]


def adapt_header(attributes: Json) -> None:
    """Adapt a store's root attributes. Its `settings` must stay, since a fingerprint covers them."""
    _complete_provenance(attributes["provenance"])


def adapt_manifest(manifest: Json) -> None:
    """Adapt a result's manifest. It keeps the identity that it was stored with, whatever is changed here."""


def _complete_provenance(provenance: Json) -> None:
    """Release 1.0 had only encoders and one sentence splitter, and no marked targets or warnings."""
    for name, value in {"formats": [], "warnings": [], "splitter": 1, "text_in_sink": False}.items():
        provenance.setdefault(name, value)
    provenance.setdefault("model", {}).setdefault("kind", ENCODER)
    provenance.setdefault("counts", {}).setdefault("targets", 0)
