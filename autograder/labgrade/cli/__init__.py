"""The `labgrade` command: run a subcommand, and turn what stops it into a message."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from labgrade.cli.commands import make_parser
from labgrade.model.errors import Fault, Refusal

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit code. A wrong option exits at once, with 2."""
    options = make_parser().parse_args(argv)
    try:
        return options.run(options) or 0
    except (Refusal, Fault) as problem:
        from labgrade.report.text import clean

        print(clean(str(problem)), file=sys.stderr)
        return 1
    except OSError as error:  # a folder that cannot be read or written, a full disk, a closed pipe
        print(f"{error.filename or 'labgrade'}: {error.strerror or error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED


def run() -> NoReturn:
    """Run the command line, and end the process."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy code page lacks some characters
    gc.set_threshold(50_000)  # start-up makes many objects and next to no garbage
    code = main()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # unloading torch would take a fifth of the whole run
