"""The report's section on the re-encodings: is the shift due to the segment ids or to the positions?"""

from typing import Any

from matplotlib.ticker import MaxNLocator

from ...report.blocks import Block, Chart, Listing, Section
from ...report.charts import GREY, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate, number
from ...report.papers import MICKUS
from ...report.verdicts import SHARE, Verdict, judge, unmeasurable
from ...wording import counted, percent
from ..summary import headline_figures, interval_method, interval_scope
from . import segments_section

_TITLE = "Segment or position"
_RESULT = "reencoding"
_SUBJECT = "The parts that segment ids and positions play"
_CHANGES = {
    "segment": "segment ids only",
    "position": "positions only",
    "both": "both",
    "segment_term": "the bare segment mark",
}


def section(facts: Facts) -> Section:
    if _RESULT not in facts.results:
        usual = ["Segment or position: `bertspace analyze RUN --reencode N` tells the two apart."]
        skipped = facts.notes(f"skipped-{_RESULT}")
        return Section(_TITLE, missing=skipped or (usual if headline_figures(facts, "segments") else []))
    found = {row["change"]: row for row in facts.table("reencoding", "change")}
    observed = found["position"]["observed_shift"]
    pairs = facts.results[_RESULT].options["pairs"]
    shares = headline_figures(facts, _RESULT)
    parts = verdicts(facts)
    has_shares = parts["position_share"].measured
    unit = found["position"]["unit"]
    intervals = f", with {interval_method(unit)}" if has_shares else ""
    length = "" if observed is None else f", whose length is {number(observed)}"
    blocks: list[Block] = [
        "A second sentence differs from a first in two ways: each of its tokens is marked as being second "
        "(its segment id), and it comes later. The paper cannot tell the two apart. Here the model reads "
        f"{counted(pairs, 'pair')} again, with the two sentences' marks exchanged, with their places "
        "exchanged, and with both. A token's displacement is how far, and which way, that moves its vector. "
        "The paper suggests that the mark is simply handed on from layer to layer. “The bare segment mark” "
        "is the move that this alone would give.",
        *facts.notes(_RESULT),
        Listing(
            "The share is how far the mean displacement reaches along the one shift that the corpus shows "
            f"for all types{length}. Shares need not add up to 100%.",
            (
                "Change",
                "Mean distance",
                "Length of the mean",
                "Cosine with the shift",
                "Share",
                "95% interval",
            ),
            [(name.capitalize(), *_cells(found[change], has_shares)) for change, name in _CHANGES.items()],
        ),
        *([interval_scope(unit)] if has_shares else []),
        *_by_layer(facts),
    ]
    return Section(
        _TITLE,
        findings_of(shares, parts),
        blocks,
        question="Is a word moved by being told that its sentence is the second, or by coming later?",
        answer=answer_of(shares, parts),
        papers=(MICKUS,),
        method=f"To tell segment from position, we encoded {counted(pairs, 'pair')} again with the segment "
        f"ids, the positions, or both exchanged{intervals}.",
    )


def verdicts(facts: Facts) -> dict[str, Verdict]:
    """Judge each change's share of the shift, by its metric. There are none without a result."""
    if _RESULT not in facts.results:
        return {}
    shares, observed = headline_figures(facts, _RESULT), headline_figures(facts, "segments")
    if not observed:  # this call skipped the experiment, whose earlier result the shares are of
        observed = headline_figures(Facts(facts.run, facts.run.contents()), "segments")
    return judged(shares, observed, segments_section.verdict(facts), facts.results[_RESULT].options["pairs"])


