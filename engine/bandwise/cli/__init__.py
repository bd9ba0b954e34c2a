"""The command line. Each command imports what it needs when it runs, so that the quick ones stay quick."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from bandwise.cli.arguments import parser
from bandwise.errors import BandwiseError

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has a code page without γ or the user's own script.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        import_module(f"bandwise.cli.{options.command}").run(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (BandwiseError, OSError) as error:
        print(f"bandwise: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print(
            "\nbandwise: stopped. Finished work is kept; repeat the command to carry on.", file=sys.stderr, flush=True
        )
        # A training thread cannot be interrupted, and an ordinary exit would wait for it.
        os._exit(INTERRUPTED)
    return 0
