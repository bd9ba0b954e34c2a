"""Time every command and page, small and ten times larger, with peak memory.

python -m benchmarks [--keep FOLDER] [--only commands|pages]

It takes 11 to 15 minutes on two cores. With --keep, the workspaces stay, and what they hold is not made again.
"""

import argparse
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from bandwise import Workspace
from benchmarks import commands, crowding, visits
from tests.browser.driving import chromium

SIZES = {"Small": 1, "Ten times larger": 10}
CROWDED = f"{crowding.RUNS:,} runs"


def print_table(columns: Mapping[str, Mapping[str, object]]) -> None:
    """Print columns of named rows as a Markdown table."""
    if not columns:
        return
    print(f"\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(str(column[row]) for column in columns.values())} |", flush=True)


def run(folder: Path, only: str | None) -> None:
    """Make the workspaces that `folder` lacks, and print the timings of the commands and the pages."""
    homes = {name: Workspace(folder / str(times)) for name, times in SIZES.items()}
    print_table(
        {name: commands.time_work(home, SIZES[name]) for name, home in homes.items() if not home.dataset_names()}
    )
    if not (folder / "crowded").exists():
        crowding.crowd(Workspace(shutil.copytree(homes["Small"].root, folder / "crowded")))
    homes[CROWDED] = Workspace(folder / "crowded")
    if only != "pages":
        print_table({name: commands.time_questions(home) for name, home in homes.items()})
    if only != "commands":
        with chromium() as browser:
            print_table({name: visits.time_start(browser, home) for name, home in homes.items()})
            alone = {name: visits.time_pages(browser, home) for name, home in homes.items()}
            print_table({**alone, "Five browsers and a sweep": visits.time_pages(browser, homes["Small"], busy=True)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--only", choices=("commands", "pages"))
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        run(options.keep or Path(scratch), options.only)
