"""What a user asks of `mapp`, and the reading and checking of it. This needs no model, so it comes first."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import DamageError, InputError
from ...inputs.label_files import refuse_label_file
from ...inputs.probes.lexicon import Lexicon, open_lexicon
from ...inputs.probes.probe import ProbeSet, folded
from ...inputs.probes.probe_files import open_probes
from ...inputs.text.decoding import Note
from ...options import path_names
from ...store.header import digest
from ...store.location import Location
from ...store.manifests import read_manifest
from ...store.mapp import MAPP_FILES, RESULT
from ...store.ownership import refuse_foreign
from ...store.run import RunFolder
from . import MappOptions
from .labelled import labelled_query
from .query_probes import pick_probes
from .settings import EXPERIMENTS, NEEDS, FitSettings, choose_experiments


@dataclass(frozen=True)
class Request:
    """Probes that are ready to fit, and the experiments that they allow."""

    options: MappOptions
    probes: ProbeSet
    experiments: tuple[str, ...]
    settings: FitSettings


def read_request(folder: RunFolder, options: MappOptions, note: Note) -> tuple[Request | None, Lexicon]:
    """There is nothing to fit, and so no request, where the run is only scored again."""
    out = folder.location
    refuse_foreign(out, [MAPP_FILES])
    lexicon = open_lexicon(
        options.lexicon or (), note, built_in=not options.replace_lexicon, encoding=options.encoding
    )
    if options.sheet is not None and (not options.sheet.strip() or Location.of(options.sheet).exists()):
        raise InputError(
            f"--sheet {options.sheet}: name a new file. One that exists may hold someone's answers."
        )
    if options.sheet is not None:
        refuse_label_file(Path(Location.of(options.sheet).url))
    if options.rescore:
        if RESULT not in folder.open().results():
            read_manifest(out, RESULT)  # a damaged result must not pass for none
            raise InputError(f"--rescore: {out} has no MaPP results yet.")
        return None, lexicon
    settings = FitSettings.of(options.optimizer, options.evaluations, options.starts, options.seed)
    wanted = choose_experiments(options.experiments)
    if options.labelled:
        query, whose = labelled_query(folder.open(), options.labelled, options.per_label)
        options = replace(options, query=query, labelled=())
        note(whose)
    if options.query is None:
        probes = open_probes(path_names(options.probes), note, options.encoding)
    else:
        probes = pick_probes(folder.open(), options.query, note)
    if not options.overwrite:
        _refuse_other_sentences(out, probes)
    _tell_unknown_senses(probes, lexicon, note)
    return Request(options, probes, _possible(wanted, probes, note), settings), lexicon


def _refuse_other_sentences(out: Location, probes: ProbeSet) -> None:
    """Someone who forgets PROBES or --rescore should not lose their results to the built-in probes."""
    with suppress(DamageError):  # a damaged result is there to be replaced
        saved = read_manifest(out, RESULT)
        if saved and saved.options.get("sentences_sha256") != digest(probes.sentences):
            raise InputError(
                f"{out} has MaPP results for other probe sentences. Choose another --out, or add --overwrite "
                "to replace them; finished fits are used again. To judge them again, use --rescore."
            )


def _possible(wanted: tuple[str, ...], probes: ProbeSet, note: Note) -> tuple[str, ...]:
    """Those of `wanted` that the probes allow. Only `all`, or all four by name, may include others."""
    have = {"interpolation": probes.pairs, "generalization": probes.families}
    for name in wanted:
        if not have.get(name, True):
            if wanted != EXPERIMENTS:
                raise InputError(f"--experiments {name}: it needs {NEEDS[name]}, and the probes have none.")
            note(f"No {name}: it needs {NEEDS[name]}.")
    return tuple(name for name in wanted if have.get(name, True))


def _tell_unknown_senses(probes: ProbeSet, lexicon: Lexicon, note: Note) -> None:
    named = {(folded(probe.focus), probe.sense) for probe in probes.probes if probe.sense}
    if unknown := sorted(
        f"{focus!r} as {one}" for focus, one in named if one not in lexicon.senses.get(focus, ())
    ):
        note(
            f"The lexicon has no words for {', '.join(unknown)}, so those predictions stay unjudged. "
            "--sheet FILE lists them for you to judge."
        )
