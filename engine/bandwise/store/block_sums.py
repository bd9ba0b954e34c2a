"""Runs' sums for each block of test ground. They are most of a database, and DuckDB has no index to find them by."""

from collections.abc import Sequence

import numpy as np

from bandwise.metrics import blocks, shape_sums
from bandwise.metrics.blocks import BlockTallies
from bandwise.store import database
from bandwise.store.database import Row
from bandwise.store.results import among, listed
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace


def block_tallies(workspace: Workspace, sweep: Row, run_ids: Sequence[str]) -> BlockTallies:
    """In the order of `run_ids`."""
    rows = _rows(workspace, sweep, "block_counts", blocks.COLUMNS, run_ids)
    return BlockTallies.from_counts(rows[:, 1:], sweep["classes"], sweep["block_px"], rows[:, 0])


def shape_tallies(workspace: Workspace, sweep: Row, run_ids: Sequence[str]) -> BlockTallies:
    rows = _rows(workspace, sweep, "block_shapes", (*shape_sums.PLACE, *shape_sums.COLUMNS), run_ids)
    return BlockTallies.from_sums(rows[:, 1:], sweep["block_px"] * shape_sums.BLOCK_FACTOR, rows[:, 0])


def confusion_matrix(workspace: Workspace, sweep: Row, run_id: str) -> np.ndarray:
    _, truth, predicted, pixels = _rows(workspace, sweep, "block_counts", blocks.COLUMNS[3:], [run_id]).T
    matrix = np.zeros((sweep["classes"],) * 2, np.int64)
    np.add.at(matrix, (truth, predicted), pixels)
    return matrix


def _rows(workspace: Workspace, sweep: Row, table: str, names: Sequence[str], run_ids: Sequence[str]) -> np.ndarray:
    """Each begins with its run's place. In a large database, the copies that lie elsewhere are quicker to reach."""
    is_large, folders = database.is_large(workspace), [RunFolder.of(workspace, run_id) for run_id in run_ids]
    if is_large and all(folder.record.exists() for folder in folders):
        stored = (folder.read_record().details[table] for folder in folders)
        return np.hstack(
            [[[place] * len(each[names[0]]), *map(each.__getitem__, names)] for place, each in enumerate(stored)]
        ).T
    query = (
        f"SELECT list_position({listed(run_ids)}, run_id) - 1, {', '.join(names)} FROM {table} WHERE {among(run_ids)}"
    )
    shipped = is_large and sweep["source"] == "reference"
    with database.open_checked(database.SHIPPED) if shipped else database.reading(workspace) as connection:
        return np.column_stack(list(connection.execute(query).fetchnumpy().values())).astype(np.int64)
