"""One word's entry, as in a dictionary: its senses with their names, lines, dates, shares and map."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...query.sampling import draw
from ...report.blocks import SIDE, Block, Chart, Heading, Line, Listing
from ...report.charts import new_chart
from ...report.facts import Facts
from ...report.numbers import share_text
from ...sql.corpus_size import is_sample
from ...store.manifests import Manifest
from ...wording import counted, in_space, percent, shortened
from ..examples import lines_for
from ..maps.scatter import Colouring, brief, cluster_name, colour_names, scatter
from .tables import FIRST, LAST, LOST, NEW, row_key

Row = dict[str, Any]

OF_KIND = """
    layer = $layer AND word_key IS NOT DISTINCT FROM $word_key AND of_targets IS NOT DISTINCT FROM $of_targets
"""
_OF_WORD = f"WHERE word = $word AND {OF_KIND}"
_POINTS, _BRIEF_SIDE, _GROUPS_SHOWN = 1500, 45, 60
_GROUPS_DRAWN, _SENSES_DRAWN, _TICKS, _LONGEST_TITLE = 500, 12, 12, 60
_COLLOCATES_SHOWN, _LINES_SHOWN, _LINES_AMONG_MANY = 5, 5, 2
_SHARES = f"""
    SELECT value, sum(count)::BIGINT AS count, list([share, low, high] ORDER BY sense) AS shares,
        count(*) OVER () AS groups
    FROM sense_shares {_OF_WORD} AND field = $field
    GROUP BY place, value ORDER BY place LIMIT {_GROUPS_DRAWN}
"""
_DRAWN = f"""
    WITH drawn AS (FROM senses {_OF_WORD} AND x NOT NULL ORDER BY {draw("token_id", 0)} LIMIT {_POINTS})
    SELECT sense, x, y, sentence_id, word_start, word_end FROM drawn JOIN tokens USING (token_id)
    ORDER BY token_id, word_end
"""
_HEADINGS = {
    "sense": "Sense",
    "name": "The model's name",
    "size": "Occurrences",
    "share": "Share",
    "distinctness": "How distinct",
    "collocates": "Collocates",
}


def kind_of(settings: Row) -> str:
    """Return what follows a word's name if it is more than a spelling, as in `get (lemma)`."""
    key = row_key(settings)
    kinds = [key["word_key"]] if key["word_key"] else []
    if key["of_targets"]:
        kinds.append("targets")
    return f" ({', '.join(kinds)})" if kinds else ""


def fate(dates: Row) -> str:
    """Say whether a row of `sense_dates` is of a new sense, a lost one, both or neither."""
    return " and ".join(name for name in (NEW, LOST) if dates[name])


