"""How a word's clusters divide among the values of a grouping."""

from typing import Any

import numpy as np

from ...inputs.text.table import parse_number
from ...query.numerics import Rows
from ...query.old_selection import Selection, matches
from ...store.run import StoredRun
from ..groupings import Grouping
from ..units import DOCUMENTS, ENOUGH_DOCUMENTS, SENTENCES, Places, shares_of

_NONE = "(none)"


def share_rows(run: StoredRun, word: str, grouping: Grouping, senses: Rows) -> list[dict[str, Any]]:
    """A row for every value and cluster. `senses` has each occurrence's cluster, from 1."""
    parts = [f"coalesce({part}, '{_NONE}') AS _part{at}" for at, part in enumerate(grouping.parts)]
    columns = ", ".join(["token_id", "document_id", *parts])
    tokens, documents, *found = matches(
        run, Selection(word=word), columns, blame=f"--by {grouping.name!r}"
    ).values()
    places, members = Places.of(run, tokens, documents), dict[tuple[str, ...], list[int]]()
    for at, values in enumerate(zip(*found, strict=True)):
        members.setdefault(values, []).append(at)
    rows, count = [], int(senses.max())
    for place, values in enumerate(sorted(members, key=lambda values: list(map(_order, values))), 1):
        ours = np.array(members[values])
        unit = DOCUMENTS if len(np.unique(documents[ours])) >= ENOUGH_DOCUMENTS else SENTENCES
        key = {"field": grouping.name, "value": ", ".join(values), "place": place}
        shares = shares_of(senses[ours] - 1, count, places.at(ours), unit)
        rows += [key | {"sense": sense} | share for sense, share in enumerate(shares, 1)]
    return rows


def _order(value: str) -> tuple[bool, float, bool, str]:
    """Numbers come first, and sort as numbers."""
    number = parse_number(value)
    return number is None, number or 0, value == _NONE, value
