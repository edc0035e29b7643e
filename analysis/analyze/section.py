"""What `analyze` shows: the paper's figures beside the run's, then each experiment."""

from ...report.blocks import Block, Listing, Section
from ...report.facts import Facts
from ...sql.named import named_rows
from ..cohesion import section as cohesion
from ..cosines import section as cosines
from ..polysemy import section as polysemy
from ..reencoding import section as reencoding
from ..segments import section as segments
from . import layer_curves, paper


def sections(facts: Facts) -> list[Section]:
    if not facts.contents.holder("centroids"):
        missing = ["Cohesion, the segment effect and the cosines: `bertspace analyze` computes them."]
        return [Section("Experiments", missing=missing), polysemy.section(facts)]
    modules = (paper, cohesion, polysemy, segments, reencoding, cosines, layer_curves)
    return [module.section(facts) for module in modules]


def brief(facts: Facts) -> list[Block]:
    """Of the whole run, and so with the controls that earlier calls computed."""
    return [Listing.of("Headline figures", named_rows(facts.run, "headlines"))]
