"""Computes `axis`: one result for each axis, grouping and layer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ...errors import InputError
from ...inputs.corpus.corpus import some_of
from ...query.finding import (
    absent_words,
    coverage_notes,
    find_studied,
    groupings_of,
    refuse_absent,
    settings_of,
)
from ...query.function_words import function_words_among
from ...query.occurrences import Occurrences
from ...query.repeats import save_repeats
from ...query.request import word_key, word_name
from ...query.space import space_for, space_settings
from ...query.units import BY_SENTENCES, resampled_fields
from ...store.header import digest
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...wording import counted
from ..compared_groups import Pair
from ..contract import Needs, Step
from ..controls import check_controls
from ..nearest import running_words
from ..ordinary import LEAST_WORDS, comparable_words, sample_ordinary, uses_by_word
from ..permutations import permute_further
from ..statistics import q_values
from . import AxisOptions
from .poles import Axis
from .shifts import Shift, beyond_usual
from .study import Measured, Row, Scoring, Study
from .tables import AXIS, AXIS_EXAMPLES, AXIS_POLES, AXIS_SHIFTS

_SETTINGS = ("words", "resample", "min_count", "permutations", "sample", "seed")
_listed = partial(some_of, most=10)


class _Compared(NamedTuple):
    """A word's row of `axis_shifts`, with the two groups' codes."""

    pair: Pair
    row: Row


def steps(run: StoredRun, options: AxisOptions) -> Iterator[Step]:
    uses = find_studied(run, options.words, options)
    poles = _find_poles(uses, options)
    refuse_absent(uses)
    held = tuple(dict.fromkeys(uses.grouping(name, "--control") for name in options.control))
    ends = [list(dict.fromkeys(word_name(run, word) for word in end)) for end in (options.from_, options.to)]
    shared: Row = settings_of(uses) | space_settings(run, options) | {"from": ends[0], "to": ends[1]}
    shared |= {name: getattr(options, name) for name in _SETTINGS}
    shared["control"] = [grouping.name for grouping in held]
    groupings = groupings_of(uses, options)
    read = [*held, *resampled_fields(uses, options.resample)]
    save_repeats(run)
    for grouping in [*groupings] if groupings else (None,):
        bins = groupings[grouping] if grouping else None
        field = grouping.name if grouping else None
        key = {"layer": shared["layer"], "poles": " → ".join(map(", ".join, ends)), "field": field}
        settings = shared | key | {"bins": options.bins if bins else None}
        yield Step(
            f"axis-{digest(key)[:16]}",
            f"axis by {field}" if field else "axis",
            settings,
            partial(_write, Study(uses, poles, grouping, bins, held, options), key),
            Needs(tables=uses.results_read(*filter(None, [grouping]), *read)),
            asked=replace(options, by=[field] if field else [], bins=settings["bins"]),
        )


def _find_poles(uses: Occurrences, options: AxisOptions) -> Occurrences:
    """Find the poles' uses, which are running words unless all are marked targets. Refuse unsound poles."""
    run = uses.run
    ends = [{word_key(run, word): word for word in end} for end in (options.from_, options.to)]
    if both := [word for key, word in ends[0].items() if key in ends[1]]:
        raise InputError(f"{both[0]!r} is in both --from and --to. A word can stand at only one pole.")
    for word in options.words:
        if any(list(end) == [word_key(run, word)] for end in ends):
            raise InputError(
                f"{word!r} is its pole's only word, so it would be measured against itself. Add a word to "
                "that pole, or leave it out of the words to place."
            )
    poles = find_studied(run, [*options.from_, *options.to], options)
    if poles.request.unit == "targets" and absent_words(poles):
        poles = Occurrences(replace(running_words(uses).request, words=poles.request.words))
        _refuse_marked_poles(uses, ends[0] | ends[1])
    refuse_absent(poles)
    return poles


def _refuse_marked_poles(targets: Occurrences, pole_words: Mapping[str, str]) -> None:
    """Refuse a pole's running word that is also a marked target under another name, such as plane_nn."""
    names = {word_key(targets.run, name) for name in targets.request.words or ()}
    for spelling in targets.select("word.spelling", distinct=True)[0].to_pylist():
        key = word_key(targets.run, spelling)
        if key in pole_words and key not in names:
            raise InputError(
                f"{pole_words[key]!r} is a word of a pole, and also how a target to place is written. Its "
                "uses would be measured against themselves. Leave it out of the pole."
            )


