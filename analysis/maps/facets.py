"""What a map's points can be coloured and filtered by."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib import colormaps
from matplotlib.colors import to_hex

from ...query.old_joins import annotations
from ...query.old_lines import documents_of
from ...report.charts import COLOURS, GREY
from ...sql.fields import metadata_fields, spelling_among
from ...store.run import StoredRun
from ..label.current import Label
from .uses import Uses

NONE = "(none)"
# Each colour comes with a shape, so that none is told by its colour alone.
_HUES = [one for one in COLOURS if one != GREY]
_MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "plus", "star")
_MOST_STYLES, _MOST_SHADES = 2 * len(_HUES), 7
_PALE = "#b4b9c2"
_LONGEST_VALUE = 200
_CLUSTERS = """
    SELECT layer, token_id, word, sense FROM senses WHERE token_id IN (SELECT unnest($ids::JSON::BIGINT[]))
    ORDER BY layer DESC, word_end - word_start DESC
"""


@dataclass(frozen=True)
class Style:
    name: str
    colour: str
    marker: str


@dataclass(frozen=True)
class Facet:
    """`codes` has each occurrence's place in `values`, and `style_of` each value's place in `styles`.

    `numbers` has each value as a number, for a facet with too many of them to list. Clusters have the
    `layer` that they were found in.
    """

    name: str
    role: str
    values: list[str]
    codes: list[int]
    styles: list[Style]
    style_of: list[int]
    numbers: list[float | None] | None = None
    layer: int | None = None


def fixed_facets(run: StoredRun, uses: Uses) -> list[Facet]:
    """All but the clusters and the labels, which users change."""
    columns, documents = uses.columns, documents_of(run, uses.columns["sentence_id"])
    terms = list(map(str, uses.terms))
    facets = [built_in(run, "word", [terms[at] for at in columns["term"]], terms)]
    for field in metadata_fields(run):
        values = [value_text(record.get(field)) for record in documents.records]
        facets.append(facet_of(field, "field", [values[at] for at in documents.places]))
    own = {"document": documents.names[documents.places], "spelling": columns["word"]}
    own |= {name: columns[name] for name in annotations(run) if name != "head"}
    own |= {name: run.column(name).gather(columns["token_id"]) for name in ("segment", "position")}
    return facets + [
        built_in(run, name, list(map(value_text, values.tolist()))) for name, values in own.items()
    ]


def cluster_columns(run: StoredRun, tokens: list[int], layer: int) -> dict[str, pa.Array]:
    """Each one's cluster in this layer, or else in the highest that it has one in."""
    layers, chosen = _clusters(run, tokens), dict[int, tuple[int, int]]()
    for at in sorted(layers, key=lambda at: (at == layer, at)):
        chosen |= {token: (sense, at) for token, (_, sense) in layers[at].items()}
    rows = [chosen.get(token, (None, None)) for token in tokens]
    names = ("cluster", "cluster_layer")
    return {name: pa.array([row[at] for row in rows], pa.int64()) for at, name in enumerate(names)}


def cluster_facets(run: StoredRun, uses: Uses) -> list[Facet]:
    """One for each layer that any of the uses were clustered in, the highest first."""
    tokens, facets = uses.columns["token_id"].tolist(), []
    for layer, found in _clusters(run, tokens).items():
        several = len({word for word, _ in found.values()}) > 1
        names = {
            token: f"{word} {sense}" if several else str(sense) for token, (word, sense) in found.items()
        }
        order = sorted(set(names.values()), key=_natural)
        facet = built_in(run, f"cluster.{layer}", list(map(names.get, tokens)), order)
        facets.append(replace(facet, role="cluster", layer=layer))
    return facets


def _clusters(run: StoredRun, tokens: list[int]) -> dict[int, dict[int, tuple[str, int]]]:
    """By layer and token, the word and its cluster."""
    found, layers = run.database.columns(_CLUSTERS, {"ids": json.dumps(tokens)}), dict[int, Any]()
    for layer, token, word, sense in zip(*(one.tolist() for one in found.values()), strict=True):
        layers.setdefault(layer, {})[token] = word, sense
    return layers


