"""Answers `search`: the uses that are most like some examples, as a concordance. docs/search.md has more."""

from dataclasses import replace

import pandas as pd

from ...compute.cluster import computing
from ...compute.progress import note
from ...errors import InputError
from ...inputs.labels import COSINE
from ...query.columns import word_layer
from ...query.concordance import as_frame, concordance
from ...query.finding import find
from ...query.marked import only_targets
from ...query.numerics import Floats
from ...query.occurrences import Occurrences
from ...query.request import SPELLING
from ...query.space import space_for
from ...sql.corpus_size import is_sample, listed_words
from ...store.run import StoredRun
from ..label.sheet import new_sheet_file, write_search_sheet
from ..nearest_uses import nearest_uses
from . import SearchOptions
from .examples import Examples, read_examples

# The share of the unwanted examples' mean that is subtracted, as in Rocchio's (1971) relevance feedback. All
# of it would also take away what the two kinds of example have in common, and the results should have that.
_UNLIKE_WEIGHT = 0.25


def search(run: StoredRun, options: SearchOptions) -> pd.DataFrame:
    """Return the most alike uses, best first, with the columns of a concordance after their `cosine`."""
    sheet = None if options.sheet is None else new_sheet_file(options.sheet)
    uses = searched_uses(run, options)
    like, unlike = read_examples(uses, options.like), read_examples(uses, options.unlike)
    if is_sample(run):
        note("This run is a sample, so only the drawn uses and the ordinary sentences are searched.")
    elif listed_words(run):
        note("This run was made with --only-words, so only the inputs with a listed word are searched.")
    if uses.request.unit == "targets" and options.unit is None and not run.pools_targets:
        note("The marked targets are searched. --unit words searches all words.")

    found, cosines = most_alike(uses, like, unlike, options)
    if sheet:
        write_search_sheet(found, cosines, sheet)
    layer = word_layer(run, options.layer)
    frame = as_frame(concordance(found.request, found.table, None, layer=layer, reserved=frozenset([COSINE])))
    frame.insert(0, COSINE, cosines)
    return frame


def searched_uses(run: StoredRun, options: SearchOptions) -> Occurrences:
    """Return the uses among which a search with these options looks."""
    if run.pools_targets and options.unit == "words":
        raise InputError(f"--unit words: {only_targets(run)}")
    uses = find(run, key=options.key, unit=options.unit, where=options.where, date_format=options.date_format)
    if options.where and not len(uses):
        unit = uses.request.unit
        raise InputError(f"None of the {unit} of {run.location} meets --where {options.where!r}.")
    return uses


def most_alike(
    uses: Occurrences, like: Examples, unlike: Examples, options: SearchOptions
) -> tuple[Occurrences, Floats]:
    """Return those of the uses that are most like the examples, best first, and their cosines."""
    with computing(options):
        space = space_for(uses.run, options)
        direction = like.centre(space, options.model)
        if unlike:
            direction -= _UNLIKE_WEIGHT * unlike.centre(space, options.model)
        without = [*like.uses, *unlike.uses]
        if options.other_words:
            without.append(_same_words(uses, like))
        found, cosines = nearest_uses(uses, space, direction, options.top, without)
    if not len(found):
        unit = uses.request.unit
        left_out = "the examples' own words" if options.other_words else "the examples themselves"
        raise InputError(f"There is nothing to list: the only {unit} that were searched are {left_out}.")
    return found, cosines


def _same_words(searched: Occurrences, examples: Examples) -> Occurrences:
    """Return all the uses of the examples' words, by the search's key.

    A typed word has no lemma, so it has every key that the corpus gives to its spelling.
    """
    run, request = searched.run, searched.request
    words = set(examples.words)
    spellings = set(words)
    for uses in examples.uses:
        if (uses.request.unit, uses.request.key) == (request.unit, request.key):
            words.update(uses.select("query", distinct=True)[0].drop_null().to_pylist())
        else:
            spellings.update(uses.select("spelling", distinct=True)[0].to_pylist())
    if request.key and spellings:
        spelt_so = find(
            run, sorted(spellings), key=SPELLING, unit=request.unit, date_format=request.date_format
        )
        keyed = Occurrences(replace(request, where=None, conditions=()))
        tokens = str(spelt_so["token_id"].tolist())
        keyed = keyed.meeting("word.token_id IN (SELECT unnest($_tokens::JSON::BIGINT[]))", _tokens=tokens)
        words.update(keyed.select("query", distinct=True)[0].drop_null().to_pylist())
    return Occurrences(replace(request, words=tuple(sorted(words | spellings)), where=None, conditions=()))
