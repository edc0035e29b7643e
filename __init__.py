"""Embed a corpus with BERT once, then measure and probe the geometry of its token vectors.

>>> import bertspace as bs
>>> run = bs.embed(texts=["She sat on the river bank.", "The bank raised its rates."])
>>> run.occurrences("bank").left.tolist()
['She sat on the river ', 'The ']

`embed` and `open_run` give a `Run`, whose methods select vectors, answer SQL and compute analyses.
"""

import os
import sys
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis.mapp.pseudoword import decode, fit_pseudoword
    from .api.embedding import embed, mapp, repair
    from .api.result import Result
    from .api.run import Run, open_run
    from .errors import BertspaceError, InputError, ModelError, StoreError
    from .query.occurrences import Occurrences
    from .query.space import Space

# A saved result is reused only by the version that made it, so raise this with any change to the numbers.
__version__ = "1.2.0"

__all__ = [
    "BertspaceError",
    "InputError",
    "ModelError",
    "Occurrences",
    "Result",
    "Run",
    "Space",
    "StoreError",
    "decode",
    "embed",
    "fit_pseudoword",
    "mapp",
    "open_run",
    "repair",
]

# Each is imported at first use, so that a worker or `--help` loads only what it needs.
_HOMES = {
    ".analysis.mapp.pseudoword": ("decode", "fit_pseudoword"),
    ".api.embedding": ("embed", "mapp", "repair"),
    ".api.result": ("Result",),
    ".api.run": ("Run", "open_run"),
    ".errors": ("BertspaceError", "InputError", "ModelError", "StoreError"),
    ".query.occurrences": ("Occurrences",),
    ".query.space": ("Space",),
}

# The model hub's client reads this variable once, when it is imported, which may have happened already.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
if _hub_settings := sys.modules.get("huggingface_hub.constants"):
    vars(_hub_settings)["HF_HUB_DISABLE_TELEMETRY"] = True

# In a notebook without ipywidgets, importing transformers would warn about a bar that is never drawn.
warnings.filterwarnings("ignore", "IProgress not found")


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
