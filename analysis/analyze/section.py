"""What `analyze` shows: each experiment, and then the paper's figures beside the run's."""

from ...report.blocks import Block, Section
from ...report.facts import Facts
from ..cosines import section as cosines
from ..polysemy import section as polysemy
from ..reencoding import section as reencoding
from ..repeats import section as repeats
from ..segments import section as segments
from ..type_cohesion import section as cohesion
from . import layer_curves, paper


def sections(facts: Facts) -> list[Section]:
    warnings = Section("Warnings", repeats.warnings(facts), warns=True)
    if not facts.contents.holder("centroids"):
        missing = ["Cohesion, the segment effect and the cosines: `bertspace analyze RUN` computes them."]
        return [warnings, Section("Experiments", missing=missing), polysemy.section(facts)]
    modules = (cohesion, polysemy, segments, reencoding, cosines, layer_curves, paper, repeats)
    few = Section("Warnings", repeats.few_inputs(facts), warns=True)
    return [warnings, *(module.section(facts) for module in modules), few]


def brief(facts: Facts) -> list[Block]:
    """Of the whole run, and so with the controls that earlier calls computed."""
    whole = Facts(facts.run, facts.run.contents())
    unmeasured = (module.unmeasured(whole) for module in (cohesion, polysemy, segments, cosines))
    return [
        *repeats.warnings(whole),
        *repeats.few_inputs(whole),
        *filter(None, unmeasured),
        paper.headlines(whole),
        *cohesion.inflation(whole),
        paper.comparison(whole),
    ]
