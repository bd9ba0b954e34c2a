"""The maps that a dataset's runs have made, and which of them the address names."""

from collections.abc import Sequence
from typing import NamedTuple

from bandwise import Dataset, Job, Preview, Run
from pages.widgets import address

MAP, JOB, NEW = "predict_map", "predict_job", "new"
# The parameters that mean nothing once another map is shown.
OF_MAP = JOB, "predict_view", "predict_truth"


class Mapped(NamedTuple):
    """A map, drawn with its dataset's present classes, and the run that made it.

    `is_restyled` says that its files have other names or colours.
    """

    preview: Preview
    run: Run
    is_restyled: bool

    @property
    def name(self) -> str:
        """The name of its image."""
        return self.preview.map.image or self.preview.map.path.stem.removesuffix("_classes")

    @property
    def title(self) -> str:
        """What it is in plain words."""
        return f"{self.name}: {self.run.title}, {self.run.sweep.model}"


def maps_of(dataset: Dataset) -> list[Mapped]:
    """List the latest maps of a dataset's runs, the newest first."""
    previews = dataset.workspace.previews()
    runs = {run.id: run for sweep in dataset.sweeps() for run in sweep.runs} if previews else {}
    found = []
    for preview in previews:
        if run := runs.get(preview.map.run_id or ""):
            own = preview.map.legend
            now = dataset.legend if run.sweep.has_imagery else own
            found.append(Mapped(preview.with_legend(now), run, (own.names, own.colours) != (now.names, now.colours)))
    return found


def usual_map(maps: Sequence[Mapped]) -> str:
    """Return the id of the selected run's newest map; with no run selected, of the newest; or else NEW."""
    bands = set(address.get_all("bands") or ())
    for preview, run, _ in maps:
        own = {"sweep": run.sweep.id, "level": f"{run.level:g}", "seed": str(run.seed)}
        if not bands or (bands == set(run.bands) and all(address.get(key) in (None, own[key]) for key in own)):
            return preview.id
    return NEW


def follow_job(dataset: Dataset, maps: Sequence[Mapped]) -> Job | None:
    """Return the prediction that the address waits for. Once that is done, its map takes its place there."""
    if not (wanted := address.get(JOB)):
        return None
    own = [job for job in dataset.workspace.jobs() if job.prediction and job.dataset_key == dataset.key]
    if not (named := next((job for job in own if job.id == wanted), None)):
        address.drop_unknown(JOB, "Job")
        return None
    # It may have been carried on since, as another job.
    job = next(each for each in own if each.request == named.request)
    if job.state != "done" or not job.prediction:
        return job
    if made := [each for each in maps if each.preview.is_from(job.prediction)]:
        address.amend(**{**address.without(OF_MAP), MAP: made[-1].preview.id})
        return None
    return job
