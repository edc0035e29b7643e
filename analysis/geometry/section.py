"""The report's section on geometry: profiles by layer, dominant dimensions, and context-bound words."""

from typing import Any

from ...query.repeats import census
from ...report.blocks import Block, Chart, Listing, Section
from ...report.charts import BLUE, curve, logarithmic, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate, number
from ...report.papers import ETHAYARAJH, RUDMAN
from ...wording import in_space, percent
from ..examples import of_pieces
from ..summary import ONE_INPUT, interval_method, interval_scope
from . import GEOMETRY

_TITLE = "Geometry"
_METHOD = (
    "Intra-sentence similarity is the mean cosine of a token with its sentence's mean. The adjusted figures "
    "have the anisotropy subtracted. Special tokens are left out."
)
_NAMES = {
    "anisotropy": "Anisotropy",
    "self_similarity": "Self-similarity",
    "intra_sentence": "Intra-sentence",
    "adjusted_self_similarity": "Self-similarity, adjusted",
    "adjusted_intra_sentence": "Intra-sentence, adjusted",
    "isoscore": "IsoScore",
    "mean_norm": "Mean length",
}
# A chart's caption, its axis and its metrics.
_PROFILES = {
    "geometry_by_layer": ("Mean cosines by layer.", "mean cosine", list(_NAMES)[:3]),
    "adjusted_by_layer": (
        "The same, with the anisotropy subtracted.",
        "above the anisotropy",
        list(_NAMES)[3:5],
    ),
    "isoscore_by_layer": ("IsoScore by layer.", "IsoScore", ["isoscore"]),
}
# With fewer tokens a dimension than this, chance alone lowers IsoScore.
_TOKENS_A_DIMENSION = 10
_LISTED_TOKENS = 10


def sections(facts: Facts) -> list[Section]:
    if not (rows := facts.rows("FROM geometry WHERE value NOT NULL ORDER BY layer")):
        return [Section(_TITLE, missing=["Geometry: `bertspace geometry RUN` computes it."])]
    layers: dict[int, dict[str, Estimate]] = {row["layer"]: {} for row in rows}
    for row in rows:
        layers[row["layer"]][row["metric"]] = Estimate(row["value"], row["low"], row["high"])
    found = layers[facts.layer]
    if "anisotropy" not in found:
        reason = "Geometry cannot be measured: the corpus has fewer than two tokens."
        return [Section(_TITLE, [reason], missing=[reason])]
    dominant = facts.rows(
        "FROM dimensions WHERE layer = $layer AND cosine_share > 0 ORDER BY cosine_share DESC, dim LIMIT 5"
    )
    by_layer = []
    for layer, figures in layers.items():
        by_layer.append([layer, *(str(figures.get(name, "")) for name in _NAMES)])
    blocks: list[Block] = [_METHOD, *facts.notes(GEOMETRY.name), *_profiles(rows)]
    blocks += [
        *_spectrum(facts),
        _lengths(facts),
        Listing("Each layer.", ["Layer", *_NAMES.values()], by_layer),
    ]
    blocks += [_dimensions(facts, dominant), *_words(facts)]
    settings = facts.settings(GEOMETRY.name)
    findings = _findings(facts, found, dominant)
    units = {row["metric"]: row["unit"] for row in rows if row["layer"] == facts.layer}
    intervals = ""
    if found["anisotropy"].span():
        findings.append(interval_scope(units["anisotropy"], "geometry"))
        intervals = f", with {interval_method(units['anisotropy'])}"
        if "self_similarity" in found and found["self_similarity"].span():
            over = units["self_similarity"] or "types"
            findings[-1] += f" That of self-similarity is over {over}."
            intervals += f" (for self-similarity, over {over})"
    section = Section(
        _TITLE,
        findings,
        blocks,
        question="How much does a word's vector depend on its context?",
        answer=_answer(found) if census(facts.run).units > 1 else findings[0],
        papers=(ETHAYARAJH, RUDMAN),
        method=f"In each layer{in_space(settings['space'])} we measured anisotropy, intra-sentence "
        f"similarity and the self-similarity of types with at least {settings['min_count']} tokens "
        f"{ETHAYARAJH.aside}, and IsoScore {RUDMAN.aside}{intervals}.",
    )
    return [section]


def _answer(found: dict[str, Estimate]) -> str:
    if not (similarity := found.get("self_similarity")):
        return "That cannot be told here, as no word is used often enough."
    return (
        f"Two uses of one word are alike by {similarity}. That would be 1 if context did nothing, and "
        f"{found['anisotropy']}, as for any two words, if it did everything."
    )


