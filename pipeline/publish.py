"""What a run's folder holds already, and how a plan takes its place there."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..compute.progress import note
from ..encoder.tokenizer import Tokenizer
from ..errors import StoreError
from ..store.given_labels import GIVEN_FILE
from ..store.header import Header, write_header
from ..store.layout import Store
from ..store.ledger import record
from ..store.location import Location
from ..store.ownership import claim, clear, refuse_foreign, tokenizer_files
from ..store.settling import settle
from .placing import write_plan
from .plan import Plan
from .recipe import Recipe
from .recorded import recorded


@dataclass(frozen=True)
class Existing:
    """`store` is one with the same settings; `replace` is set if they differ."""

    store: Store | None = None
    replace: bool = False


def inspect(run: Location, recipe: Recipe, *, overwrite: bool) -> Existing:
    """Refuse a folder that this recipe may not write to."""
    refuse_foreign(run)
    was = recorded(run)
    header = was.header if was else None
    differences = recipe.differences(was.settings, header.provenance if header else {}) if was else []
    if differences and not overwrite:
        more = len(differences) == 1 and differences[0].startswith("the corpus")
        raise StoreError(
            f"{run} was made with other settings: {'; '.join(differences)}. "
            f"Choose another --out, or add --overwrite to replace it{' or --append to add to it' * more}."
        )
    return Existing(settle(Store(run, header)) if header and not differences else None, bool(differences))


def publish(plan: Plan, header: Header, recipe: Recipe, run: Location, existing: Existing) -> Store:
    """Write a plan into the run. Vectors that were made from the same plan stay."""
    store, tokenizer = existing.store or Store(run, header), _saved(recipe.tokenizer)
    claim(run)
    if existing.replace:
        if (labels := run / GIVEN_FILE).exists():
            note(f"Your labels are saved in {labels}. `bertspace label RUN` applies them to the new store.")
        clear(run)
    # Another model's files, from a command that was killed here, would change the tokenizer.
    run.remove_paths(stale := tokenizer_files(run).difference(tokenizer))
    record(run, tokenizer, instead_of=stale)
    for path, content in tokenizer.items():
        (run / path).write_bytes(content)
    header = write_plan(plan, store)
    if existing.store:
        return store
    write_header(run, header)
    return Store(run, header)


def _saved(tokenizer: Tokenizer) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="bertspace-tokenizer-") as folder:
        try:
            tokenizer.pretrained.save_pretrained(folder)
        except Exception as error:  # the Rust tokenizers raise plain Exception, on a full disk too
            if not (code := re.search(r"os error (\d+)", str(error))):
                raise
            raise OSError(int(code[1]), os.strerror(int(code[1])), folder) from error
        files = (file for file in sorted(Path(folder).rglob("*")) if file.is_file())
        return {f"tokenizer/{file.relative_to(folder).as_posix()}": file.read_bytes() for file in files}
