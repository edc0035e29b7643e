"""Checks a run on the cluster. It writes nothing, so it needs neither the lock nor Prefect."""

from dataclasses import dataclass
from functools import partial

from ..analysis.vocabulary import tokenizer_damage
from ..inputs.errors import InputError
from ..pipeline.agreement import SAMPLE_INPUTS, Agreement, measure_agreement
from ..pipeline.checks import array_damage, metadata_damage, plan_damage, result_damage, vector_damage
from ..pipeline.encode import EncodeJob
from ..pipeline.model import run_model
from ..store.run import open_run
from .cluster import computing


@dataclass(frozen=True)
class Verdict:
    """`agreement` is None if no sample was encoded."""

    problems: list[str]
    agreement: Agreement | None


def verify(
    run: str,
    sample: int = SAMPLE_INPUTS,
    model: str | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    workers: int | None = None,
    performance_report: str | None = None,
) -> Verdict:
    if sample < 0:
        raise InputError(f"--sample {sample}: it cannot be negative.")
    store = open_run(run)
    problems = (
        plan_damage(store)
        + array_damage(store.index_arrays())
        + metadata_damage(store)
        + tokenizer_damage(store)
        + result_damage(store)
    )
    with computing(device, scheduler, workers, performance_report) as cluster:
        cluster.expect(store.provenance["model"]["size"])
        for found in cluster.map(
            "check shards", partial(vector_damage, store), range(store.vectors().shards), unit="shards"
        ):
            problems += found
        if problems or not sample:
            return Verdict(list(dict.fromkeys(problems)), None)
        job = EncodeJob(run_model(store, model), device, "float32", cluster.threads(1))
        agreement = cluster.call("encode sample", partial(measure_agreement, store, job, sample))
    if not agreement.holds(
        reduced_precision=any(way["precision"] != "float32" for way in store.provenance["encoded_by"])
    ):
        problems.append(
            f"{store.location}: the stored vectors are not what {job.source.name} gives for these inputs. "
            "Embed the corpus again, with another --out."
        )
    return Verdict(problems, agreement)
