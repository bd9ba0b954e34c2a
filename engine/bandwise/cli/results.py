"""The commands that work on stored results: sql, prune and repair."""

import sys
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli.options import DatasetName, SweepId, SweepModel
from bandwise.cli.output import open_workspace, print_notes, print_table


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One query, as in 'SELECT * FROM results LIMIT 5'.")],
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Query the results."""
    answer = bandwise.Workspace().query(query)
    if csv:
        print(answer.to_csv(), end="")
    else:
        print_table(answer.table.column_names, answer.rows(), decimals=3)
    if answer.truncated:
        print(f"bandwise: the answer was cut at {answer.table.num_rows:,} rows. Page with OFFSET.", file=sys.stderr)


def prune(
    dataset: DatasetName,
    model: SweepModel = None,
    sweep: SweepId = None,
    keep_best: Annotated[int, Option(metavar="N", help="Spare the weights of the N best runs.")] = 1,
) -> None:
    """Delete a sweep's weights, and keep its scores."""
    chosen = bandwise.Workspace().sweep(dataset, model=model, sweep=sweep)
    print(f"Freed {bandwise.byte_size(chosen.prune(keep_best))} from {chosen}. Scores and predictions stay.")


def repair() -> None:
    """Check the workspace, and put right what is damaged."""
    with open_workspace() as workspace:
        repairs = workspace.repair()
    print_notes(repairs.summary)
    if repairs.left:
        raise bandwise.InputError("\n".join(repairs.left))