def judged(
    shares: dict[str, Estimate], observed: dict[str, Estimate], slot: Verdict | None, pairs: int
) -> dict[str, Verdict]:
    """Judge the shares that so many re-encoded pairs give, of the shift that the segment experiment observed.

    They cannot be measured unless its verdict, `slot`, shows an effect, and the types share one shift.
    """
    metrics = list(dict.fromkeys(["position_share", *shares]))
    noise = observed.get("null_shared_shift")
    if slot is None or not slot.measured:
        reason = "neither can the segment effect, which they would explain"
    elif not slot.shown:
        reason = "no segment effect is shown for them to explain"
    elif noise is None or noise.high is None or observed["shared_shift"].value <= noise.high:
        reason = "the shift that all types share is no longer than under the null"
    else:
        units = pairs, "re-encoded pairs"
        return {metric: judge(shares.get(metric), possible=SHARE, units=units) for metric in metrics}
    return dict.fromkeys(metrics, unmeasurable(reason))


def unmeasured(facts: Facts) -> str | None:
    """Say why the shares that were asked for cannot be measured, if they cannot."""
    parts = verdicts(facts)
    return parts["position_share"].why_not(_SUBJECT) if parts else None


def answer_of(shares: dict[str, Estimate], parts: dict[str, Verdict]) -> str:
    """Answer the section's question, with a figure only for a share that is shown."""
    if reason := parts["position_share"].why_not(_SUBJECT):
        return reason

    def part(metric: str) -> str:
        if parts[metric].shown:
            return _share(shares[metric].value)
        return "no part that is shown" if parts[metric].measured else "a part that cannot be measured"

    later = f"Of the move that all words share, coming later gives {part('position_share')}"
    if "segment_share" not in shares:
        return " ".join([f"{later}. This model is not told.", *_rest(shares.get("position_share"))])
    return " ".join([f"{later}, and being told {part('segment_share')}.", *_rest(shares.get("both_share"))])


def _rest(whole: Estimate | None) -> list[str]:
    """Say so if exchanging the two sentences altogether leaves most of the shift unexplained."""
    if whole is None or whole.high is None or whole.high >= 0.5:
        return []
    return ["Most of that move is not due to the place, but to the sentences that stand there or to chance."]


def _share(value: float) -> str:
    """Write a share with enough digits. That of the bare mark can be tiny, and how tiny is the result."""
    return percent(value) if abs(value) >= 0.001 else f"{number(100 * value)}%"


def _cells(row: dict[str, Any], has_shares: bool) -> tuple[Any, ...]:
    if not row["applicable"]:
        return None, None, None, "not applicable", ""
    if not has_shares:
        return row["mean_distance"], row["shared_shift"], None, "cannot be measured", ""
    share = Estimate(row["share"], row["share_low"], row["share_high"])
    written = "" if row["share"] is None else _share(share.value)
    return row["mean_distance"], row["shared_shift"], row["cosine"], written, share.span(_share)


def findings_of(shares: dict[str, Estimate], parts: dict[str, Verdict]) -> list[str]:
    """Give the shares in sentences."""
    if reason := parts["position_share"].why_not(_SUBJECT):
        return [reason]

    def part(metric: str) -> str:
        return shares[metric].with_interval(_share) if parts[metric].measured else "what cannot be measured"

    text = f"Exchanging only positions gives {part('position_share')} of the shift "
    text += "that all types share between the slots"
    if "segment_share" in shares:
        text += f", and exchanging only segment ids {part('segment_share')}"
    if term := shares.get("segment_term_share"):
        text += f". The bare segment mark gives {_share(term.value)}"
    return [f"{text}.", *_rest(shares.get("both_share") or shares["position_share"])]


def _by_layer(facts: Facts) -> list[Chart]:
    rows = facts.rows("FROM reencoding WHERE applicable ORDER BY layer")
    if len(facts.run.layers) < 2:
        return []
    figure, axes = new_chart("layer", "length of the mean displacement")
    for change, name in _CHANGES.items():
        if of_change := [row for row in rows if row["change"] == change]:
            axes.plot(column(of_change, "layer"), column(of_change, "shared_shift"), "o-", label=name)
    of_change = [row for row in rows if row["change"] == "position"]
    axes.plot(
        column(of_change, "layer"),
        column(of_change, "observed_shift"),
        "--",
        color=GREY,
        label="observed shift",
    )
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
    return [Chart("reencoding_by_layer", "Each change's mean displacement, by layer.", figure)]
