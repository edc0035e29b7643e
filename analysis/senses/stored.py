"""One word's stored clusters, as the command and the report show them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...errors import DamageError
from ...report.blocks import SIDE
from ...report.facts import Facts
from ...report.numbers import number, share_text
from ...sql.named import bound
from ...store.manifests import Manifest
from ...wording import counted, in_space, percent

RESULT_PREFIX = "senses_"
_VALUES_SHOWN = 60
_OURS = "WHERE word = $word AND layer = $layer"
_SHARES = f"""
    SELECT value, sum(count)::BIGINT AS count, list([share, low, high] ORDER BY sense) AS shares,
        max(place) OVER () AS last
    FROM sense_shares {_OURS} AND field = $field
    GROUP BY place, value ORDER BY place LIMIT {_VALUES_SHOWN}
"""


@dataclass(frozen=True)
class Shares:
    """A row is a value, its occurrences, and each cluster's share of them with its interval."""

    field: str
    rows: list[tuple[str, int, list[str]]]
    values: int

    @property
    def left_out(self) -> str:
        more = self.values - len(self.rows)
        return f"{more:,} more values are in the table sense_shares." if more else ""


@dataclass(frozen=True)
class WordSenses:
    """`figures` is the word's row of `sense_words`."""

    figures: dict[str, Any]
    clusters: list[dict[str, Any]]
    lines: list[dict[str, Any]]
    shares: list[Shares]
    notes: tuple[str, ...]
    agreement: list[str]

    @property
    def names(self) -> list[str]:
        return [f"sense {cluster['sense']}" for cluster in self.clusters]

    @property
    def headline(self) -> str:
        text = f"{{word}}: {counted(self.figures['occurrences'], 'occurrence')} in "
        text += f"{counted(self.figures['clusters'], 'cluster')}, layer {{layer}}"
        text += f"{in_space(self.figures['space'])}."
        if self.figures["clusters"] > 1:
            text += " Silhouette {silhouette:.3f}, against at most {null_silhouette:.3f} for a single cloud."
        return " ".join([text.format(**self.figures), *self.agreement])


def word_results(results: Mapping[str, Manifest]) -> list[Manifest]:
    return [result for name, result in results.items() if name.startswith(RESULT_PREFIX)]


def read_senses(facts: Facts, result: Manifest) -> WordSenses:
    key = {name: result.options[name] for name in ("word", "layer")}
    (figures,) = facts.rows(f"FROM sense_words {_OURS}", **key)
    clusters = facts.rows(
        f"SELECT sense, size, share, stability FROM sense_clusters {_OURS} ORDER BY 1", **key
    )
    shares = []
    for field in result.options["by"]:
        rows = facts.rows(_SHARES, field=field, **key)
        shares.append(
            Shares(
                field,
                [(row["value"], row["count"], [share_text(*one) for one in row["shares"]]) for row in rows],
                rows[0]["last"],
            )
        )
    # From the run as it is now, since labels may have come later than the clusters.
    agreement: list[str] = []
    with suppress(DamageError):  # the labels' own section tells of that
        scores = facts.run.database.rows(*bound(facts.run, "sense_agreement", {"layer": key["layer"]}))
        agreement += [_agreement(row) for row in scores if row["word"] == key["word"]]
    lines = facts.named("sense_lines", **key, width=SIDE + 1)
    return WordSenses(figures, clusters, lines, shares, result.notes, agreement)


def _agreement(row: dict[str, Any]) -> str:
    whose = "labels that you gave" if row["source"] == "given" else "spread labels, which are the model's"
    index = "undefined" if row["adjusted_rand"] is None else number(row["adjusted_rand"])
    return (
        f"Against the {row['labelled']:,} {whose}, the clusters have an adjusted Rand index of {index} "
        f"(0 is chance, and 1 a perfect match) and a purity of {percent(row['purity'])}."
    )
