"""Where a study's results are kept, so that nothing is worked out twice."""

import json
from pathlib import Path
from typing import Any

from bandwise.core.files import file_stamp, short_hash
from bandwise.data import vectors
from bandwise.data.series_finding import series_files
from bandwise.errors import InputError
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops.request import CropRequest, Inputs, Study

# Raise it when a change would give other results from the same files and settings.
METHOD_VERSION = 1


def input_files(inputs: Inputs) -> list[Path]:
    if not inputs.samples.is_file():
        raise InputError(
            f"There is no file {inputs.samples}. Give a table, points, polygons or a raster as the samples."
        )
    return [inputs.samples, *vectors.sidecars(inputs.samples), *imagery_files(inputs)]


def imagery_files(inputs: Inputs) -> list[Path]:
    return series_files(inputs.series, [inputs.samples]) if inputs.series else []


def samples_path(workspace: Workspace, inputs: Inputs) -> Path:
    return workspace.folder("crops") / f"{_id(inputs.model_dump(mode='json'), input_files(inputs))}.npz"


def study_id(study: Study) -> str:
    return _id(study.model_dump(mode="json"), input_files(study.inputs))


def study_folder(workspace: Workspace, study: Study) -> Path:
    return workspace.folder("crops") / study_id(study)


def map_folder(workspace: Workspace, study: Study) -> Path:
    return study_folder(workspace, study) / "map"


def result_path(workspace: Workspace, request: CropRequest) -> Path:
    """Rasters that belong to the result lie in a folder of the same name."""
    others = [each.path for each in (request.reference, *request.products) if each]
    options = _id(request.model_dump(mode="json", exclude={"study"}), others)
    return study_folder(workspace, request.study) / f"{request.task}-{options}.json"


def result(workspace: Workspace, request: CropRequest) -> dict[str, Any] | None:
    path = result_path(workspace, request)
    return json.loads(path.read_bytes()) if path.exists() else None


def _id(settings: object, files: list[Path]) -> str:
    return short_hash(METHOD_VERSION, settings, [(str(path), file_stamp(path)) for path in files])
