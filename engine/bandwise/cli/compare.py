"""The command that says where a run is wrong: compare."""

from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli.options import Json, RunId
from bandwise.cli.output import print_json, print_notes, print_table

TITLES = {
    "runs": "The run and its baseline",
    "overlap": "Share of the baseline's errors that recur, %",
    "zones": "Within {buffer} of a true boundary",
    "parcel_sizes": "By parcel size",
    "by_centroid": "With parcels matched by centroid, not by overlap",
    "worst_patches": "Largest patches",
    "suggested_threshold": "Best threshold on the validation set, with its test scores",
    "sweep_overlap": "The baseline's errors in the rest of its sweep, %",
    "persistence": "The test set over that sweep's configurations",
    "exported": "Exported",
}


def compare(
    run_id: RunId,
    baseline: Annotated[
        str | None,
        Argument(
            metavar="[BASELINE_ID]",
            help="Default: its sweep's run with most bands at the finest level, else the best other.",
        ),
    ] = None,
    class_name: Annotated[
        str | None,
        Option("--class", "--class-name", metavar="NAME", help="False positives and negatives of this class."),
    ] = None,
    buffer: Annotated[
        float | None, Option(metavar="METRES", help="How far a boundary reaches. Default: two pixels.")
    ] = None,
    whole_sweep: Annotated[
        bool, Option("--all", help="Add overlap rates and persistence over the baseline's whole sweep.")
    ] = False,
    export: Annotated[
        str | None, Option(metavar="FOLDER", help="Write each test scene's errors as a COG and a GeoPackage.")
    ] = None,
    json: Json = False,
) -> None:
    """Say where a run is wrong, and what changed against another."""
    run = bandwise.Workspace().run(run_id)
    comparison = run.compare(baseline, class_name=class_name, buffer=buffer, all=whole_sweep)
    found = comparison.to_dict()
    if export:
        found["exported"] = [{"file": str(path)} for path in comparison.errors.export(export)]
    if json:
        print_json(found)
        return
    print(comparison)
    print_notes(run.sweep.misread_remark)
    for key, title in TITLES.items():
        if section := found.get(key):
            rows = section if isinstance(section, list) else [section]
            header = [name for name in rows[0] if any(row[name] is not None for row in rows)]
            print_table(header, ([row[name] for name in header] for row in rows), title.format(**found))
