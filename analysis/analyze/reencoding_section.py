"""The report's section on the re-encodings: is the shift due to the segment ids or to the positions?"""

from typing import Any

from matplotlib.ticker import MaxNLocator

from ...query.repeats import census
from ...report.blocks import Block, Chart, Listing, Section
from ...report.charts import GREY, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate, number
from ...report.papers import MICKUS
from ...wording import counted, percent
from ..summary import headline_figures

_TITLE = "Segment or position"
_RESULT = "reencoding"
_CHANGES = {
    "segment": "segment ids only",
    "position": "positions only",
    "both": "both",
    "segment_term": "equation 3's term",
}


def section(facts: Facts) -> Section:
    if _RESULT not in facts.results:
        usual = ["The re-encodings and equation 3: `bertspace analyze RUN --reencode N` measures them."]
        skipped = facts.notes(f"skipped-{_RESULT}")
        return Section(_TITLE, missing=skipped or (usual if headline_figures(facts, "segments") else []))
    found = {row["change"]: row for row in facts.table("reencoding", "change")}
    observed = found["position"]["observed_shift"]
    pairs = facts.results[_RESULT].options["pairs"]
    length = "" if observed is None else f", whose length is {number(observed)}"
    blocks: list[Block] = [
        "A second sentence has other segment ids than a first, and later positions: the paper cannot tell "
        f"the two apart. Here the model reads {counted(pairs, 'pair')} again, with the two sentences' "
        "segment ids exchanged, with their places exchanged, and with both. A token's displacement is its "
        "vector as in the second slot, less its vector as in the first. The paper's equation 3 is the part "
        "of the segment encoding that the residual connections alone carry.",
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
            [(name.capitalize(), *_cells(found[change])) for change, name in _CHANGES.items()],
        ),
        *_by_layer(facts),
    ]
    return Section(
        _TITLE,
        _findings(facts),
        blocks,
        question="Is a word moved by being told that its sentence is the second, or by coming later?",
        answer=_answer(facts),
        papers=(MICKUS,),
        method=f"To tell segment from position, we encoded {counted(pairs, 'pair')} again with the segment "
        "ids, the positions, or both exchanged.",
    )


def _answer(facts: Facts) -> str:
    if _doubt(facts):
        return "That cannot be told here, as words are not moved clearly enough."
    found = headline_figures(facts, "reencoding")
    later = f"Coming later gives {_share(found['position_share'].value)} of the move that all words share"
    told = found.get("segment_share")
    return f"{later}, and being told {_share(told.value)}." if told else f"{later}. This model is not told."


def _share(value: float) -> str:
    """Write a share with enough digits. That of equation 3 can be tiny, and how tiny is the result."""
    return percent(value) if abs(value) >= 0.001 else f"{number(100 * value)}%"


def _cells(row: dict[str, Any]) -> tuple[Any, ...]:
    if not row["applicable"]:
        return None, None, None, "not applicable", ""
    share = Estimate(row["share"], row["share_low"], row["share_high"])
    written = "" if row["share"] is None else _share(share.value)
    return row["mean_distance"], row["shared_shift"], row["cosine"], written, share.span(_share)


def _doubt(facts: Facts) -> str | None:
    """Say why shares of the shift would mean nothing here, if they would not."""
    found = headline_figures(facts, "reencoding")
    observed = headline_figures(facts, "segments")
    if (
        "position_share" not in found
        or "null_shared_shift" not in observed
        or census(facts.run).pair_units < 2
    ):
        return "The shift between the slots cannot be measured here, and so neither can shares of it."
    noise = observed["null_shared_shift"]
    if noise.high is None or observed["shared_shift"].value <= noise.high:
        return "The shift that all types share is no longer than under the null, so shares of it mean little."
    return None


def _findings(facts: Facts) -> list[str]:
    if doubt := _doubt(facts):
        return [doubt]
    found = headline_figures(facts, "reencoding")
    text = f"Exchanging only positions gives {found['position_share'].with_interval(_share)} of the shift "
    text += "that all types share between the slots"
    if segment := found.get("segment_share"):
        text += f", and exchanging only segment ids {segment.with_interval(_share)}"
    if term := found.get("segment_term_share"):
        text += f". The term in the paper's equation 3 gives {_share(term.value)}"
    return [f"{text}."]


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
