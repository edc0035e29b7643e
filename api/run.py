"""A run, as users hold it. Its methods import what is slow to import, so that `info` starts at once."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb

from ..analysis.contract import Analysis, AnalysisOptions
from ..analysis.neighbors import NeighborOptions
from ..analysis.search import SearchOptions
from ..compute.options import ComputeOptions
from ..compute.progress import note
from ..errors import DamageError, InputError
from ..export.options import ExportOptions
from ..options import PathName, checks_keywords, method_of
from ..pipeline.options import CorpusOptions, EmbedOptions, VerifyOptions
from ..query.options import Pool, Transform
from ..report.html import Card
from ..sql.fields import metadata_fields
from ..sql.named import NamedQuery, find_query
from ..sql.statements import document_fields_view, run_query
from ..store.description import describe, warning_rows, warnings
from ..store.location import Location
from ..store.lock import writing
from ..store.manifests import commands_of
from ..store.permissions import made_from
from ..store.run import RunFolder, StoredRun, copy_run
from ..store.schema import Table
from .analyses import TABLES, Analyses
from .options import ExploreOptions, RefreshOptions
from .temporary import TemporaryFolder

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from ..explorer.server import Explorer
    from ..pipeline.verify import Verdict
    from ..query.occurrences import Occurrences
    from ..query.space import Space
    from .batches import Batches
    from .refresh import Refreshed
    from .result import Result


@checks_keywords
class Run(Analyses):
    """An embedded corpus and the results computed on it. `embed` and `open_run` give one.

    A method that computes saves its result in the run, and keeps one that is already there.

    >>> run = bs.embed("sample", layers="all", limit=30)
    >>> run.select(word="bank").dims
    ('token', 'dim')
    """

    def __init__(self, location: Location, temporary: TemporaryFolder | None = None) -> None:
        self._folder, self._temporary = RunFolder(location, TABLES), temporary
        self._opened = self._folder.open()

    @property
    def path(self) -> Path | str:
        """The run's folder, or its URL as a string."""
        return _path(self._folder.location)

    @property
    def layers(self) -> tuple[int, ...]:
        """The model's layers that are stored. 0 is the embedding layer's output."""
        return self._stored.layers

    @property
    def provenance(self) -> dict[str, Any]:
        """The corpus, the model and its revision, the counts, and the versions that made the run."""
        return self._stored.provenance

    @property
    def pools_targets(self) -> bool:
        """Whether only marked targets have vectors, each the mean of its whole input, as with XL-LEXEME.

        >>> run.pools_targets
        False
        """
        return self._stored.pools_targets

    def find(
        self,
        words: str | Iterable[str] | None = None,
        *,
        key: str | None = None,
        unit: Literal["words", "targets", "pieces"] | None = None,
        where: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        date_format: str | None = None,
    ) -> "Occurrences":
        """Find the uses of some words or phrases, or of every word.

        `key` says what makes uses one word, such as `lemma`; by default their spelling. `unit` is by default
        the marked targets, if the run has any, and their key is then the field `lemma`. `where` is a SQL
        condition, in which a metadata field is a typed column, and `$name` stands for `parameters[name]`.
        `date_format`, such as `%d/%m/%Y`, says how ambiguous dates are written.

        >>> uses = run.find("bank", where="contains(text, $near)", parameters={"near": "river"})
        >>> run.space()[uses].shape[0] == len(uses)
        True
        """
        from ..query.finding import coverage_notes, find, read_and_noted

        uses = find(
            self._stored,
            words,
            key=key,
            unit=unit,
            where=where,
            parameters=parameters,
            date_format=date_format,
        )
        uses = replace(uses, owner=self._temporary)
        if words is not None:
            uses = read_and_noted(uses)
            for text in coverage_notes(uses):
                note(text)
        return uses

    def space(
        self, layer: int | None = None, *, pool: Pool | None = None, transform: Transform | None = None
    ) -> "Space":
        """Return a space, which gives occurrences their vectors. Commands about words have its defaults.

        `layer` is by default the stored one nearest to three quarters of the model's depth. `pool` joins a
        word's pieces: by default their mean, or a decoder's last. `transform` is `standardized`, `centered`
        or `raw`. The layer's means and variances are computed once, and saved in the run. If the run
        `pools_targets`, the defaults are the last layer and `raw`, and otherwise it is `standardized`.

        >>> run.space(layer=0, transform="raw")[run.find("bank")].dtype.name
        'float32'
        """
        from ..query.space import word_space

        return replace(word_space(self._stored, layer, pool, transform), owner=self._temporary)

    def select(
        self,
        *,
        type: str | int | None = None,
        word: str | Iterable[str] | None = None,
        segment: int | None = None,
        position: int | Sequence[int] | None = None,
        layer: int | Iterable[int] | Literal["all"] | None = None,
        limit: int | None = None,
        pool: Pool | None = None,
        where: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        targets: bool = False,
    ) -> "xr.DataArray":
        """Vectors as a float32 array (token, dim) in corpus order, or (layer, token, dim) for several layers.

        `type` is a word piece or its id, and gives a row a token. `word` is a whole word or several, and
        gives a row an occurrence, its pieces joined by `pool`: by default their mean, or a decoder's last.
        `pool` without `word` gives every word.
        `targets` gives a row for each span that `--span-column` marked, or for those that are a `word`.
        `layer` is by default -1, the last one stored. `metadata` keeps the documents whose field has a value,
        or one of a list. `where` is a SQL condition, in which `$name` stands for `parameters[name]`.

        >>> vectors = run.select(word=["bank", "river"], layer=[0, -1])
        >>> vectors.dims, sorted(set(vectors["query"].values))
        (('layer', 'token', 'dim'), ['bank', 'river'])
        """
        from ..query.finding import coverage_notes, find, read_and_noted
        from ..query.request import SPELLING
        from ..query.select import having, labelled_vectors, pieces_having, wanted_values

        run = self._stored
        wanted = wanted_values(run, type, segment, position)
        whole_words = word is not None or pool is not None or targets
        if type is not None and whole_words:
            raise InputError("Select by type (a word piece), or by word, pool and targets, but not both.")
        if limit is not None and limit < 0:
            raise InputError(f"limit={limit}: it cannot be negative.")
        if not (whole_words or where is not None or metadata):
            return labelled_vectors(run, pieces_having(run, wanted, limit), layer, pool)
        targets = targets or (whole_words and run.pools_targets)
        unit = "targets" if targets else "words" if whole_words else "pieces"
        uses = find(run, word, key=SPELLING, unit=unit, where=where, parameters=parameters, metadata=metadata)
        uses = read_and_noted(having(uses, wanted), limit, metadata)
        for text in coverage_notes(uses) if word is not None else ():
            note(text)
        return labelled_vectors(run, uses if whole_words else uses["token_id"], layer, pool)

    def occurrences(
        self,
        words: str | Iterable[str] | None = None,
        *,
        vectors: bool = False,
        layer: int | None = None,
        pool: Pool | None = None,
        width: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        where: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        limit: int | None = None,
        targets: bool = False,
    ) -> "pd.DataFrame":
        """A concordance: a row for each occurrence of these words, or of every word, in corpus order.

        `left`, `word` and `right` make up the sentence, or `width` characters of it on each side. `query` is
        the word that was asked for. Each metadata field has a column, and `lemma` and `pos` are filled in for
        a treebank. With `vectors`, `vector` has each one's array. The other options are those of `select`.

        >>> uses = run.occurrences("bank", vectors=True, where="contains(text, 'river')")
        >>> uses.word[0], uses.vector[0].dtype.name
        ('bank', 'float32')
        """
        from ..query.concordance import as_frame, concordance
        from ..query.finding import coverage_notes, find, read_and_noted
        from ..query.request import SPELLING
        from ..query.space import model_space

        run = self._stored
        unit = "targets" if targets or run.pools_targets else "words"
        space = model_space(run, layer, pool)
        uses = find(
            run, words, key=SPELLING, unit=unit, where=where, parameters=parameters, metadata=metadata
        )
        uses = read_and_noted(uses, limit, metadata)
        for text in coverage_notes(uses):
            note(text)
        frame = as_frame(concordance(uses.request, uses.table, width, layer=layer))
        if vectors:
            frame["vector"] = list(space[uses])
        return frame

    def table(self, name: str) -> "pd.DataFrame":
        """A whole table. One that has not been computed is empty, and a note says so.

        >>> list(run.table("inputs").columns)
        ['input_id', 'token_start', 'token_count', 'kind']
        """
        tables = self._stored.all_tables()
        if name not in tables:
            raise InputError(f"There is no table {name!r}. The tables are: {', '.join(sorted(tables))}.")
        return _frame(self._stored, tables[name], {})

    def sql(self, query: str | None = None, /, **values: Any) -> "pd.DataFrame":
        """Return the rows of a DuckDB query over the run's tables. `$word` stands for the keyword `word`.

        The view `document_fields` has each document's metadata as typed columns.
        In place of a query, `name` picks one of the named queries that `bertspace sql --list` shows.

        >>> run.sql("SELECT DISTINCT word FROM words WHERE word = $word", word="bank").word.tolist()
        ['bank']
        >>> len(run.sql(name="concordance", word="bank", limit=3))
        3
        """
        asked: str | NamedQuery | None = query
        if asked is None:
            asked = find_query(values.pop("name")) if "name" in values else values.pop("query", None)
        if asked is None:
            raise InputError("sql needs a query, or the name= of one.")
        return _frame(self._stored, asked, values)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection of your own, in memory, with every table as it is now.

        >>> with run.connect() as connection:
        ...     connection.execute("SELECT count(*) FROM documents").fetchone()
        (1,)
        """
        with self._stored.new_database().reading() as connection:
            connection.execute(document_fields_view(self._stored))
            weakref.finalize(connection, id, self._temporary)  # which keeps a temporary run meanwhile
            return connection

    @method_of(NeighborOptions)
    def neighbors(self, options: NeighborOptions) -> "pd.DataFrame":
        """The words nearest to a word by cosine; or, with `token`, the tokens nearest to that one.

        >>> list(run.neighbors("bank", top=3).columns)
        ['type', 'cosine', 'count']
        """
        from ..analysis.neighbors.search import neighbors

        return neighbors(self._stored, options)

    @method_of(SearchOptions)
    def search(self, options: SearchOptions) -> "pd.DataFrame":
        """The uses of any word that are most like some examples: a concordance with their `cosine`.

        An example is a sentence with one word in [square brackets], a token_id, the occurrences that `find`
        gives, or a frame of them.

        >>> hits = run.search("We sat on the [bank].", top=3)
        >>> len(hits), list(hits.columns[:4])
        (3, ['cosine', 'left', 'word', 'right'])
        """
        from ..analysis.search.results import search

        return search(self._stored, options)

    def map(
        self,
        function: Callable[[Any], Any],
        name: str,
        *,
        layer: int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        device: str = "auto",
        performance_report: str | None = None,
    ) -> "Run":
        """Run a function over every stored vector, save its columns as the table `name`, and return the run.

        The function gets a block of the model's own vectors, as a float32 array (token, dim) that it may
        change. It returns a dict of columns, each with a value or a row of values for every vector. `layer`
        is by default the last one stored. `where` and `by` can name the columns: a word has the values of
        its first piece, or in a decoder of its last. Each call computes the table anew.

        >>> _ = run.map(lambda vectors: {"peak": vectors.max(axis=1)}, name="peaks")
        >>> list(run.table("peaks").columns)
        ['token_id', 'peak']
        """
        from .mapping import map_vectors

        compute = ComputeOptions(
            workers=workers, scheduler=scheduler, device=device, performance_report=performance_report
        )
        map_vectors(self._folder, function, name, layer, compute)
        return self

    def batches(
        self,
        size: int,
        *,
        layer: int | None = None,
        seed: int = 0,
        columns: str | Sequence[str] = (),
        where: str | None = None,
        special: bool = False,
        keep_first: bool = False,
        buffer_mb: float = 256,
    ) -> "Batches":
        """Stream the model's own vectors in shuffled batches, each vector once, for training.

        A batch is a dict of arrays: `vectors` in float32, `token_id`, and the `columns` that were named,
        such as `pos`. `where` chooses pieces, as in `find`. `special` keeps tokens like [CLS], and
        `keep_first` a decoder's first position. The `seed` decides the order, so give each epoch its own.
        `buffer_mb` megabytes of vectors, from all over the corpus, are shuffled at a time.

        >>> batch = next(iter(run.batches(8, columns="word")))
        >>> list(batch), len(batch["vectors"])
        (['vectors', 'token_id', 'word'], 8)
        """
        from .batches import Batches

        return Batches(
            self._stored,
            size,
            layer=layer,
            seed=seed,
            columns=columns,
            where=where,
            special=special,
            keep_first=keep_first,
            buffer_mb=buffer_mb,
            owner=self._temporary,
        )

    def with_surprisal(self, words: "pd.DataFrame", word_columns: str | None = None) -> "pd.DataFrame":
        """A copy of a table with a row a word, as of reading times, with `surprisal` and `token_id` added.

        `word_columns` names the columns of the word, its text and its number there, as in "word,item,zone".
        The values are those of `surprisal()`, which is called if the run lacks them.

        >>> import pandas as pd
        >>> times = pd.DataFrame({"word": ["She", "sat", "down."], "item": 1, "zone": [1, 2, 3]})
        >>> list(bs.embed(texts=["She sat down."]).with_surprisal(times).columns)
        ['word', 'item', 'zone', 'surprisal', 'token_id']
        """
        from ..analysis.surprisal.rows import frame_with_surprisal

        def compute() -> None:
            if not self._stored.contents().parts("surprisal"):
                self.surprisal()

        return frame_with_surprisal(self._stored, words, word_columns, compute)

    def label_history(self) -> "pd.DataFrame":
        """Every change to the given labels, oldest first. `label(restore=CHANGE)` brings a state back.

        A row has the labels that the change `added`, `changed` and `removed`, and the `labels` after it.

        >>> list(bs.embed(texts=["A bank."]).label_history().columns)
        ['change', 'time', 'what', 'added', 'changed', 'removed', 'labels']
        """
        import pandas as pd

        from ..analysis.label.history import HISTORY_COLUMNS, read_history

        return pd.DataFrame(read_history(self._folder.location).listing(), columns=HISTORY_COLUMNS)

    @method_of(CorpusOptions)
    def append(self, options: CorpusOptions) -> "Run":
        """Add files or `texts` to this run, and return it. Settings are the run's; other ones are refused.

        Old rows keep their ids. What the run has already is skipped. Results are stale until `refresh`.

        >>> growing = bs.embed(texts=["A bank."])
        >>> growing.append(texts=["A river."]).table("documents").name.tolist()
        ['texts[0]', 'texts[1]']
        """
        from .store_writing import folder_to_write, opened_corpus, write_store

        embedding = options.part(EmbedOptions, out=self._folder.location.url, append=True)
        with opened_corpus(embedding) as corpus:
            write_store(corpus, folder_to_write(self._folder.location.url), embedding)
        return self

    @method_of(RefreshOptions)
    def refresh(self, options: RefreshOptions) -> "Refreshed":
        from .refresh import refresh

        refreshed = refresh(self._folder, options)
        for command, reason in refreshed.failed.items():
            note(f"Still stale: {command}. {reason}")
        return refreshed

    def report(self) -> Path | str:
        """Write report.html and its figures from the results that the run has. Returns the page's place.

        >>> run.report().name
        'report.html'
        """
        from ..report.page import REPORT
        from .runner import write_page

        with writing(self._stored.location):
            if damage := write_page(self._stored):
                raise DamageError("\n".join(damage))
        return _path(self._folder.location / REPORT)

    @method_of(ExploreOptions)
    def explore(self, options: ExploreOptions) -> "Explorer":
        from ..explorer.server import Explorer

        return Explorer(self, options)

    @method_of(ExportOptions)
    def export(self, options: ExportOptions) -> list[Path]:
        from ..export.export import export
        from .runner import report_sections

        with made_from(self._folder.location.url):
            return export(self._stored, options, report_sections)

    def info(self) -> dict[str, Any]:
        """What the run holds and how it was made, as `bertspace info --format json` gives it.

        >>> run.info()["dtype"]
        'float16'
        """
        run = self._stored
        contents = run.contents()
        made = {
            name: {"command": result.key or None, "options": result.options, "created": result.created}
            for name, result in contents.shown.items()
        }
        damage = sorted(set(contents.damaged.values()))
        return asdict(run.header) | {
            "results": made,
            "stale": commands_of(contents.stale.values()),
            "damage": damage,
            "warnings": warnings(run),
        }

    @method_of(VerifyOptions)
    def verify(self, options: VerifyOptions) -> "Verdict":
        """Check every file, and encode a sample again to compare. The verdict is true if all is well.

        >>> run.verify().problems
        []
        """
        from ..pipeline.verify import verify_run

        return verify_run(self._stored, options)

    def save(self, path: PathName) -> "Run":
        """Copy the run to a new folder or URL, and return the copy. A temporary run goes on there itself.

        >>> bs.embed(texts=["A run to keep."]).save("kept").path.name
        'kept'
        """
        copy_run(self._stored.location, target := Location.of(path))
        if not self._temporary:
            return Run(target)
        self._folder, self._temporary = replace(self._folder, location=target), None
        return self

    def __repr__(self) -> str:
        return self._card.text()

    def _repr_html_(self) -> str:
        return self._card.html()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self.path == other.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self._folder.location,)

    @property
    def _stored(self) -> StoredRun:
        """With the same connection as before, unless the store has been replaced meanwhile."""
        if (now := self._folder.open()) != self._opened:
            self._opened = now
        return self._opened

    @property
    def _card(self) -> Card:
        run = self._stored
        shown, contents = describe(run), run.contents()
        brief = ("corpus", "text", "tokens", "unknown", "model", "layers", "vectors")
        rows = [*warning_rows(run), *((label, shown[label]) for label in brief if label in shown)]
        if fields := metadata_fields(run):
            rows.append(("metadata", ", ".join(fields)))
        rows.append(("results", "; ".join(commands_of(contents.results.values())) or "none yet"))
        if contents.stale:
            rows.append(("stale", "; ".join(commands_of(contents.stale.values()))))
        rows += [("damage", message) for message in sorted(set(contents.damaged.values()))]
        if self._temporary and self._temporary.labels.file:
            rows.append(("labels kept in", str(self._temporary.labels.file)))
        title = "A temporary run; save(PATH) keeps it" if self._temporary else f"The run {run.location}"
        return Card(title, rows)

    def _perform(self, analysis: Analysis[...], options: AnalysisOptions) -> "Result":
        from .result import Result
        from .runner import perform

        if analysis.makes_run and getattr(options, "out", None):
            raise InputError(
                f"run.{analysis.name} writes to this run. For another, call bertspace.{analysis.name}."
            )
        try:
            return Result(analysis, perform(analysis, self._folder, options), self)
        finally:
            self._keep_labels()

    def _keep_labels(self) -> None:
        """Call this after whatever may have changed the labels, so that they outlast a temporary run."""
        if self._temporary:
            self._temporary.labels.update()


@checks_keywords
def open_run(run: PathName) -> Run:
    """Open a run by its folder or URL. An unfinished one, or one from a newer major version, is refused.

    >>> _ = bs.embed(texts=["A bank."], out="runs/one")
    >>> bs.open_run("runs/one").table("sentences").text[0]
    'A bank.'
    """
    return run if isinstance(run, Run) else Run(Location.of(run))


def _frame(run: StoredRun, query: str | NamedQuery | Table, values: Mapping[str, Any]) -> "pd.DataFrame":
    """Return the rows of a query's last statement that has any, and pass its note on."""
    import pandas as pd

    with run_query(run, query, values) as answer:
        frames = [result.df() for result in answer.results]
    if answer.note:
        note(answer.note)
    return frames[-1] if frames else pd.DataFrame()


def _path(location: Location) -> Path | str:
    return Path(location.url) if location.local else location.url
