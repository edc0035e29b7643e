"""The parts of a probe that need no vector: the target, the folds, the control task and the word's guess."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from ...errors import InputError
from ...query.bins import Bins
from ...query.columns import Grouping
from ...query.groups import Groups, groups_of, resampled
from ...query.numerics import Floats, Integers, numbered
from ...query.occurrences import Occurrences, document_units
from ...query.repeats import copies_at
from ...query.units import BY_DOCUMENTS, BY_SENTENCES, Resampling, resampling_for
from ...report.verdicts import LEAST_UNITS
from ...wording import counted
from . import ProbeOptions

BY_PASSAGES = "passages"
MOST_CLASSES = 10_000
_PASSAGES = 50
_LEAST_FOLDS = 3
_NAME_OF_CODES = re.compile(
    r"(?:^|[\W_])(?:id|code|cluster|label|sense|class|category|topic)$", re.IGNORECASE
)
_LARGEST_CODE = 20


@dataclass(frozen=True)
class Target:
    """What is to be read. The `values` of the `uses` are codes of the `groups`, or else plain numbers."""

    uses: Occurrences
    grouping: Grouping
    values: NDArray[Any]
    groups: Groups[Occurrences] | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return () if self.groups is None else self.groups.names


@dataclass(frozen=True)
class Folds:
    """Each use's unit and fold, both numbered from 0. `name` says what the units are."""

    name: str
    units: Integers
    of_uses: Integers
    notes: tuple[str, ...]


def read_target(uses: Occurrences, grouping: Grouping, bins: Bins | None, read_as: str | None) -> Target:
    """Read the target as numbers or as classes, and refuse one that leaves nothing to tell apart."""
    blame = f"--target {grouping.name!r}"
    numbers = None if bins or read_as == "classes" else _numbers(uses, grouping)
    if numbers is None and read_as == "numbers":
        raise InputError(
            f"{blame} does not have numbers. Try try_cast(... AS DOUBLE), or leave --read-as out."
        )
    if numbers is not None:
        known = np.isfinite(numbers)
        distinct = np.unique(numbers[known])
        if len(distinct) > 1 and (read_as == "numbers" or not _are_codes(grouping, distinct)):
            return Target(uses[known], grouping, numbers[known])
    groups = groups_of(uses, grouping, bins)
    if len(groups) < 2:
        found = f"only one class, {groups.names[0]!r:.60}," if groups.names else "no value"
        raise InputError(f"{blame} has {found} among the uses selected. A probe needs at least two classes.")
    if len(groups) > MOST_CLASSES:
        raise InputError(
            f"{blame} has {len(groups):,} classes, and a probe takes at most {MOST_CLASSES:,}. Name some "
            "words, or use --where or --bins."
        )
    known = groups.codes >= 0
    return Target(uses[known], grouping, groups.codes[known], groups)


def _numbers(uses: Occurrences, grouping: Grouping) -> Floats | None:
    """Return the values of a target of numbers, or of dates in years. None if it has anything else."""
    if len(grouping.criteria) > 1:
        return None
    sql = grouping.criteria[0].sql
    kind = uses.head(1).select(sql, blame=f"--target {grouping.name!r}")[0].type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        sql = f"1970 + epoch({sql}) / (365.2425 * 86400)"
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        return None
    numbers: Floats = uses.select(f"({sql})::DOUBLE")[0].to_numpy()
    return numbers


def _are_codes(grouping: Grouping, distinct: Floats) -> bool:
    """Whether these numbers only name classes, as the senses 1, 2 and 3 do."""
    small_field = grouping.criteria[0].kind == "field" and np.isin(distinct, range(_LARGEST_CODE + 1)).all()
    return bool(len(distinct) == 2 or small_field or _NAME_OF_CODES.search(grouping.name))


