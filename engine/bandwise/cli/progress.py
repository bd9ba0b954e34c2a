"""A progress bar with the time left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from bandwise.core.progress import Report, Status


@contextmanager
def progress_bar() -> Iterator[Report]:
    """It appears with the first report, so that a refusal stands alone."""
    layout, interval = "{percentage:3.0f}%|{bar}| {elapsed} {desc}", 0.5 if sys.stderr.isatty() else 15
    with tqdm(total=1.0, bar_format=layout, miniters=0, mininterval=interval, delay=1e-3) as bar:

        def show(status: Status) -> None:
            bar.set_description_str(str(status), refresh=False)
            bar.update(status.share - bar.n)

        yield show
