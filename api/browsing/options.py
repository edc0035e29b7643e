"""The options of `explore`. Importing this is cheap."""

from dataclasses import dataclass
from typing import Annotated

from ...inputs.options import Option, Options


@dataclass(frozen=True, kw_only=True)
class ExploreOptions(Options):
    """Open a page on the run: a map and a concordance of any word, with labels and nearest uses.

    The server listens on this machine only. The command prints its address, and serves until Ctrl-C.

    >>> with run.explore(no_browser=True) as explorer:
    ...     explorer.url.startswith("http://127.0.0.1:")
    True
    """

    port: Annotated[
        int | None, Option("By default 8642, or another if that is taken. 0 takes any.", least=0, most=65535)
    ] = None
    no_browser: Annotated[bool, Option("Do not open a browser.")] = False
