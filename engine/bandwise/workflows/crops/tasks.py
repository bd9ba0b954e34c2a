"""Carry out a request, or find that it has been."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bandwise.core.files import check_outputs, staged, write_whole
from bandwise.core.progress import Meter, Report
from bandwise.crops.assessment import Judge
from bandwise.crops.model import CropModel
from bandwise.errors import InputError
from bandwise.store import crop_files
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import assess, kept, loading, mapping, products
from bandwise.workflows.crops.request import CropRequest

EXPERIMENTS: dict[str, Callable[[Judge, Meter], Row]] = {
    "assess": assess.assess,
    "methods": assess.methods,
    "tuning": assess.tuning,
    "dates": assess.dates,
}


def perform(workspace: Workspace, request: CropRequest, report: Report = lambda status: None) -> Row:
    path = kept.result_path(workspace, request)
    with workspace.lock(f"{path.parent.name}-{path.stem}"):
        if not (found := kept.result(workspace, request)):
            found = _work_out(workspace, request, Meter(report))
            write_whole(path, json.dumps(found))
    return found


def outputs_for(request: CropRequest, out: Path, overwrite: bool) -> dict[str, Path]:
    outputs = mapping.outputs_for(out, products.raster_names(request).values())
    others = [each.path for each in (request.reference, *request.products) if each]
    check_outputs(outputs.values(), [*kept.input_files(request.study.inputs), *others], overwrite)
    return outputs


def map_files(workspace: Workspace, request: CropRequest) -> dict[str, Path]:
    """Of a finished map, by the names that `outputs_for` uses."""
    own, compared = kept.map_folder(workspace, request.study), kept.result_path(workspace, request).with_suffix("")
    files = {name: own / name for name in (mapping.CROPS, mapping.CROPLAND, mapping.MODEL)}
    return files | {name: compared / name for name in products.raster_names(request).values()}


def _work_out(workspace: Workspace, request: CropRequest, meter: Meter) -> Row:
    study = request.study
    if request.task == "map" and not study.inputs.series:
        raise InputError("A map needs imagery. Give the series beside the samples.")
    judge = Judge(*loading.load(workspace, study, meter.share))
    if request.task == "map":
        return _map(workspace, request, judge, meter)
    run = partial(assess.drop, features=request.features) if request.task == "drop" else EXPERIMENTS[request.task]
    found = run(judge, meter)
    reports = {study.settings.method: found} if request.task == "assess" else found.pop("reports", {})
    for method, report in reports.items():
        assess.record(workspace, study, method, report, str(judge.folds))
    return {**found, "synthetic": study.inputs.synthetic}


def _map(workspace: Workspace, request: CropRequest, judge: Judge, meter: Meter) -> Row:
    study, folder = request.study, kept.map_folder(workspace, request.study)
    CropModel.require_other_ground(judge.samples)
    assessed = perform(workspace, CropRequest(task="assess", study=study), meter.report)
    with workspace.lock(f"{folder.parent.name}-map"):
        if not folder.exists():
            model = CropModel.train(judge.samples, judge.folds, study.inputs.synthetic)
            with staged(folder) as draft:
                areas = mapping.write_maps(model, loading.series_of(study.inputs), draft, meter)
                crop_files.write_model(draft / mapping.MODEL, model)
                (draft / "areas.json").write_text(json.dumps(areas), encoding="utf-8")
    found = {**assessed, **json.loads((folder / "areas.json").read_bytes())}
    if request.reference or request.products or request.reference_ha:
        rasters = kept.result_path(workspace, request).with_suffix("")
        found |= products.compare(request, judge, found, folder / mapping.CROPLAND, rasters, meter)
    return found
