"""The tray of jobs that every page shows."""

from bandwise import Workspace


def tray(workspace: Workspace) -> None:
    """Show what runs, what waits and what has ended."""