def _write(study: Study, key: Row, draft: Draft) -> Iterator[Part]:
    groups = study.compared
    draft.notes.extend(check_controls(study.groups, groups.controls, groups.resampling))
    space = space_for(study.uses.run, study.options)
    axis = study.axis(space)
    named = {word_key(study.uses.run, word) for word in study.options.words}
    left_out = [word for word in axis.words if word_key(study.uses.run, word) in named]
    directions = np.array([axis.direction(word) for word in (None, *left_out)])
    kinds = [study.interval_unit([code]) for code in range(len(groups.names))]
    scoring = Scoring(space, groups, kinds, directions, {word: at for at, word in enumerate(left_out, 1)})
    words = study.measured(scoring)
    if not words:
        raise InputError(f"No use of these words has a value of {key['field']} and of what is held fixed.")

    compared = _compare(study, scoring, words) if study.grouping else []
    shifts = _with_q([shift.row for shift in compared])
    rows = [row for word, measured in words.items() for row in _place_rows(axis, scoring, word, measured)]
    for row in rows:
        row["p_value"] = _p_of_group(row, compared) if study.grouping else row["p_lean"]
    examples = [row | {"word": word} for word, measured in words.items() for row in measured.examples]
    tables = {AXIS: _with_q(rows), AXIS_SHIFTS: shifts, AXIS_POLES: _pole_rows(axis), AXIS_EXAMPLES: examples}
    for table, content in tables.items():
        yield draft.write(table, [key | row for row in content])
    draft.notes.extend(_notes(study, scoring, axis, rows, shifts))


def _place_rows(axis: Axis, scoring: Scoring, word: str, measured: Measured) -> Iterator[Row]:
    """Yield a word's rows of `axis`, without `p_value` and `q_value`."""
    directions = np.array([group.direction for group in measured.groups.values()])
    for (code, group), p_lean in zip(measured.groups.items(), axis.p_lean(word, directions), strict=True):
        score = float(group.direction @ axis.direction(word))
        low, high = (group.uncertainty + axis.uncertainty(word, group.direction)).around(score, (-1, 1))
        yield {
            "word": word,
            "name": scoring.groups.names[code],
            "place": code + 1,
            "score": score,
            "low": low,
            "high": high,
            "p_lean": p_lean,
            "uses": group.uses,
            "unit": scoring.kinds[code],
            "units": group.units,
            "space": scoring.space.transform,
        }


def _compare(study: Study, scoring: Scoring, words: Mapping[str, Measured]) -> list[_Compared]:
    """Test each word's shift between each pair of groups, against deals of the units and comparable words."""
    groups, options = study.compared, study.options
    sampled = sample_ordinary(study.groups.uses, study.running.counts())
    ordinary, drift = study.ordinary(scoring, sampled)
    function_words = function_words_among(study.uses, list(words))
    ordinary_uses, own_uses = uses_by_word(sampled.cells), uses_by_word(study.vocabulary.counts())
    usual_shifts: dict[tuple[str, int, Pair], Shift] = {}
    tests, compared, beyond = list[Shift](), list[_Compared](), list[float]()
    for word, measured in words.items():
        column = scoring.columns.get(word, 0)
        counts = {other: uses for other, uses in ordinary_uses.items() if other in ordinary and other != word}
        alike = comparable_words(counts, sampled.function_words, own_uses[word], word in function_words)
        codes = [code for code, group in measured.groups.items() if group.uses >= options.min_count]
        for pair in groups.pairs(codes) if len(codes) > 1 else []:
            test = Shift(
                measured.placed, column, pair, [options.seed, crc32(word.encode()), *pair[0], *pair[1]]
            )
            if groups.can_test(*pair) and np.isfinite(test.scores[0]):
                test.permute(options.permutations)
            for other in alike:
                if (other, column, pair) not in usual_shifts:
                    usual_shifts[other, column, pair] = Shift(ordinary[other], column, pair)
            usual, p_beyond = beyond_usual(test, [usual_shifts[other, column, pair] for other in alike])
            if len(ordinary) >= LEAST_WORDS and not drift.between(pair).any():
                p_beyond = np.nan  # the groups have one style, so there is none to allow for
            low, high = test.uncertainty.around(test.shift)
            row: Row = {"word": word, "group_a": groups.name(pair[0]), "group_b": groups.name(pair[1])}
            row |= {"shift": test.shift, "low": low, "high": high, "usual_shift": usual}
            tests.append(test)
            compared.append(_Compared(pair, row))
            beyond.append(p_beyond)
    # More deals cannot help a word that does not go beyond the others.
    permute_further([test for test, p in zip(tests, beyond, strict=True) if not p > 0.01], len(tests))
    for test, (_, row), p_beyond in zip(tests, compared, beyond, strict=True):
        row["p_deals"] = float(test.p_values[0])
        row["p_value"] = float(np.maximum(row["p_deals"], np.nan_to_num(p_beyond)))
    return compared


