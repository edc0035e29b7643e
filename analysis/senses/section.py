"""Shows the stored clusters of each word, in the report and in the terminal."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...compute.progress import note
from ...errors import DamageError
from ...query.columns import word_layer
from ...query.request import SPELLING
from ...query.sampling import draw
from ...report.blocks import SIDE, Block, Chart, Heading, Line, Listing, Section, distinct, slug
from ...report.facts import Facts
from ...report.numbers import number, share_text
from ...report.papers import ROUSSEEUW
from ...sql.named import bound
from ...store.database import check_tables
from ...store.manifests import Contents, Manifest
from ...wording import counted, in_space, listed, percent, shortened
from ..examples import lines_for
from ..maps.scatter import colour_names, scatter
from .tables import word_results

Row = dict[str, Any]

_POINTS, _ANSWERED, _BRIEF_SIDE, _GROUPS_SHOWN = 1500, 12, 45, 60
_OF_RESULT = """
    WHERE word = $word AND layer = $layer AND word_key IS NOT DISTINCT FROM $word_key
        AND of_targets IS NOT DISTINCT FROM $of_targets
"""
_CLUSTERS = f"SELECT sense, size, share, stability FROM sense_clusters {_OF_RESULT} ORDER BY sense"
_SHARES = f"""
    SELECT value, sum(count)::BIGINT AS count, list([share, low, high] ORDER BY sense) AS shares,
        max(place) OVER () AS groups
    FROM sense_shares {_OF_RESULT} AND field = $field
    GROUP BY place, value ORDER BY place LIMIT {_GROUPS_SHOWN}
"""
_DRAWN = f"""
    WITH drawn AS (FROM senses {_OF_RESULT} ORDER BY {draw("token_id", 0)} LIMIT {_POINTS})
    SELECT sense, x, y, sentence_id, word_start, word_end FROM drawn JOIN tokens USING (token_id)
    ORDER BY token_id, word_end
