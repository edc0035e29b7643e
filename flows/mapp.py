"""The `mapp` flow: masked pseudoword probing (Karidi et al. 2021)."""

from typing import Annotated, Literal

from prefect import flow
from pydantic import Field

from ..analysis.mapp import saving
from ..analysis.mapp.request import MappOptions, read_request
from ..analysis.mapp.settings import DEFAULT_MODEL, SHEET_TOP
from ..sql.named import named_rows
from ..store.location import Location
from ..store.lock import writing
from ..store.run import open_run
from . import parameters as p
from .artifacts import publish_table
from .cluster import computing
from .mapp_stages import probe
from .progress import note
from .report import refresh_report

Probes = Annotated[
    list[str] | None, Field(description="CSV or JSON files, or `mapp-dataset`. Empty: a small built-in set.")
]
Query = Annotated[str | None, Field(description="SQL that picks probes from the run's corpus, by token_id.")]
MaskedModel = Annotated[
    str | None, Field(description=f"A masked language model. Empty: {DEFAULT_MODEL}, or a query's run's own.")
]
Experiments = Annotated[
    str | list[str],
    Field(description="`all`, or any of specialization, interpolation, perturbation, generalization."),
]
Optimizer = Annotated[Literal["lbfgs", "adam"], Field(description="`adam` has the authors' settings.")]
Evaluations = Annotated[int | None, Field(description="The limit for a fit. Empty: 200, or 1000 for Adam.")]
Starts = Annotated[int | None, Field(description="Fits for each probe. Empty: 1, or 5 for Adam.")]
Lexicons = Annotated[list[str] | None, Field(description="Lexicons or filled-in sheets, added in order.")]
ReplaceLexicon = Annotated[bool, Field(description="Leave the built-in lexicon out.")]
Sheet = Annotated[str | None, Field(description="A new CSV file for the unjudged words.")]
SheetTop = Annotated[int, Field(description="The sheet has the unjudged words down to this rank.")]
Rescore = Annotated[bool, Field(description="Only judge the run's predictions again.")]
Overwrite = Annotated[bool, Field(description="Replace results of other probe sentences or another model.")]


@flow(name="mapp", persist_result=False)
def mapp(
    out: p.Out,
    probes: Probes = None,
    query: Query = None,
    model: MaskedModel = None,
    experiments: Experiments = "all",
    optimizer: Optimizer = "lbfgs",
    evaluations: Evaluations = None,
    starts: Starts = None,
    seed: p.Seed = 0,
    lexicon: Lexicons = None,
    replace_lexicon: ReplaceLexicon = False,
    sheet: Sheet = None,
    sheet_top: SheetTop = SHEET_TOP,
    rescore: Rescore = False,
    overwrite: Overwrite = False,
    device: p.Device = "auto",
    scheduler: p.Scheduler = None,
    workers: p.Workers = None,
    performance_report: p.PerformanceReport = None,
) -> str:
    """Fit pseudowords to stored targets and run the four experiments. Returns the run's path or URL."""
    options = MappOptions(
        out=out,
        probes=probes,
        query=query,
        model=model,
        experiments=experiments if isinstance(experiments, str) else ",".join(experiments),
        optimizer=optimizer,
        evaluations=evaluations,
        starts=starts,
        seed=seed,
        lexicon=lexicon,
        replace_lexicon=replace_lexicon,
        sheet=sheet,
        sheet_top=sheet_top,
        rescore=rescore,
        overwrite=overwrite,
    )
    location = Location.of(out)
    with writing(location), computing(device, scheduler, workers, performance_report):
        request, senses = read_request(options, note)
        if request:
            probe(request, senses, location)
        else:
            saving.rescore(open_run(location), senses, note)
        run = open_run(location)
        if sheet:
            words = saving.write_sheet(run, senses, sheet_top, Location.of(sheet))
            note(
                f"{sheet} has {words:,} unjudged word(s). Fill in `sense`, then: --rescore --lexicon {sheet}"
            )
        publish_table("mapp", "Accuracy of the predictions", named_rows(run, "mapp_accuracy"))
        refresh_report(run)
    return location.url