def _p_of_group(place: Row, compared: list[_Compared]) -> float:
    """Return the least p between a row's group and another, with Bonferroni's correction."""
    side = (place["place"] - 1,)
    p_values = [row["p_value"] for pair, row in compared if row["word"] == place["word"] and side in pair]
    tested = [p for p in p_values if np.isfinite(p)]
    return float(min(len(tested) * min(tested), 1)) if tested else np.nan


def _with_q(rows: list[Row]) -> list[Row]:
    corrected = q_values(row["p_value"] for row in rows)
    return [row | {"q_value": q} for row, q in zip(rows, corrected, strict=True)]


def _pole_rows(axis: Axis) -> list[Row]:
    scores, p_together = axis.left_out()
    return [
        {"word": word, "pole": "to" if sign > 0 else "from", "uses": measured.uses, "score": score}
        | {"on_own_side": None if np.isnan(score) else bool(sign * score > 0), "p_together": p_together}
        for (word, measured), sign, score in zip(axis.words.items(), axis.signs, scores, strict=True)
    ]


def _notes(study: Study, scoring: Scoring, axis: Axis, rows: list[Row], shifts: list[Row]) -> Iterator[str]:
    """Say what was left out, and what could not be tested."""
    groups, options = study.compared, study.options
    yield from coverage_notes(study.uses)
    yield from groups.resampling.notes
    if scoring.columns:
        yield f"A pole's own word is placed on the axis of the other words: {_listed(scoring.columns)}."
    if rare := [
        f"{word} ({pole.uses})" for word, pole in axis.words.items() if pole.uses < options.min_count
    ]:
        yield f"These words of the poles have few uses, and count as much as the others: {_listed(rare)}."
    if not len(axis.drawn):
        yield "The run has too few other words to make random axes of, so there is no p_lean."
    if ungrouped := study.vocabulary.ungrouped():
        yield f"This leaves out {counted(ungrouped, 'use')} with no {study.groups.grouping.name}."
    if any(uses > options.sample for uses in study.vocabulary.counts()["uses"].to_pylist()):
        yield f"Where a word has over {options.sample:,} uses in a group, about so many were drawn at random."
    for kind in sorted(set(scoring.kinds) - {groups.resampling.name}):
        names = _listed(name for name, own in zip(groups.names, scoring.kinds, strict=True) if own == kind)
        where = f" in {names}" if study.grouping else ""
        yield (
            f"The intervals{where} are over {kind}, for want of larger units. They say how well these "
            "texts are known, and not how others would differ."
        )
    if not study.grouping:
        return
    if groups.resampling.name == BY_SENTENCES:
        yield "As asked, the tests move sentences. They tell whether these texts differ, not the groups."
    if untested := [f"{row['word']} in {row['name']}" for row in rows if np.isnan(row["p_value"])]:
        yield (
            f"A test takes {options.min_count} uses and two units ({groups.resampling.name}) in each of two "
            f"groups. There is none for {_listed(untested)}."
        )
    if any(np.isnan(row["usual_shift"]) and np.isfinite(row["p_value"]) for row in shifts):
        yield "Where usual_shift is NULL, too few other words occur to tell a shift from a change of style."