def _findings(facts: Facts, found: dict[str, Estimate], dominant: list[dict[str, Any]]) -> list[str]:
    settings = facts.settings(GEOMETRY.name)
    dim = facts.run.header.dim
    if census(facts.run).units < 2:
        return [
            f"Geometry in general cannot be measured: the corpus {ONE_INPUT}, which its figures describe."
        ]
    first = (
        f"In layer {facts.layer}, any two tokens have a mean cosine of "
        f"{found['anisotropy'].with_interval()}{in_space(settings['space'])}"
    )
    if similarity := found.get("self_similarity"):
        first += f", and two tokens of one type {similarity.with_interval()}."
    else:
        first += f". No type has the {settings['min_count']} tokens that its self-similarity needs."
    findings = [first]
    if dominant and dominant[0]["cosine_share"] > 0.1 and found["anisotropy"].value > 0.1:
        findings.append(
            f"Dimension {dominant[0]['dim']} alone gives {percent(dominant[0]['cosine_share'])} of that "
            "anisotropy. With `--space standardized`, every dimension counts alike."
        )
    if score := found.get("isoscore"):
        finding = (
            f"IsoScore is {score.with_interval()}: the vectors vary as if in "
            f"{number(1 + score.value * (dim - 1))} of their {dim:,} dimensions."
        )
        if found["tokens"].value < _TOKENS_A_DIMENSION * dim:
            finding += f" With only {found['tokens']} tokens, that is too low."
        findings.append(finding)
    return findings


def _profiles(rows: list[dict[str, Any]]) -> list[Chart]:
    """Draw the figures as curves, where several layers are stored."""
    if rows[0]["layer"] == rows[-1]["layer"]:
        return []
    charts = []
    for name, (caption, axis, metrics) in _PROFILES.items():
        figure, axes = new_chart("layer", axis)
        for metric in metrics:
            curve(axes, [row for row in rows if row["metric"] == metric], _NAMES[metric])
        if len(axes.lines) > 1:
            axes.legend()
        charts.append(Chart(name, f"{caption} A band is a 95% interval.", figure))
    return charts


def _spectrum(facts: Facts) -> list[Chart]:
    if not (rows := facts.rows("FROM spectrum WHERE layer = $layer AND share > 1e-6 ORDER BY component")):
        return []
    figure, axes = new_chart("principal component", "share of the variance")
    axes.plot(column(rows, "component"), column(rows, "share"), ".-")
    logarithmic(axes.xaxis)
    logarithmic(axes.yaxis)
    caption = (
        f"How much of the variance of layer {facts.layer} lies along each principal component, from the "
        "largest. A steep fall means that the vectors differ in few ways."
    )
    return [Chart("spectrum", caption, figure)]


def _lengths(facts: Facts) -> Chart:
    bins = facts.table("norm_histogram", "bin_low")
    figure, axes = new_chart("length of the vector", "tokens")
    edges = [*column(bins, "bin_low"), min(bins[-1]["bin_high"], 2 * bins[-1]["bin_low"] + 1)]
    axes.stairs(column(bins, "count"), edges, fill=True, color=BLUE)
    if edges[-1] > 30 * edges[0] > 0:
        logarithmic(axes.xaxis)
    return Chart(
        "vector_lengths",
        f"How far the vectors of layer {facts.layer} lie from 0. Cosines take no account of this length.",
        figure,
    )


def _dimensions(facts: Facts, dominant: list[dict[str, Any]]) -> Listing:
    rows = [
        [
            str(row["dim"]),
            percent(row["cosine_share"]),
            percent(row["variance_share"] or 0),
            row["mean"],
            row["sd"],
        ]
        for row in dominant
    ]
    headings = ["Dimension", "Of the anisotropy", "Of the variance", "Mean", "Standard deviation"]
    return Listing(
        f"The dimensions of layer {facts.layer} that do most to make all tokens alike, counted from 0.",
        headings,
        rows,
    )


def _words(facts: Facts) -> list[Listing]:
    """List the one-piece words with the lowest and the highest self-similarity."""
    least = max(_LISTED_TOKENS, facts.settings(GEOMETRY.name)["min_count"])
    words = facts.named("context_bound", min_count=least, limit=facts.run.header.tokens)
    shown = min(10, -(-len(words) // 2))
    examples = of_pieces(facts.run, facts.layer, facts.settings(GEOMETRY.name)["space"])
    headings = {"word": "Word", "type": "Piece", "tokens": "Tokens", "self_similarity": "Self-similarity"}
    return [
        Listing.of(
            f"The {which} context-bound words of one piece, with {least} tokens or more.", rows, headings
        ).leading("Piece", examples)
        for which, rows in (("most", words[:shown]), ("least", words[shown:][::-1][:shown]))
    ]
