"""Run the command line as `python -m bandwise.cli`."""

import sys

from bandwise.cli import run

if __name__ == "__main__":
    sys.exit(run())
