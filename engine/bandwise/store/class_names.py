"""Keep the names of classes in the database, and in the runs' records, as their dataset has them."""

from bandwise.core.dataset import Dataset
from bandwise.metrics.scores import OF_CLASS
from bandwise.store import database, records
from bandwise.store.workspace import Store

# In these, $1 is the dataset's fingerprint and $2 lists its classes' names.
OUTDATED = """SELECT DISTINCT run_id FROM class_scores JOIN runs USING (run_id) JOIN sweeps USING (sweep_id)
    WHERE source = 'local' AND fingerprint = $1 AND class <> $2[number + 1]"""
RENAME_VALIDATION = f"""UPDATE validation_scores SET score = '{OF_CLASS}' || $2[number + 1] FROM class_scores
    WHERE validation_scores.run_id = class_scores.run_id AND score = '{OF_CLASS}' || class
        AND class_scores.run_id IN ({OUTDATED})"""
RENAME_TEST = f"UPDATE class_scores SET class = $2[number + 1] WHERE run_id IN ({OUTDATED})"


def follow(store: Store, dataset: Dataset) -> None:
    """Rename the classes of a dataset's runs, where they have other names. Those of samples are their labels."""
    if dataset.samples or not store.database.exists():
        return
    parameters = [dataset.fingerprint, list(dataset.legend.names)]
    with database.reading(store) as connection:
        if not connection.execute(OUTDATED, parameters).fetchall():
            return
    with database.writing(store) as connection:
        run_ids = connection.execute(OUTDATED, parameters).fetchall()
        connection.execute(RENAME_VALIDATION, parameters)
        connection.execute(RENAME_TEST, parameters)
        for (run_id,) in run_ids:
            records.export(connection, store, run_id)
