"""Turn image and label files into a dataset."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandwise.core.dataset import Dataset, Split
from bandwise.core.protocols import UNLABELLED, Region
from bandwise.core.requests import AddRequest
from bandwise.data import legends, outside, splitting, vectors
from bandwise.data.inspection import inspect
from bandwise.data.rasters import READ_SIDE
from bandwise.data.sources import Regions
from bandwise.data.splitting import Block
from bandwise.errors import InputError


class LabelShare(NamedTuple):
    """A label value, its role in the dataset, and its share of the labelled pixels in percent."""

    value: str
    role: str
    share: float


@dataclass(frozen=True)
class Draft:
    """A dataset that is not saved yet, with the shares of its label values and what the user should know."""

    dataset: Dataset
    shares: list[LabelShare]
    notes: list[str]


def draft(request: AddRequest) -> Draft:
    """Read and split the files of a request."""
    found = inspect(request)
    values: Counter[int] = found.values
    legend = legends.legend_for(values, request.positive, request.ignore, found.reading, found.label_files[0])
    blocks = [
        Block(index, window, sum(pixels for value, pixels in counts.items() if value not in legend.ignore))
        for index, survey in enumerate(found.surveys)
        for window, counts in survey.values.items()
    ]
    split = Split(method=request.split, gap=splitting.gap_for(found.side), folds=request.folds)
    dataset = Dataset(
        name=request.name,
        key=request.name,
        synthetic=request.synthetic,
        pansharpened=request.pansharpened,
        split=split,
        legend=legend,
        scenes=splitting.split_scenes(found.scenes, blocks, found.side, split, found.tested),
    )
    for fold in range(split.folds):
        _check_split(dataset.fold(fold))
    shares = [
        LabelShare(legend.name(value), legend.role(value), 100 * pixels / values.total())
        for value, pixels in sorted(values.items())
    ]
    notes = [f"With two classes, scores are those of {legend.names[1]}."] if len(legend.classes) == 2 else []
    return Draft(dataset, shares, found.notes + notes + ([outside.STATEMENTS[request.outside or 'background']] if vectors.is_vector(found.label_files[0]) else []))


def _check_split(dataset: Dataset) -> None:
    regions = Regions(dataset)
    parts = {"training": regions.training(0), "validation": regions.validation(0), "test": regions.test()}
    for name, part in parts.items():
        if len(found := _up_to_two_classes(part)) < 2:
            held = f"only the class '{dataset.legend.names[found.pop()]}'" if found else "no labels"
            raise InputError(
                f"The {name} set would hold {held} once the other sets, and any scenes that overlap them, are left "
                "out. Label more, or choose the test scenes with `test`."
            )


def _up_to_two_classes(regions: list[Region]) -> set[int]:
    found: set[int] = set()
    for _, source, window in regions:
        for tile in window.tiles(READ_SIDE):
            found |= set(np.unique(source.read_labels(tile)).tolist()) - {UNLABELLED}
            if len(found) > 1:
                return found
    return found
