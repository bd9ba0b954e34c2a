import json
from argparse import Namespace

from bandwise.cli.printing import print_rows
from bandwise.cli.progress import progress_bar
from bandwise.core.progress import Meter, Report
from bandwise.core.readings import SampleReading, SeriesReading
from bandwise.core.record import checked
from bandwise.crops import profiles
from bandwise.crops.settings import CropSettings
from bandwise.errors import InputError
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import areas, loading, mapping, tasks, wording
from bandwise.workflows.crops.request import CropRequest, Inputs, Product, Study, usual_cloud_limit


def run(options: Namespace) -> None:
    with progress_bar() as show:
        found = _perform(Workspace.current(), options, show)
    if options.json:
        print(json.dumps({key: value for key, value in found.items() if key != "held_out"}, indent=2))
        return
    for title, rows in wording.tables(found).items():
        print_rows(title, rows)
    print("", *wording.remarks(found), *(f"Wrote {path}" for path in found.get("files", ())), sep="\n")


def _perform(workspace: Workspace, options: Namespace, show: Report) -> Row:
    if options.task == "apply":
        return mapping.apply(
            options.model, options.series, _series_reading(options), options.out, options.overwrite, Meter(show)
        )
    study = _study(options)
    if options.task == "profiles":
        samples, folds = loading.load(workspace, study)
        if options.between:
            return {"rows": profiles.differences(samples, folds, *options.between)}
        return {"rows": profiles.profiles(samples, options.feature)}
    if options.task == "map":
        return _map(workspace, study, options, show)
    return tasks.perform(
        workspace, CropRequest(task=options.task, study=study, features=getattr(options, "features", ())), show
    )


def _map(workspace: Workspace, study: Study, options: Namespace, show: Report) -> Row:
    if options.validation and not options.probability_sample:
        raise InputError(f"--validation needs --probability-sample, by which you declare this: {areas.DECLARATION}")
    request = CropRequest(
        task="map",
        study=study,
        reference=options.reference and Product.parse(options.reference, needs_values=False),
        products=tuple(map(Product.parse, options.product)),
        reference_ha=options.reference_ha,
    )
    outputs = tasks.outputs_for(request, options.out, options.overwrite)
    found = tasks.perform(workspace, request, show)
    if options.probability_sample:
        found |= areas.adjusted_areas(workspace, study, found, options.validation)
    mapping.export({path: outputs[name] for name, path in tasks.map_files(workspace, request).items()})
    return {**found, "files": list(map(str, outputs.values()))}


def _study(options: Namespace) -> Study:
    given = {name: value for name, value in vars(options).items() if value is not None}
    reading, settings = (
        {name: given[name] for name in kind.model_fields if name in given} for kind in (SampleReading, CropSettings)
    )
    inputs = Inputs(
        samples=options.samples.expanduser().absolute(),
        series=options.series,
        sample_reading=SampleReading(**reading, outside_is_other=options.outside == "background"),
        series_reading=_series_reading(options),
    )
    return Study(inputs=inputs, settings=checked(CropSettings, settings, "The options"))


def _series_reading(options: Namespace) -> SeriesReading:
    limit = usual_cloud_limit(vars(options).get("preset", "")) if options.cloud_limit is None else options.cloud_limit
    given = {"bands": options.bands, "dates": options.dates, "offset": options.offset, "cloud_limit": limit}
    return checked(SeriesReading, given, "The options")
