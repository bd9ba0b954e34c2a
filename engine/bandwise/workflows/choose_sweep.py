"""Pick the one sweep that a question is asked of. Sweeps are never pooled."""

from bandwise.errors import BandwiseError, InputError
from bandwise.models.recipes import budget_unit
from bandwise.store import datasets, results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace

SOURCES = ("local", "reference", "published")


def all_sweeps(workspace: Workspace) -> list[Row]:
    """In order of preference. `outdated` marks a local sweep of a dataset that has changed since."""
    current = {_fingerprint(workspace, name) for name in datasets.names(workspace)}
    sweeps = [
        {**sweep, "outdated": sweep["source"] == "local" and sweep["fingerprint"] not in current}
        for sweep in results.sweeps(workspace)
    ]
    return sorted(sweeps, key=lambda sweep: (SOURCES.index(sweep["source"]), sweep["outdated"], -sweep["runs"]))


def choose_sweep(workspace: Workspace, dataset: str, model: str | None = None, sweep_id: str | None = None) -> Row:
    """The matching local sweep with the most runs, else the shipped one."""
    sweeps = all_sweeps(workspace)
    for column, wanted in (("dataset", dataset), ("model", model), ("sweep_id", sweep_id)):
        if wanted is None:
            continue
        matching = [sweep for sweep in sweeps if sweep[column] == wanted]
        if not (matching := matching or [sweep for sweep in sweeps if sweep[column].lower() == wanted.lower()]):
            known = ", ".join(dict.fromkeys(sweep[column] for sweep in sweeps))
            raise InputError(
                f"There are no results for the {column.removesuffix('_id')} '{wanted}'. Choose from {known}, or run "
                "`bandwise sweep` first."
            )
        sweeps = matching
    return sweeps[0]


def shipped_first(sweeps: list[Row]) -> list[Row]:
    """The largest reference sweep, then the user's own real ones, then the rest."""
    opening = next((sweep for sweep in sweeps if sweep["source"] != "local"), None)
    return sorted(sweeps, key=lambda sweep: (sweep is not opening, sweep["synthetic"]))


def describe(sweep: Row) -> str:
    dataset = sweep["dataset"] + " (synthetic)" * sweep["synthetic"] + " (since changed)" * sweep.get("outdated", False)
    detail = sweep["sweep_id"] if sweep["source"] == "published" else settings_of(sweep)
    return " · ".join([dataset, sweep["model"], sweep["source"], detail])


def settings_of(sweep: Row) -> str:
    """Ends in the id, so that no two sweeps read alike."""
    unusual = [
        sweep[name] for name, usual in (("preset", "default"), ("degradation", "resample")) if sweep[name] != usual
    ]
    return " · ".join(
        [sweep["protocol"], *unusual, f"{int(sweep['steps'])} {budget_unit(sweep['model'])}", sweep["sweep_id"]]
    )


def _fingerprint(workspace: Workspace, name: str) -> str | None:
    try:
        return datasets.load(workspace, name).fingerprint
    except BandwiseError:
        return None