@dataclass(frozen=True)
class Entry:
    """A word of a stored `result`. Its figures are saved as `figure_name`, and under names that begin so.

    `agreement` has sentences that compare its clusters with its labels.
    """

    facts: Facts
    result: Manifest
    word: str
    figure_name: str
    agreement: list[str]

    @cached_property
    def figures(self) -> Row:
        """The word's row of `sense_words`."""
        return self._rows(f"FROM sense_words {_OF_WORD}")[0]

    @property
    def name(self) -> str:
        return f"{self.word}{kind_of(self.result.options)}"

    @property
    def is_named(self) -> bool:
        """Whether the word has a result of its own, and is not one of an inventory's."""
        return self.result.options["word"] is not None

    @property
    def headline(self) -> str:
        figures, where = self.figures, self.result.options["where"]
        text = f"{self.name}: {counted(figures['occurrences'], 'occurrence')}{self._in_sample}"
        if where:
            text += f" where {where},"
        text += f" in {counted(figures['clusters'], 'cluster')}, layer {figures['layer']}"
        text += f"{in_space(figures['space'])}."
        if figures["clusters"] > 1 and figures["silhouette"] is not None:
            text += f" Silhouette {figures['silhouette']:.3f}, against at most "
            text += f"{figures['null_silhouette']:.3f} for a single cloud."
        changes = [
            f"Sense “{self._senses[row['sense']]}” is {fate(row)}: "
            f"attested{self._in_sample} from {row[FIRST]} to {row[LAST]}."
            for row in self._dates
            if fate(row)
        ]
        return " ".join([text, *changes, *self.agreement])

    @property
    def finding(self) -> str:
        has_notes = self.is_named and self.result.notes
        return f"{self.headline} See the notes on it below." if has_notes else self.headline

    def printed(self) -> list[Block]:
        """Return the entry for a terminal. One of an inventory's is short, and leaves its shares out."""
        lines = []
        for row in self._typical_lines(_LINES_SHOWN if self.is_named else _LINES_AMONG_MANY):
            before, after = shortened(row["before"], row["after"], _BRIEF_SIDE)
            lines.append(row | {"before": before, "after": after})
        blocks: list[Block] = [self.headline, self._cluster_listing()]
        blocks += [Listing.of(f"Typical lines of “{self.name}”.", lines), *self._date_listings(_BRIEF_SIDE)]
        return blocks + list(self._share_listings()) if self.is_named else blocks

    def blocks(self) -> list[Block]:
        """Return the entry for the report."""
        lines = [[self._senses[row["sense"]], Line.of_row(row)] for row in self._typical_lines(_LINES_SHOWN)]
        return [
            Heading(self.name),
            self.finding,
            *(self.result.notes if self.is_named else ()),
            self._cluster_listing(),
            *self._map(),
            *self._share_charts(),
            Listing(
                f"The lines of “{self.name}” nearest to each cluster's centre.", ["Sense", "Line"], lines
            ),
            *self._date_listings(SIDE),
            *self._share_listings(),
        ]

    @property
    def _in_sample(self) -> str:
        return " in the sample" if is_sample(self.facts.run) else ""

    def _rows(self, query: str, **values: Any) -> list[Row]:
        return self.facts.rows(query, word=self.word, **row_key(self.result.options), **values)

    @cached_property
    def _clusters(self) -> list[Row]:
        return self._rows(f"FROM sense_clusters {_OF_WORD} ORDER BY sense")

    @cached_property
    def _senses(self) -> dict[int, str]:
        """Each cluster's number with its name."""
        return {row["sense"]: cluster_name(row["sense"], row["name"]) for row in self._clusters}

    @cached_property
    def _dates(self) -> list[Row]:
        return self._rows(f"FROM sense_dates {_OF_WORD} ORDER BY field, sense")

    @cached_property
    def _shares(self) -> dict[str, list[Row]]:
        """For each `--by` in which the word has a value, a row for each of its groups."""
        found = {field: self._rows(_SHARES, field=field) for field in self.result.options["by"]}
        return {field: groups for field, groups in found.items() if groups}

    def _typical_lines(self, count: int) -> list[Row]:
        asked = {name: self.result.options[name] for name in ("layer", "key", "unit")}
        return self.facts.named("sense_lines", word=self.word, **asked, width=SIDE + 1, limit=count)

    def _cluster_listing(self) -> Listing:
        """List the clusters, without the columns that are empty for all of them."""
        rows = []
        for row in self._clusters:
            shown = {"share": percent(row["share"])}
            shown["collocates"] = ", ".join((row["collocates"] or [])[:_COLLOCATES_SHOWN])
            if row["distinctness"] is not None:
                shown["distinctness"] = (
                    f"{row['distinctness_in_words']} ({row['distinctness']:.2f} from {row['nearest']})"
                )
            rows.append(row | shown)
        headings = _HEADINGS if rows[0]["named_by"] else _HEADINGS | {"stability": "Stability"}
        filled = {name: heading for name, heading in headings.items() if any(row[name] for row in rows)}
        return Listing.of(f"The clusters of “{self.name}”.", rows, filled)

    def _date_listings(self, side: int) -> list[Listing]:
        """List each sense's first and last attestation, for each `--by` that has an order."""
        if not self._dates:
            return []
        examples = self._rows(f"FROM sense_examples {_OF_WORD} AND field NOT NULL")
        lines = {(row["field"], row["sense"], row["kind"]): Line.of_row(row, side) for row in examples}
        listings = []
        for field, senses in groupby(self._dates, lambda row: row["field"]):
            rows = []
            for row in senses:
                for kind, flag, beyond in ((FIRST, NEW, "doubtful_before"), (LAST, LOST, "doubtful_after")):
                    attested = f"{kind} ({flag})" if row[flag] else kind
                    line = lines[field, row["sense"], kind]
                    rows.append([row["sense"], attested, row[kind], row[beyond] or None, line])
            caption = f"“{self.name}” is attested{self._in_sample} by {field}, leaving aside doubtful uses "
            caption += "beyond these."
            listings.append(Listing(caption, ["Sense", "Attested", field, "Doubtful", "Line"], rows))
        return listings

    def _share_listings(self) -> list[Listing]:
        """List, for each `--by`, the clusters' shares in each group."""
        listings = []
        senses = [f"sense {sense}" for sense in self._senses]
        for field, groups in self._shares.items():
            caption = f"“{self.name}” by {field}, with 95% intervals."
            if groups[0]["groups"] > _GROUPS_SHOWN:
                caption += (
                    f" {groups[0]['groups'] - _GROUPS_SHOWN:,} more values are in the table sense_shares."
                )
            rows = [
                [group["value"], group["count"], *(share_text(*share) for share in group["shares"])]
                for group in groups[:_GROUPS_SHOWN]
            ]
            listings.append(Listing(caption, [field, "Occurrences", *senses], rows))
        return listings

    def _colouring(self, senses: list[int]) -> Colouring:
        names = [self._senses[sense] for sense in senses]
        return colour_names("the model's senses", names, list(self._senses.values()))

    def _share_charts(self) -> list[Chart]:
        """Draw the senses' shares over each `--by` that has an order."""
        charts = []
        for field in dict.fromkeys(row["field"] for row in self._dates):
            groups = self._shares[field]
            if len(self._senses) > 1 and 1 < groups[0]["groups"] <= _GROUPS_DRAWN:
                caption = f"Each sense's share of the uses of “{self.name}” by {field}, with 95% intervals."
                charts.append(Chart(f"{self.figure_name}_shares", caption, self._share_figure(groups)))
        return charts

    def _share_figure(self, groups: list[Row]) -> Figure:
        """Give each of the largest senses a panel, in the colour that it has on the map."""
        styles = self._colouring(list(self._senses)).styles[:_SENSES_DRAWN]
        figure, _ = new_chart("", "")
        figure.clear()
        figure.set_figheight(0.7 + 0.7 * len(styles))
        panels, places = figure.subplots(len(styles), sharex=True), range(len(groups))
        for at, (axes, style) in enumerate(zip(panels, styles, strict=True)):
            share, low, high = np.array([group["shares"][at] for group in groups], np.float64).T
            axes.plot(places, share, ".-", color=style.colour, linewidth=1)
            axes.fill_between(places, low, high, color=style.colour, alpha=0.15, linewidth=0)
            axes.set_title(style.name[:_LONGEST_TITLE], loc="left", fontsize="small", pad=2)
            axes.set_yticks([0, 1], ["0%", "100%"])
            axes.set_ylim(-0.05, 1.05)
        step = ceil(len(groups) / _TICKS)
        ticks = [brief(group["value"]) for group in groups[::step]]
        panels[-1].set_xticks(places[::step], ticks, rotation=40, ha="right")
        return figure

    def _map(self) -> list[Chart]:
        figures = self.figures
        drawn = self.facts.database.columns(_DRAWN, {"word": self.word} | row_key(self.result.options))
        points = np.column_stack([drawn["x"], drawn["y"]])
        if not len(points):
            return []
        caption = f"The occurrences of “{self.name}” in layer {figures['layer']}."
        if figures["map_share"] is not None:
            caption += f" The two axes hold {percent(figures['map_share'])} of the variance."
        if len(points) < figures["occurrences"]:
            caption += f" A sample of {len(points):,} is drawn."
        colouring = self._colouring(drawn["sense"].tolist())
        figure = scatter(points, colouring, self.name, f"PCA of layer {figures['layer']}")
        lines = lines_for(self.facts.run, drawn)
        return [
            Chart(self.figure_name, caption, figure, list(zip(drawn["x"], drawn["y"], lines, strict=True)))
        ]