"""
_METHOD = (
    "A word's occurrences are clustered by k-means on their vectors' principal components. Read a "
    "cluster's lines to see what it is. Stability is a cluster's mean overlap with its best match when the "
    "occurrences are resampled, and 1 is best."
)


@dataclass(frozen=True)
class _Word:
    """One result as it is stored. `figures` is its row of `sense_words`, and `figure_name` names its map."""

    result: Manifest
    figure_name: str
    figures: Row
    clusters: list[Row]
    lines: list[Row]
    agreement: list[str]

    @property
    def name(self) -> str:
        return f"{self.result.options['word']}{_kind(self.result.options)}"

    @property
    def headline(self) -> str:
        figures, where = self.figures, self.result.options["where"]
        text = f"{self.name}: {counted(figures['occurrences'], 'occurrence')}"
        if where:
            text += f" where {where},"
        text += f" in {counted(figures['clusters'], 'cluster')}, layer {figures['layer']}"
        text += f"{in_space(figures['space'])}."
        if figures["clusters"] > 1:
            text += f" Silhouette {figures['silhouette']:.3f}, against at most "
            text += f"{figures['null_silhouette']:.3f} for a single cloud."
        return " ".join([text, *self.agreement])

    @property
    def finding(self) -> str:
        return f"{self.headline} See the notes on it below." if self.result.notes else self.headline


def sections(facts: Facts) -> list[Section]:
    facts, damage = _without_damaged_words(facts)
    words = sorted(_read_words(facts), key=lambda word: _order(word.result))
    if not words and damage:
        raise DamageError("\n".join(damage))
    if not words:
        return []
    for text in damage:
        note(f"The report leaves a word out. {text}")
    section = Section(
        "Senses",
        [word.finding for word in words],
        [_METHOD, *(block for word in words for block in _blocks(facts, word))],
        [text.replace(f"{facts.run.location}/", "") for text in damage],
        question="Into how many groups do a word's uses fall?",
        answer=_answer(facts, words),
        papers=(ROUSSEEUW,),
        method=f"We clustered the occurrences of {listed([_how(word.result.options) for word in words])} by "
        "k-means on up to 32 principal components. Unless chosen, the number of clusters is the one with the "
        f"best silhouette {ROUSSEEUW.aside} among those that beat 19 Gaussian samples and are stable under "
        "resampling.",
    )
    return [section]


def brief(facts: Facts) -> list[Block]:
    blocks: list[Block] = []
    for word in _read_words(facts):
        clusters, lines = [], []
        for row in word.clusters:
            stability = None if row["stability"] is None else f"{row['stability']:9.2f}"
            clusters.append(row | {"share": f"{row['share']:6.1%}", "stability": stability})
        for row in word.lines:
            before, after = shortened(row["before"], row["after"], _BRIEF_SIDE)
            lines.append(row | {"before": before, "after": after})
        blocks += [word.headline, Listing.of("Clusters", clusters), Listing.of("Typical lines", lines)]
        blocks += _share_listings(facts, word)
        figure = facts.run.location / f"figures/{word.figure_name}.png"
        if figure.exists():
            blocks.append(f"Map: {figure}")
    return blocks


def _read_words(facts: Facts) -> list[_Word]:
    results = word_results(facts.results)
    if not results:
        return []
    names, agreement = _figure_names(facts), _agreement_rows(facts)
    words = []
    for result in results:
        key, settings = _key(result), result.options
        (figures,) = facts.rows(f"FROM sense_words {_OF_RESULT}", **key)
        asked = {name: settings[name] for name in ("word", "layer", "key", "unit")}
        lines = facts.named("sense_lines", **asked, width=SIDE + 1)
        matches = [_agreement(row) for row in agreement if key.items() <= row.items()]
        words.append(_Word(result, names[result.name], figures, facts.rows(_CLUSTERS, **key), lines, matches))
    return words


def _key(result: Manifest) -> Row:
    """Return the values by which a result's rows are known in the tables that all words share."""
    settings = result.options
    return {
        "word": settings["word"],
        "layer": settings["layer"],
        "word_key": None if settings["key"] == SPELLING else settings["key"],
        "of_targets": settings["unit"] == "targets" or None,
    }


def _kind(settings: Row) -> str:
    """Return what follows a word's name if it is more than a spelling, as in `get (lemma)`."""
    kinds = [] if settings["key"] == SPELLING else [settings["key"]]
    if settings["unit"] == "targets":
        kinds.append("targets")
    return f" ({', '.join(kinds)})" if kinds else ""


def _order(result: Manifest) -> tuple[str, str, int]:
    return result.options["word"], _kind(result.options), result.options["layer"]


def _figure_names(facts: Facts) -> dict[str, str]:
    """Name each result's map among all of the run's, so that a call names a figure as the report does."""
    results = sorted(word_results(facts.run.results() | facts.results), key=_order)
    orders = map(_order, results)
    names = distinct(f"senses_{slug(word + kind)}_layer_{layer}" for word, kind, layer in orders)
    return {result.name: name for result, name in zip(results, names, strict=True)}


def _agreement_rows(facts: Facts) -> list[Row]:
    """Compare all clusters with the labels as they are today, since labels may have come later."""
    try:
        return facts.run.database.rows(*bound(facts.run, "sense_agreement", {}))
    except DamageError:  # the labels' own section tells of that
        return []


def _agreement(row: Row) -> str:
    whose = "labels that you gave" if row["source"] == "given" else "spread labels, which are the model's"
    index = "undefined" if row["adjusted_rand"] is None else number(row["adjusted_rand"])
    return (
        f"Against the {row['labelled']:,} {whose}, the clusters have an adjusted Rand index of {index} "
        f"(0 is chance, and 1 a perfect match) and a purity of {percent(row['purity'])}."
    )


