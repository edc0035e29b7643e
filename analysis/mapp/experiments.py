"""The four experiments: which vectors are decoded in which frames."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...encoder.batch import Cloze
from ...encoder.masked import Floats
from ...inputs.probes.probe import ProbeSet
from .fitting import Fit, best_of, seeded
from .settings import ALPHAS, DIRECTIONS, EPSILONS
from .study import Site


@dataclass(frozen=True)
class Trial:
    """Vectors to decode in one frame. `labels` are the columns that all their predictions share.

    Without a `vector` it is the plain word. With `toward`, or with `directions` (a seed), it is a whole
    interpolation or perturbation, which a worker spells out.
    """

    cloze: Cloze
    labels: dict[str, Any] = field(default_factory=dict)
    vector: Floats | None = None
    toward: Floats | None = None
    directions: tuple[int, str] | None = None

    @property
    def grid(self) -> list[dict[str, Any]]:
        """The columns that differ from one of its vectors to the next."""
        if self.toward is not None:
            return [{"alpha": alpha} for alpha in ALPHAS]
        if self.directions is not None:
            return [
                {"epsilon": epsilon, "direction": way} for epsilon in EPSILONS for way in range(DIRECTIONS)
            ]
        return [{}]

    @property
    def pieces(self) -> int:
        return len(self.grid) * len(self.cloze)

    def vectors(self, embedding: Floats) -> Floats:
        """Return a vector for each entry of `grid`. `embedding` is the focus word's own."""
        vector = embedding if self.vector is None else self.vector
        if self.toward is not None:
            return interpolate(vector, self.toward)
        if self.directions is not None:
            return perturb(vector, seeded("directions", *self.directions)).reshape(-1, len(vector))
        return vector[None]


@dataclass(frozen=True)
class Decoded:
    """The likeliest types for each vector of a trial, and their probabilities. Both are (vector, rank)."""

    type_ids: NDArray[np.int64]
    probabilities: Floats


def interpolate(first: Floats, second: Floats) -> Floats:
    """Return the (alpha, dim) points on the line from `first` to `second`."""
    alphas = np.array(ALPHAS)[:, None]
    between: Floats = ((1 - alphas) * first + alphas * second).astype(np.float32)
    return between


def perturb(vector: Floats, generator: np.random.Generator) -> Floats:
    """Turn a vector by each cosine distance, keeping its norm. The result is (epsilon, direction, dim)."""
    exact = vector.astype(np.float64)
    sideways = generator.normal(size=(DIRECTIONS, len(exact)))
    sideways -= np.outer(sideways @ exact, exact) / (exact @ exact)
    sideways *= np.linalg.norm(exact) / np.linalg.norm(sideways, axis=1, keepdims=True)
    cosines = 1 - np.array(EPSILONS)[:, None, None]
    turned: Floats = (cosines * exact + np.sqrt(1 - cosines**2) * sideways).astype(np.float32)
    return turned


def fitted_probes(experiments: Sequence[str], probes: ProbeSet) -> list[int]:
    """List the probes whose pseudowords these experiments use."""
    members = {
        "specialization": probes.singles,
        "perturbation": probes.singles,
        "interpolation": [member for pair in probes.pairs for member in pair],
        "generalization": [member for family in probes.families for member in family.training],
    }
    return sorted({member for name in experiments for member in members[name]})


def trials_of(
    experiments: Sequence[str],
    probes: ProbeSet,
    sites: Sequence[Site],
    fits: Mapping[int, Sequence[Fit]],
    families: Sequence[Mapping[str, Fit]],
    seed: int,
) -> Iterator[Trial]:
    """Yield all that the experiments decode. `families` has each family's fit by each method."""
    pseudowords = {probe_id: best_of(found).vector for probe_id, found in fits.items()}

    def labels(experiment: str, probe_id: int, method: str, **more: Any) -> dict[str, Any]:
        probe = probes.probes[probe_id]
        shared = {"experiment": experiment, "probe_id": probe_id, "method": method}
        return shared | {"focus": probe.focus, "sense_a": probe.sense} | more

    if "specialization" in experiments:
        for probe_id in probes.singles:
            yield Trial(sites[probe_id].cloze, labels("specialization", probe_id, "vanilla"))
            yield Trial(
                sites[probe_id].cloze, labels("specialization", probe_id, "pseudoword"), pseudowords[probe_id]
            )
    if "interpolation" in experiments:
        for number, (a, b) in enumerate(probes.pairs):
            pair = {"pair_id": number, "sense_a": probes.probes[a].sense, "sense_b": probes.probes[b].sense}
            for probe_id in (a,) if sites[a].cloze == sites[b].cloze else (a, b):
                yield Trial(sites[probe_id].cloze, labels("interpolation", probe_id, "vanilla", **pair))
                between = labels("interpolation", probe_id, "pseudoword", **pair)
                yield Trial(sites[probe_id].cloze, between, pseudowords[a], toward=pseudowords[b])
    if "perturbation" in experiments:
        for probe_id in probes.singles:
            around = labels("perturbation", probe_id, "pseudoword")
            yield Trial(
                sites[probe_id].cloze,
                around,
                pseudowords[probe_id],
                directions=(seed, sites[probe_id].identity),
            )
    for number, methods in enumerate(families):
        vectors = {"vanilla": None} | {method: fit.vector for method, fit in methods.items()}
        for probe_id in probes.families[number].tests:
            for method, vector in vectors.items():
                yield Trial(
                    sites[probe_id].cloze,
                    labels("generalization", probe_id, method, family_id=number),
                    vector,
                )
