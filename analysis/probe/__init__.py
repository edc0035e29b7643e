"""Linear probes: in which layer a tag, a feature, a label or a number can be read off the vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from ...errors import InputError
from ...options import Option, Seed
from ...query.options import BinsGiven, OccurrenceOptions, Resample, SpaceOptions, Words, bins_as_text
from ...store.schema import LAYER, SPACE, Column, Table
from ..contract import Analysis, AnalysisOptions

ACCURACY, R_SQUARED = "accuracy", "r_squared"

_KEY = (
    Column("target", "VARCHAR", "the `--target`"),
    Column("selection", "VARCHAR", "the words that were named and the `--where`, as a condition; or NULL"),
)
_FOLD = Column("fold", "INTEGER", "from 0; its uses are scored by a probe that was fitted on the other folds")

PROBE = Table(
    "probe",
    "a target in a layer",
    (
        LAYER,
        *_KEY,
        Column("accuracy", "DOUBLE", "the share of held-out uses that are read rightly; for numbers, R²"),
        Column("low", "DOUBLE", "of its 95% interval, over the units"),
        Column("high", "DOUBLE", "likewise"),
        Column("control_accuracy", "DOUBLE", "for a random value of each word; NULL if all drew the same"),
        Column("selectivity", "DOUBLE", "`accuracy` less `control_accuracy`"),
        Column("baseline", "DOUBLE", "the share of the commonest class; for numbers 0, the R² of their mean"),
        Column("word_accuracy", "DOUBLE", "of the best guess from the word alone, by the training folds"),
        Column("over_baseline_low", "DOUBLE", "of `accuracy` less `baseline`; 95% for all layers at once"),
        Column("over_baseline_high", "DOUBLE", "likewise"),
        Column("over_word_low", "DOUBLE", "of `accuracy` less `word_accuracy`; 95% for all layers at once"),
        Column("over_word_high", "DOUBLE", "likewise"),
        Column("below_best", "BOOLEAN", "whether this layer is shown to be worse than the best one"),
        Column("balanced_accuracy", "DOUBLE", "the mean of the classes' own accuracies; NULL for numbers"),
        Column("mean_error", "DOUBLE", "for numbers, the mean absolute error, in the target's own unit"),
        Column("baseline_error", "DOUBLE", "likewise, of always guessing their median"),
        Column("measure", "VARCHAR", f"what the accuracies are: `{ACCURACY}`, or `{R_SQUARED}` for numbers"),
        Column("uses", "BIGINT", "the uses that were scored"),
        Column("classes", "BIGINT", "their classes; NULL for numbers"),
        Column("held_out", "VARCHAR", "what is kept whole: `documents`, a field, `passages` or `sentences`"),
        Column("units", "BIGINT", "how many of those there are"),
        SPACE,
    ),
)
PROBE_CONFUSIONS = Table(
    "probe_confusions",
    "a class and what it was read as, in a layer",
    (
        LAYER,
        *_KEY,
        Column("actual", "VARCHAR", "the class"),
        Column("predicted", "VARCHAR", "the probe's answer"),
        Column("uses", "BIGINT", "how often it gave that answer"),
    ),
)
PROBE_USES = Table(
    "probe_uses",
    "a use that was probed, in corpus order",
    (
        *_KEY,
        Column("token_id", "BIGINT", "its first piece"),
        Column("sentence_id", "BIGINT", "its sentence"),
        Column("word_id", "BIGINT", "its place there, as in `words`; NULL for a marked target"),
        _FOLD,
        Column("unit", "BIGINT", "the number of the document, or other unit, with which it is held out"),
        Column("actual", "VARCHAR", "its class or number"),
        Column("control", "VARCHAR", "the one that the control task gives its word"),
    ),
)
PROBE_PENALTIES = Table(
    "probe_penalties",
    "a fold in a layer",
    (LAYER, *_KEY, _FOLD, Column("penalty", "DOUBLE", "the ridge penalty, which is scikit-learn's `alpha`")),
)


@dataclass(frozen=True, kw_only=True)
class ProbeOptions(OccurrenceOptions, SpaceOptions, AnalysisOptions):
    """Find the layer in which a tag, a feature, a label or a number can best be read off the vectors.

    A linear probe (ridge regression) is scored on documents that it was not fitted on. Beside it stand the
    commonest class, the best guess from the word alone, and a control task that gives each word a random
    class. If no word is named, all are studied.

    >>> scores = run.probe(target="length(word) > 3").table("probe")
    >>> bool((scores.accuracy > scores.baseline).all())
    True
    """

    words: Words = field(default=(), kw_only=False)
    target: Annotated[
        Sequence[str],
        Option(
            "What is to be read: `pos`, a feature such as `Number`, `label`, a metadata field, or any other "
            "grouping that `--by` takes.",
            "GROUPING",
            required=True,
        ),
    ] = ()
    bins: BinsGiven = None
    read_as: Annotated[
        Literal["classes", "numbers"] | None,
        Option(
            "By default numbers and dates are read as numbers, unless they are binned or look like codes."
        ),
    ] = None
    layer: Annotated[int | None, Option("The layer; by default every stored one.")] = None
    resample: Resample = None
    folds: Annotated[int, Option("The parts that are held out in turn.", least=3, most=10)] = 5
    penalty: Annotated[
        float | None,
        Option("The ridge penalty; by default it is chosen within the training folds.", least=1e-6),
    ] = None
    sample: Annotated[int, Option("Of more uses than this, so many are drawn at random.", least=10)] = (
        1_000_000
    )
    seed: Seed = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", bins_as_text(self.bins))
        super().__post_init__()
        if not self.target:
            raise InputError("Give a --target to read off the vectors, such as pos or a metadata field.")
        if self.bins is not None and self.read_as == "numbers":
            raise InputError("--bins makes classes. Leave it out to read numbers.")


ANALYSIS = Analysis(
    __name__, ProbeOptions, (PROBE, PROBE_CONFUSIONS, PROBE_USES, PROBE_PENALTIES), writes_report=True
)
