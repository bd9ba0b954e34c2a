"""The papers' tables: loaded as printed into the schema `published`, and where they describe runs, as results."""

import tomllib
from pathlib import Path

from duckdb import DuckDBPyConnection

from bandwise.store.database import literal

FOLDER = Path(__file__).parent


def load_published(connection: DuckDBPyConnection) -> None:
    catalogue = tomllib.loads((FOLDER / "catalogue.toml").read_text(encoding="utf-8"))
    connection.execute("CREATE SCHEMA published")
    connection.execute("CREATE TABLE published.catalogue (name VARCHAR, holds VARCHAR, citation VARCHAR, note VARCHAR)")
    for name, entry in catalogue["tables"].items():
        source = f"read_csv({literal(FOLDER / f'{name}.csv')}, auto_type_candidates = ['BIGINT', 'DOUBLE'])"
        connection.execute(f"CREATE TABLE published.{name} AS FROM {source}")
        row = name, entry["holds"], catalogue["citations"][name.partition("_")[0]], entry.get("note")
        connection.execute("INSERT INTO published.catalogue VALUES (?, ?, ?, ?)", row)
    connection.execute("CREATE TEMP TABLE conventions (subject VARCHAR, convention VARCHAR)")
    connection.executemany("INSERT INTO conventions VALUES (?, ?)", list(catalogue["conventions"].items()))
    connection.execute((FOLDER / "as_results.sql").read_text(encoding="utf-8"))
