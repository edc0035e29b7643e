"""The clusters of each word that `senses` was run on."""

from dataclasses import replace
from itertools import cycle, product

from ...compute.progress import note
from ...errors import DamageError
from ...report.blocks import Block, Chart, Heading, Line, Listing, Section, distinct, slug
from ...report.charts import COLOURS, new_chart
from ...report.facts import Facts
from ...report.papers import ROUSSEEUW
from ...store.database import check_tables
from ...store.manifests import Contents
from ...wording import in_space, listed, percent, shortened
from ..examples import lines_for
from .stored import WordSenses, read_senses, word_results

_POINTS, _ANSWERED, _BRIEF_SIDE = 1500, 12, 45
_DRAWN = """
    WITH drawn AS (FROM senses WHERE word = $word AND layer = $layer ORDER BY hash(token_id) LIMIT $most)
    SELECT sense, x, y, sentence_id, word_start, word_end FROM drawn JOIN tokens USING (token_id)
    ORDER BY hash(token_id)
"""
_METHOD = (
    "A word's occurrences are clustered by k-means on their vectors' principal components. Read a "
    "cluster's lines to see what it is. Stability is a "
    "cluster's mean overlap with its best match when the occurrences are resampled, and 1 is best."
)


def sections(facts: Facts) -> list[Section]:
    facts, damage = _without_damaged_words(facts)
    results = sorted(word_results(facts.results), key=lambda one: (one.options["word"], one.options["layer"]))
    if not results and damage:
        raise DamageError("\n".join(damage))
    if not results:
        return []
    for text in damage:
        note(f"The report leaves a word out. {text}")
    words = [read_senses(facts, result) for result in results]
    findings = list(map(_finding, words))
    names = _figure_names(facts)
    blocks = [
        one
        for result, found in zip(results, words, strict=True)
        for one in _blocks(facts, names[result.name], found)
    ]
    missing = [text.replace(f"{facts.run.location}/", "") for text in damage]
    counts = [
        f"“{one.figures['word']}” has {one.figures['clusters']}{_in_layer(facts, one)}" for one in words
    ]
    chosen = [
        f"“{one['word']}” in layer {one['layer']}{in_space(one.get('space'))}"
        + f" (into {one['clusters']} clusters, as we chose)" * bool(one["clusters"])
        for one in (result.options for result in results)
    ]
    section = Section(
        "Senses",
        findings,
        [_METHOD, *blocks],
        missing,
        question="Into how many groups do a word's uses fall?",
        answer=f"{listed(counts[:_ANSWERED])}{'; the others are below' * (len(counts) > _ANSWERED)}. "
        "A group is a usage that the model tells apart, and need not be a dictionary's sense.",
        papers=(ROUSSEEUW,),
        method=f"We clustered the occurrences of {listed(chosen)} by k-means on up to 32 principal "
        "components. Unless chosen, the number of clusters is the one with the best silhouette "
        f"{ROUSSEEUW.aside} among those that beat 19 Gaussian samples and are stable under resampling.",
    )
    return [section]


def _finding(found: WordSenses) -> str:
    return found.headline + " See the notes on it below." * bool(found.notes)


def _in_layer(facts: Facts, found: WordSenses) -> str:
    return "" if (layer := found.figures["layer"]) == facts.layer else f" in layer {layer}"


def _figure_names(facts: Facts) -> dict[str, str]:
    """Among all of the run's words, so that a call names a figure as the report does."""
    results = {one.name: one for one in word_results(facts.run.results() | facts.results)}
    ordered = sorted(results.values(), key=lambda one: (one.options["word"], one.options["layer"]))
    names = distinct(f"senses_{slug(one.options['word'])}_layer_{one.options['layer']}" for one in ordered)
    return dict(zip((one.name for one in ordered), names, strict=True))


def brief(facts: Facts) -> list[Block]:
    blocks: list[Block] = []
    for result in word_results(facts.results):
        found = read_senses(facts, result)
        clusters = [
            row
            | {"share": f"{row['share']:6.1%}", "stability": row["stability"] and f"{row['stability']:9.2f}"}
            for row in found.clusters
        ]
        lines = [
            row
            | dict(zip(("before", "after"), shortened(row["before"], row["after"], _BRIEF_SIDE), strict=True))
            for row in found.lines
        ]
        blocks += [found.headline, Listing.of("Clusters", clusters), Listing.of("Typical lines", lines)]
        for shares in found.shares:
            rows = [[value, count, *each] for value, count, each in shares.rows]
            blocks.append(Listing(f"By {shares.field}", [shares.field, "occurrences", *found.names], rows))
            blocks += filter(None, [shares.left_out])
        if (figure := facts.run.location / f"figures/{_figure_names(facts)[result.name]}.png").exists():
            blocks.append(f"Map: {figure}")
    return blocks


def _without_damaged_words(facts: Facts) -> tuple[Facts, list[str]]:
    """The words share their tables, so one damaged file would block them all."""
    sound, damage = dict(facts.results), []
    for result in word_results(facts.results):
        try:
            check_tables(facts.run.location, result.parts)
        except DamageError as error:
            damage.append(str(error))
            del sound[result.name]
    # A word whose manifest is damaged is not among the results, and the page names that damage itself.
    return (replace(facts, contents=Contents(sound)) if damage or facts.contents.damaged else facts), damage


def _blocks(facts: Facts, name: str, found: WordSenses) -> list[Block]:
    word = found.figures["word"]
    clusters = [row | {"share": percent(row["share"])} for row in found.clusters]
    lines = [[row["sense"], Line.of_row(row)] for row in found.lines]
    return [
        Heading(word),
        _finding(found),
        *found.notes,
        _map(facts, name, found),
        Listing.of(
            f"The clusters of “{word}”.",
            clusters,
            {"sense": "Sense", "size": "Occurrences", "share": "Share", "stability": "Stability"},
        ),
        Listing(f"The lines of “{word}” nearest to each cluster's centre.", ["Sense", "Line"], lines),
        *(
            Listing(
                f"“{word}” by {shares.field}, with 95% intervals. {shares.left_out}".strip(),
                [shares.field, "Occurrences", *found.names],
                [[value, count, *each] for value, count, each in shares.rows],
            )
            for shares in found.shares
        ),
    ]


def _map(facts: Facts, name: str, found: WordSenses) -> Chart:
    word, layer, shown = (found.figures[name] for name in ("word", "layer", "map_share"))
    points = facts.database.columns(_DRAWN, {"word": word, "layer": layer, "most": _POINTS})
    x, y = points["x"], points["y"]
    figure, axes = new_chart("first principal component", "second principal component")
    styles = cycle(product("os^Dv<>", COLOURS))
    for cluster, (marker, colour) in zip(found.clusters, styles, strict=False):
        ours = points["sense"] == cluster["sense"]
        label = f"{cluster['sense']} ({cluster['size']:,})"
        axes.scatter(
            x[ours],
            y[ours],
            14,
            color=colour,
            marker=marker,
            alpha=0.75,
            linewidths=0,
            label=label,
        )
    axes.set_title(word)
    axes.set_aspect("equal", adjustable="datalim")
    figure.legend(title="sense", loc="outside right upper", ncols=-(-len(found.clusters) // 13))
    sampled = f" A sample of {len(x):,} is drawn." if len(x) < found.figures["occurrences"] else ""
    variance = "" if shown is None else f" The two axes hold {percent(shown)} of the variance."
    return Chart(
        name,
        f"The occurrences of “{word}” in layer {layer}.{variance}{sampled}",
        figure,
        list(zip(x, y, lines_for(facts.run, points), strict=True)),
    )
