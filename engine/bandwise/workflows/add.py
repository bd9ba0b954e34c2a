"""Turn image and label files into a dataset."""

from collections import Counter
from dataclasses import dataclass
from itertools import count

import numpy as np

from bandwise.core.dataset import Dataset, Scene
from bandwise.core.legend import Legend
from bandwise.core.protocols import UNLABELLED, Region
from bandwise.data import labels, splitting
from bandwise.data.rasters import READ_SIDE
from bandwise.data.sources import Split
from bandwise.data.splitting import Block
from bandwise.errors import InputError
from bandwise.store import datasets
from bandwise.store.workspace import Workspace
from bandwise.workflows.add_inspection import AddRequest, Inspection, inspect


@dataclass(frozen=True)
class Draft:
    """A dataset that is not saved yet, with the pixels of each label value and what the user should know."""

    dataset: Dataset
    values: Counter[int]
    notes: list[str]

    def named(self, name: str) -> "Draft":
        return Draft(self.dataset.model_copy(update={"name": name}), self.values, self.notes)

    @property
    def classes(self) -> list[tuple[str, str, float]]:
        """Each label value with its role and its share in percent."""
        legend, total = self.dataset.legend, self.values.total()
        return [
            (legend.name(value), legend.role(value), 100 * pixels / total)
            for value, pixels in sorted(self.values.items())
        ]


def add(workspace: Workspace, request: AddRequest, replace: bool = False) -> Draft:
    datasets.path_of(workspace, request.name)
    return save(workspace, draft(request), replace)


def save(workspace: Workspace, drafted: Draft, replace: bool = False) -> Draft:
    """Adding the same files in the same way again changes nothing."""
    name = drafted.dataset.name
    with workspace.lock("datasets"):
        datasets.require_own_format(workspace, name)
        others = {other: datasets.key_of(workspace, other) for other in datasets.names(workspace)}
        free_keys = (key for number in count() if (key := f"{name}{'+' * number}") not in others.values())
        dataset = drafted.dataset.model_copy(update={"key": others.get(name) or next(free_keys)})
        if name in others and not replace and datasets.load(workspace, name).fingerprint != dataset.fingerprint:
            raise InputError(f"A different dataset is already named '{name}'. Choose another name, or pass --replace.")
        datasets.save(workspace, dataset)
    return Draft(dataset, drafted.values, drafted.notes)


def draft(request: AddRequest) -> Draft:
    found = inspect(request)
    legend = labels.legend_for(
        found.values, request.positive, request.ignore, found.reading, found.scenes[0].labels.path
    )
    dataset = Dataset(
        name=request.name,
        key=request.name,
        synthetic=request.synthetic,
        pansharpened=request.pansharpened,
        gap=splitting.gap_for(found.side),
        legend=legend,
        scenes=_split(found, legend, request.split),
    )
    _check_split(dataset)
    notes = [f"With two classes, scores are those of {legend.names[1]}."] * (len(legend.classes) == 2)
    return Draft(dataset, found.values, found.notes + notes)


def _split(found: Inspection, legend: Legend, method: str) -> tuple[Scene, ...]:
    blocks = [
        Block(index, window, sum(pixels for value, pixels in values.items() if value not in legend.ignore))
        for index, each in enumerate(found.surveys)
        for window, values in each.values.items()
    ]
    wholes = [scene.grid.whole for scene in found.scenes]
    test = [Block(index, wholes[index], 0) for index, scene in enumerate(found.scenes) if scene.name in found.tested]
    test = test or splitting.test_ground(method, wholes, blocks, found.side)
    if not test or not (validation := splitting.validation_ground(blocks, test, found.side)):
        raise InputError("There is too little labelled ground to split into training, validation and test. Add more.")
    parts = {"test": test, "validation": validation}
    return tuple(
        scene.model_copy(update={part: tuple(b.window for b in parts[part] if b.scene == index) for part in parts})
        for index, scene in enumerate(found.scenes)
    )


def _check_split(dataset: Dataset) -> None:
    split = Split(dataset)
    for part, regions in (("training", split.training(0)), ("validation", split.validation(0)), ("test", split.test())):
        if len(found := _some_classes(regions)) < 2:
            held = f"only the class '{dataset.legend.names[found.pop()]}'" if found else "no labels"
            raise InputError(
                f"The {part} ground would hold {held} once the other parts, and any scenes that overlap them, are "
                "kept out. Label more ground, or choose the test scenes with --test."
            )


def _some_classes(regions: list[Region]) -> set[int]:
    """Stops at two."""
    found: set[int] = set()
    for _, source, window in regions:
        for tile in window.tiles(READ_SIDE):
            found |= set(np.unique(source.read_labels(tile)).tolist()) - {UNLABELLED}
            if len(found) > 1:
                return found
    return found