def deal_folds(target: Target, options: ProbeOptions) -> Folds:
    """Deal whole units to the folds at random. A repeated sentence goes with its first copy."""
    uses, values = target.uses, target.values
    resampling = _resampling(target, options.resample)
    name, notes = resampling.name, resampling.notes
    own_units = uses.select(resampling.sql)[0].to_numpy()
    sentences = uses.units("sentences")
    units = document_units(own_units, sentences)
    first_copies = np.unique(sentences, return_index=True)[1]
    at_home = own_units == own_units[first_copies][sentences]

    # A target is one of whole units, as a year is, if most uses lie in units that have one value.
    first_values = values[np.unique(units, return_index=True)[1]]
    is_mixed = np.bincount(units, at_home & (values != first_values[units])) > 0
    of_whole_units = is_mixed[units].mean() < 0.5
    if options.resample is None and not of_whole_units and resampled(len(first_values)) == BY_SENTENCES:
        notes += (
            f"The uses are in too few {units_named(name)} to hold any out, so passages are held out instead. "
            "The figures say how well the target is read in these texts, and not in others.",
        )
        inputs = numbered(copies_at(uses.run, uses["token_id"]).first_input_id)
        units = document_units(inputs * _PASSAGES // (inputs.max() + 1), sentences)
        name = BY_PASSAGES

    count = int(units.max()) + 1
    remedy = "" if name in (BY_PASSAGES, BY_SENTENCES) else " --resample names a smaller unit to hold out."
    if target.classes and _classes_in_several(values[at_home], units[at_home]) < 2:
        raise InputError(
            f"--target {target.grouping.name!r}: fewer than two of its classes occur in two or more "
            f"{units_named(name)}, so none can be learnt from some and tested on others.{remedy}"
        )
    if count < _LEAST_FOLDS:
        raise InputError(
            f"--target {target.grouping.name!r}: a probe needs uses in at least {_LEAST_FOLDS} "
            f"{units_named(name)}, and these are in {count}.{remedy}"
        )
    if count < LEAST_UNITS and not of_whole_units and name == BY_DOCUMENTS:
        notes += (
            f"{count} documents are too few for a verdict on other texts. --resample sentences gives one on "
            "these texts alone.",
        )
    order = np.random.default_rng(options.seed).permutation(count)
    if of_whole_units:  # every fold gets its share of each class, or of the early and the late years
        order = order[np.argsort(first_values[order], kind="stable")]
    folds = (np.argsort(order) % options.folds)[units]
    if target.classes and (rare := len(target.classes) - _classes_in_several(values, folds)):
        notes += (
            f"{target.grouping.name} has {counted(rare, 'class', 'classes')} in one fold only. The probe "
            "cannot learn such a class, and its uses count as errors.",
        )
    return Folds(name, units, folds, notes)


def units_named(name: str) -> str:
    """Name the units in the plural."""
    return name if name in (BY_DOCUMENTS, BY_PASSAGES, BY_SENTENCES) else f"values of {name}"


def _resampling(target: Target, asked: str | None) -> Resampling:
    """Choose the units as a test between the classes would.

    An author's texts are close in time without sharing a year, so for numbers, dates and their bins the
    fields are also tried on four long stretches.
    """
    if target.groups is not None:
        resampling = resampling_for(target.groups, asked)
        if asked or resampling.name != BY_DOCUMENTS or not target.groups.ordered:
            return resampling
    return resampling_for(groups_of(target.uses, target.grouping, Bins.parse("4")), asked)


def _classes_in_several(classes: Integers, parts: Integers) -> int:
    firsts = np.unique(numbered(classes, parts), return_index=True)[1]
    return int(np.count_nonzero(np.bincount(classes[firsts]) > 1))


def word_numbers(uses: Occurrences) -> Integers:
    """Number the words, by their key, in the order in which they first occur."""
    encoded = uses.table["query"].combine_chunks().dictionary_encode(null_encoding="encode")
    numbers: Integers = encoded.indices.to_numpy().astype(np.int64)
    return numbers


def control_values(target: Target, words: Integers, seed: int) -> NDArray[Any]:
    """Give all uses of a word the value of one random use, so that each class keeps about its share."""
    of_words: NDArray[Any] = np.random.default_rng([seed, 1]).choice(target.values, words.max() + 1)
    return of_words[words]


def word_guesses(target: Target, words: Integers, folds: Integers) -> NDArray[Any]:
    """Guess each use's value from what its word has in the other folds.

    That is the word's commonest class. A tie, or a word that was not seen, goes to the class that is commoner
    overall. For numbers it is the word's mean, with the overall mean counted as one more use.
    """
    guesses = np.empty_like(target.values)
    word_count = int(words.max()) + 1
    for fold in range(folds.max() + 1):
        tested = folds == fold
        seen, values = words[~tested], target.values[~tested]
        if target.classes:
            sizes = np.bincount(values, minlength=len(target.classes))
            ranked = np.argsort(-sizes, kind="stable")
            ranks = np.argsort(ranked)[values]
            votes = sparse.csr_array((np.ones(len(seen)), (seen, ranks)), (word_count, len(ranked)))
            by_word = ranked[votes.argmax(axis=1)]
        else:
            totals = np.bincount(seen, values, word_count) + values.mean()
            by_word = totals / (np.bincount(seen, minlength=word_count) + 1)
        guesses[tested] = by_word[words[tested]]
    return guesses
