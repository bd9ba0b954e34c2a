"""All that `bandwise compare` says of two runs."""

from bandwise.analysis.errors import recurrence, shapes, worst, zones
from bandwise.analysis.errors.inspection import Inspected, compare
from bandwise.metrics import shapes
from bandwise.store.database import Row

DESCRIBED = ("run_id", "dataset", "synthetic", "model", "bands", "level", "seed", "iou", *shapes.SCORES)
LISTED_PATCHES = 5


def report(inspected: Inspected, baseline: Inspected, buffer: float | None, whole_sweep: bool) -> Row:
    """Plain values, ready for JSON. All but the comparison is of the first run."""
    ground, folder = inspected.ground, inspected.folder
    buffer = zones.usual_buffer(ground) if buffer is None else buffer
    found = {
        "runs": [{key: each.run[key] for key in DESCRIBED} for each in (inspected, baseline)],
        **compare(inspected, baseline),
        "buffer": f"{buffer:g} {zones.buffer_unit(ground)}",
        "zones": zones.by_zone(ground, folder, buffer),
        "parcel_sizes": shapes.by_parcel_size(ground, folder) if ground.is_binary else [],
        "by_centroid": shapes.errors_by_centroid(ground, folder) if ground.is_binary else None,
        "worst_patches": [
            {
                "error": place.kind,
                ground.area_unit: place.area,
                "scene": ground.dataset.scenes[place.scene].name,
                **place.window._asdict(),
            }
            for place in worst.worst_patches(ground, folder)[:LISTED_PATCHES]
        ],
        "suggested_threshold": inspected.suggested_threshold(),
    }
    if whole_sweep:
        found["sweep_overlap"] = baseline.overlaps_with_siblings()
        found["persistence"] = recurrence.recurrence(ground, baseline.sibling_folders).persistence()
    return found
