"""The `bertspace` command."""

import io
import os
import sys
from collections.abc import Sequence

import click

from .. import __version__
from ..compute.cluster import interrupts_kept
from ..errors import BertspaceError
from ..wording import printable
from .commands import CALLS, QUESTIONS, doctor, serve
from .sql import sql


class _Commands(click.Group):
    """Lists the commands in the order of their use, and not alphabetically."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    "bertspace",
    cls=_Commands,
    commands=[*CALLS, sql, *QUESTIONS, doctor, serve],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="bertspace %(version)s")
def commands() -> None:
    """Embed a corpus with BERT once, then measure and probe its token vectors' geometry."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its status: 2 for bad input, and 1 for any other failure."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a corpus has characters that the locale may lack
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = list(sys.argv[1:] if argv is None else argv)
        # Not click's own `main`, which answers Ctrl-C and a closed pipe in its way.
        with interrupts_kept(), commands.make_context("bertspace", arguments) as context:
            status = commands.invoke(context) or 0
        sys.stdout.flush()
        return status
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        if not isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.message = printable(error.message)  # type: ignore[misc]
        error.show()
        return error.exit_code
    except BertspaceError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return _fail("interrupted. The same command goes on from here.", 1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(
            f"{printable(cause).rstrip('.')}. Finished work is kept, and the same command goes on from here.",
            1,
        )
    except MemoryError as error:
        return _fail(str(error) or "out of memory.", 1)


def _fail(message: str, status: int) -> int:
    print(f"bertspace: {message}", file=sys.stderr)
    return status
