"""Run the command line as `python -m bandwise.cli`."""

import sys

from bandwise.cli import main

if __name__ == "__main__":
    sys.exit(main())
