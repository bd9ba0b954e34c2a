import sys
from argparse import Namespace

from bandwise.cli.printing import print_table
from bandwise.store import exports
from bandwise.store.query import run_query
from bandwise.store.workspace import Workspace


def run(options: Namespace) -> None:
    answer = run_query(Workspace.current(), options.query)
    if options.csv:
        print(exports.as_csv(answer.table), end="")
    else:
        print_table(answer.table.column_names, exports.rows_of(answer.table), decimals=3)
    if answer.truncated:
        print(f"bandwise: the answer was cut at {answer.table.num_rows:,} rows. Page with OFFSET.", file=sys.stderr)
