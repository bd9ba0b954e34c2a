"""The parameters that open a crop study, or one of its results, on the Crops page."""

from bandwise import CropRequest, Dataset
from pages.widgets import address, selection

CLOSED_FORM = address.without(("crop_new", "crop_job"))
TABS = {"assess": "Accuracy", "map": "Map"}


def of_result(request: CropRequest, dataset: Dataset) -> dict[str, address.Value]:
    """Return the parameters that select a request's dataset and run, and show what it has made."""
    from bandwise import CropStudy  # Here, since every page's tray imports this module.

    crops = CropStudy(dataset.workspace, request.study.model_copy(update={"dataset_key": dataset.key}))
    chosen = selection.of_dataset(dataset)
    if crops.is_done(CropRequest(task="assess", study=crops.study)):
        chosen = selection.of_run(crops.run)
    elif sweep := crops.sweep:
        chosen = selection.of_sweep(sweep)
    shown: dict[str, address.Value] = {"crop_tab": TABS.get(request.task, "Experiments")}
    if request.task not in TABS:
        shown |= {"crop_experiment": request.task, "crop_dropped": request.features or None}
    return {**chosen, **CLOSED_FORM, **shown}
