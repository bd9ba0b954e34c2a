import json
from argparse import Namespace
from pathlib import Path

from bandwise.analysis.errors.export import export_all
from bandwise.analysis.errors.inspection import CHANGES, Inspected
from bandwise.analysis.errors.report import report
from bandwise.cli.printing import print_rows
from bandwise.store.workspace import Workspace


def run(options: Namespace) -> None:
    workspace = Workspace.current()
    inspected = Inspected.of(workspace, options.run_id, options.class_name)
    baseline = Inspected.of(workspace, options.baseline or inspected.usual_baseline["run_id"], options.class_name)
    found = report(inspected, baseline, options.buffer, options.all)
    if options.export:
        found["exported"] = [{"file": str(path)} for path in export_all(inspected, Path(options.export))]
    if options.json:
        print(json.dumps(found, indent=2))
        return
    low, high = found["difference_low"], found["difference_high"]
    spread = "too few blocks for an interval" if low is None else f"95 %: {low:+.2f} to {high:+.2f}"
    print(f"IoU differs from the baseline's by {found['difference']:+.2f} ({spread}).")
    print("Pixels: " + ", ".join(f"{found[change]:,} {change}" for change in CHANGES) + ".")
    for title, key in (
        ("The run and its baseline", "runs"),
        ("Share of the baseline's errors that recur, %", "overlap"),
        (f"Within {found['buffer']} of a true boundary", "zones"),
        ("By parcel size", "parcel_sizes"),
        ("With parcels matched by centroid, not by overlap", "by_centroid"),
        ("Largest patches", "worst_patches"),
        ("Best threshold on validation ground, with its test scores", "suggested_threshold"),
        ("The baseline's errors in the rest of its sweep, %", "sweep_overlap"),
        ("Test ground over that sweep's configurations", "persistence"),
        ("Exported", "exported"),
    ):
        print_rows(title, found.get(key))