def label_facets(run: StoredRun, uses: Uses, labels: Mapping[int, Label]) -> tuple[Facet, Facet]:
    """The uses' labels, and whether each was given or spread.

    Labels are in the order of `labels`, so that a new one does not change the others' colours.
    """
    each = list(map(labels.get, uses.columns["token_id"].tolist()))
    names = [label.label if label else None for label in each]
    sources = [label.source if label else None for label in each]
    order = list(dict.fromkeys(label.label for label in labels.values()))
    return built_in(run, "label", names, order), built_in(run, "label_source", sources, ["given", "spread"])


def built_in(
    run: StoredRun, role: str, each: Sequence[str | None], order: Sequence[str] | None = None
) -> Facet:
    """As in every `--by`, a metadata field has first right to its name."""
    name = f"word.{role}" if spelling_among(metadata_fields(run), role) else role
    return facet_of(name, role, each, order)


def facet_of(name: str, role: str, each: Sequence[str | None], order: Sequence[str] | None = None) -> Facet:
    """Without an `order`, numbers ascend and get shades of one scale, and the commonest names get colours."""
    counts = Counter(each)
    present = [one for one in order or counts if one is not None and one in counts]
    numbers = [_number(one) for one in present]
    scaled = order is None and len(present) > 2 and None not in numbers
    if scaled:
        values = sorted(present, key=float)
        styles, style_of = _shades(values, [counts[one] for one in values])
    else:
        values = present if order else sorted(present, key=_natural)
        if not order and len(values) > _MOST_STYLES:
            values.sort(key=lambda one: -counts[one])
        styles = [_style(one, at) for at, one in enumerate(values[:_MOST_STYLES])]
        styles += [Style("others", GREY, "circle")] * (len(values) > _MOST_STYLES)
        style_of = [min(at, _MOST_STYLES) for at in range(len(values))]
    places: dict[str | None, int] = {one: at for at, one in enumerate(values)} | {None: len(values)}
    if None in counts:
        values, style_of = [*values, NONE], [*style_of, len(styles)]
        styles.append(Style(NONE, _PALE, "circle"))
    listed = list(map(_number, values)) if scaled and len(present) > _MOST_SHADES else None
    return Facet(name, role, values, [places[one] for one in each], styles, style_of, listed)


def _style(name: str, at: int) -> Style:
    turn, place = divmod(at, len(_HUES))
    return Style(name, _HUES[place], _MARKERS[(place + 3 * turn) % len(_MARKERS)])


def _shades(values: list[str], counts: list[int]) -> tuple[list[Style], list[int]]:
    """Stretches of the values that hold about as many occurrences each."""
    middles = (np.cumsum(counts) - np.array(counts) / 2) / sum(counts)
    stretches = (middles * _MOST_SHADES).astype(int) if len(values) > _MOST_SHADES else middles
    _, firsts, style_of = np.unique(stretches, return_index=True, return_inverse=True)
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(firsts)))
    styles = [
        Style(" to ".join(dict.fromkeys([values[first], values[stop - 1]])), to_hex(shade), marker)
        for first, stop, shade, marker in zip(
            firsts, [*firsts[1:], len(values)], shades, _MARKERS, strict=False
        )
    ]
    return styles, style_of.tolist()


def value_text(value: Any) -> str | None:
    if value is None or value == "":
        return None
    whole = isinstance(value, float) and value.is_integer()
    text = value if isinstance(value, str) else json.dumps(int(value) if whole else value, ensure_ascii=False)
    return text[:_LONGEST_VALUE]


def _number(text: str) -> float | None:
    plain = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", text)
    return float(text) if plain and math.isfinite(float(text)) else None


def _natural(text: str) -> list[str]:
    """Puts `chapter 2` before `chapter 10`."""
    return [
        part.zfill(20) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", text.casefold()))
    ]
