"""The explorer's Find clusters, which adds to a run's results of `senses` and replaces none."""

from typing import Any

from ..analysis.occurrences import run_key
from ..analysis.senses.tables import word_results
from ..api.run import Run
from ..api.runner import holding
from ..compute.options import ComputeOptions
from ..store.manifests import sound_manifests


def find_clusters(run: Run, words: list[str], layer: int) -> list[str]:
    """Cluster the words that have no clusters in this layer, and return the findings and notes.

    A saved result is kept as it is. One that an append or a change of labels has outdated is computed again
    with its own settings, and so keeps its number of clusters and its shares.
    """
    said: list[str] = []
    with holding(run._folder, ComputeOptions()):
        stored = run._stored
        layer = stored.stored_layer(layer)
        current = stored.results()
        saved = {
            run_key(stored, result.options["word"]): result
            for result in word_results({result.name: result for result in sound_manifests(stored.location)})
            if result.options["layer"] == layer
        }
        new_words = []
        for key, word in {run_key(stored, word): word for word in words}.items():
            if key not in saved:
                new_words.append(word)
            elif saved[key].name in current:
                said.append(
                    f"“{word}” has saved clusters in layer {layer}, which are shown. "
                    "To replace them, run `bertspace senses`."
                )
            else:
                said += _senses(run, [word], saved[key].options)
        if new_words:
            said += _senses(run, new_words, {"layer": layer})
    return said


def _senses(run: Run, words: list[str], settings: dict[str, Any]) -> list[str]:
    result = run.senses(words, **{name: value for name, value in settings.items() if name != "word"})
    return result.findings + result.notes
