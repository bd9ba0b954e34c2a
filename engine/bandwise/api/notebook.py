"""How results and progress show themselves in a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

from bandwise.core.progress import Report, Status, silent
from bandwise.core.text import as_html as as_html


@contextmanager
def progress_bar() -> Iterator[Report]:
    """Show progress as a bar in the running cell, which goes when the work ends. Outside a notebook, show nothing."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        yield silent
        return
    display, handle = sys.modules["IPython.display"], None

    def show(status: Status) -> None:
        nonlocal handle
        bar = display.HTML(f'<progress value="{status.share:.3f}"></progress> {escape(str(status))}')
        if handle is None:
            handle = display.display(bar, display_id=True)
        else:
            handle.update(bar)

    try:
        yield show
    finally:
        if handle is not None:
            handle.update(display.HTML(""))