def _without_damaged_words(facts: Facts) -> tuple[Facts, list[str]]:
    """Leave out the words with a damaged file. The words share their tables, so one would block them all."""
    sound, damage = dict(facts.results), []
    for result in word_results(facts.results):
        try:
            check_tables(facts.run.location, result.parts)
        except DamageError as error:
            damage.append(str(error))
            del sound[result.name]
    # A word whose manifest is damaged is not among the results, and the page names that damage itself.
    if damage or facts.contents.damaged:
        facts = replace(facts, contents=Contents(sound))
    return facts, damage


def _answer(facts: Facts, words: list[_Word]) -> str:
    counts = []
    for word in words[:_ANSWERED]:
        layer = word.figures["layer"]
        place = "" if layer == word_layer(facts.run, None) else f" in layer {layer}"
        counts.append(f"“{word.name}” has {word.figures['clusters']}{place}")
    others = "; the others are below" if len(words) > _ANSWERED else ""
    return (
        f"{listed(counts)}{others}. A group is a usage that the model tells apart, and need not be a "
        "dictionary's sense."
    )


def _how(settings: Row) -> str:
    """Say how one word was clustered, for the paragraph on methods."""
    text = f"“{settings['word']}”{_kind(settings)} in layer {settings['layer']}{in_space(settings['space'])}"
    if settings["where"]:
        text += f", where {settings['where']}"
    if settings["clusters"]:
        text += f" (into {settings['clusters']} clusters, as we chose)"
    return text


def _blocks(facts: Facts, word: _Word) -> list[Block]:
    clusters = [row | {"share": percent(row["share"])} for row in word.clusters]
    columns = {"sense": "Sense", "size": "Occurrences", "share": "Share", "stability": "Stability"}
    lines = [[row["sense"], Line.of_row(row)] for row in word.lines]
    return [
        Heading(word.name),
        word.finding,
        *word.result.notes,
        _map(facts, word),
        Listing.of(f"The clusters of “{word.name}”.", clusters, columns),
        Listing(f"The lines of “{word.name}” nearest to each cluster's centre.", ["Sense", "Line"], lines),
        *_share_listings(facts, word),
    ]


def _share_listings(facts: Facts, word: _Word) -> list[Listing]:
    """List, for each `--by`, the clusters' shares in each group."""
    listings = []
    senses = [f"sense {cluster['sense']}" for cluster in word.clusters]
    for field in word.result.options["by"]:
        groups = facts.rows(_SHARES, field=field, **_key(word.result))
        if not groups:
            continue
        caption = f"“{word.name}” by {field}, with 95% intervals."
        if groups[0]["groups"] > len(groups):
            caption += f" {groups[0]['groups'] - len(groups):,} more values are in the table sense_shares."
        rows = []
        for group in groups:
            rows.append([group["value"], group["count"], *(share_text(*share) for share in group["shares"])])
        listings.append(Listing(caption, [field, "Occurrences", *senses], rows))
    return listings


def _map(facts: Facts, word: _Word) -> Chart:
    figures, drawn = word.figures, facts.database.columns(_DRAWN, _key(word.result))
    senses = [str(cluster["sense"]) for cluster in word.clusters]
    colouring = colour_names("sense", [str(sense) for sense in drawn["sense"]], senses)
    points = np.column_stack([drawn["x"], drawn["y"]])
    caption = f"The occurrences of “{word.name}” in layer {figures['layer']}."
    if figures["map_share"] is not None:
        caption += f" The two axes hold {percent(figures['map_share'])} of the variance."
    if len(points) < figures["occurrences"]:
        caption += f" A sample of {len(points):,} is drawn."
    figure = scatter(points, colouring, word.name, f"PCA of layer {figures['layer']}")
    lines = lines_for(facts.run, drawn)
    return Chart(word.figure_name, caption, figure, list(zip(drawn["x"], drawn["y"], lines, strict=True)))
