"""Which probes take part in which experiment."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ...errors import InputError
from ..text.decoding import Note
from .probe import Probe
from .probe_words import folded


@dataclass(frozen=True)
class Entry:
    """A probe as a file lists it. Two entries with one `pair` are a minimal pair.

    `test` is None outside generalization. `group` tells families apart where a file names no senses.
    """

    probe: Probe
    pair: Hashable = None
    test: bool | None = None
    group: Hashable = None


@dataclass(frozen=True)
class Family:
    """One sense of one word: the probes that its pseudoword is fitted to, and those it is tried on."""

    training: tuple[int, ...]
    tests: tuple[int, ...]


@dataclass(frozen=True)
class ProbeSet:
    """A probe's id is its place in `probes`. `singles` are those for specialization and perturbation."""

    probes: tuple[Probe, ...]
    singles: tuple[int, ...]
    pairs: tuple[tuple[int, int], ...]
    families: tuple[Family, ...]

    @property
    def with_targets(self) -> list[int]:
        """Every probe that some experiment fits. The others are only frames to decode in."""
        training = [member for family in self.families for member in family.training]
        return sorted({*self.singles, *training, *(member for pair in self.pairs for member in pair)})

    @property
    def sentences(self) -> list[str]:
        """Those that targets are read from, each once."""
        return sorted({self.probes[one].sentence for one in self.with_targets})


def gather(files: Sequence[Sequence[Entry]], note: Note) -> ProbeSet:
    """Files with neither pairs nor a test split give the singles. Without such a file, all sentences do."""
    files = [_once(entries, note) for entries in files]
    everything = [entry for entries in files for entry in entries]
    ids = {probe: number for number, probe in enumerate(dict.fromkeys(entry.probe for entry in everything))}
    plain = [entries for entries in files if all(one.pair is None and one.test is None for one in entries)]
    singles = (ids[entry.probe] for entries in plain or files for entry in entries if not entry.test)
    pairs = ((ids[first], ids[second]) for entries in files for first, second in _pairs(entries, note))
    return ProbeSet(
        tuple(ids),
        tuple(dict.fromkeys(singles)),
        tuple(dict.fromkeys(pairs)),
        _families(everything, ids, note),
    )


def _frame(probe: Probe) -> Hashable:
    """What is left of a probe when its word is masked."""
    start, end = probe.mask_span
    return probe.frame, probe.focus_span[0] - (end - start) * (start < probe.focus_span[0])


def _once(entries: Sequence[Entry], note: Note) -> list[Entry]:
    kept: dict[Hashable, Entry] = {}
    for entry in entries:
        same = (_frame(entry.probe), entry.probe.sense) if entry.test else entry.probe
        first = kept.setdefault((same, entry.pair, entry.test, entry.group), entry)
        if first is not entry:
            text = entry.probe.frame if entry.test else entry.probe.sentence
            note(f"{entry.probe.place}: {text!r} repeats line {first.probe.line}, and counts once.")
    return list(kept.values())


def _pairs(entries: Sequence[Entry], note: Note) -> list[tuple[Probe, Probe]]:
    members: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.pair is not None:
            members[entry.pair].append(entry)
    pairs: list[tuple[Probe, Probe]] = []
    for found in members.values():
        first, second = found[0].probe, found[-1].probe
        if len(found) != 2:
            raise InputError(f"{second.place}: a pair needs two different sentences, and has {len(found)}.")
        if any(entry.test for entry in found):
            raise InputError(f"{second.place}: a test row has no target, so it cannot be in a pair.")
        if folded(first.focus) != folded(second.focus):
            raise InputError(
                f"{second.place}: a pair has one focus word, not {first.focus!r} and {second.focus!r}."
            )
        if (first, second) in pairs:
            note(f"{second.place}: this pair came before, and counts once.")
        pairs.append((first, second))
    return pairs


def _families(entries: Sequence[Entry], ids: dict[Probe, int], note: Note) -> tuple[Family, ...]:
    members: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.test is not None:
            members[folded(entry.probe.focus), entry.probe.sense, entry.group].append(entry)
    families = []
    for found in members.values():
        training = dict.fromkeys(entry.probe for entry in found if not entry.test)
        first = found[0].probe
        name = f"{first.focus!r} as {first.sense}" if first.sense else repr(first.focus)
        if not training:
            raise InputError(f"{first.place}: there is no training sentence (test = 0) for {name}.")
        seen, tests = set(map(_frame, training)), {}
        for probe in (entry.probe for entry in found if entry.test):
            if _frame(probe) in seen:
                note(f"{probe.place}: {probe.frame!r} is a training frame, so it is not counted as unseen.")
            else:
                tests[_frame(probe)] = ids[probe]
        if tests:
            families.append(Family(tuple(ids[probe] for probe in training), tuple(tests.values())))
        else:
            note(f"{first.place}: there is no unseen test frame for {name}, so generalization leaves it out.")
    return tuple(families)
