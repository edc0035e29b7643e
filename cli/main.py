"""The `bertspace` command."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

from ..encoder.errors import ModelError
from ..inputs.errors import InputError
from .interrupts import interrupts_kept

# Each has a module with `HELP`, `add_arguments(parser)` and `handle(arguments) -> int | None`.
COMMANDS = (
    "run",
    "embed",
    "analyze",
    "similarity",
    "mapp",
    "sql",
    "neighbors",
    "senses",
    "report",
    "info",
    "verify",
    "serve",
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *given: object, **named: object) -> None:
        from importlib.metadata import version

        print(f"bertspace {version('bertspace')}")
        parser.exit()


class _Command(argparse.ArgumentParser):
    """Lets flags stand between the other arguments, as in `sql RUN --format csv QUERY`."""

    _parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Intermixed parsing calls this method in turn, and loses a `--`.
        if self._parsing or "--" in args:
            return super().parse_known_args(args, namespace)
        self._parsing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._parsing = False


def build_parser() -> argparse.ArgumentParser:
    # No abbreviated flags: a flag added later would break a script that used one.
    parser = argparse.ArgumentParser(
        prog="bertspace",
        description="Embed a corpus with BERT once, then measure and probe its token vectors' geometry.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=_Command
    )
    for name in COMMANDS:
        module = importlib.import_module(f"{__package__}.{name}")
        command = commands.add_parser(name, help=module.HELP, description=module.HELP, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(handle=module.handle)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a corpus has characters that the locale may lack
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with interrupts_kept():
            status = arguments.handle(arguments) or 0
        sys.stdout.flush()
        return status
    except (InputError, ModelError) as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return _fail("interrupted. The same command goes on from here.", 1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(
            f"{cause.rstrip('.')}. Finished work is kept, and the same command goes on from here.", 1
        )
    except MemoryError as error:
        return _fail(str(error) or "out of memory.", 1)


def _fail(message: str, status: int) -> int:
    print(f"bertspace: {message}", file=sys.stderr)
    return status
