"""A probability sample of a crop map: drawing one to be labelled, and refusing points that plainly are none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import scipy  # Its subpackages load on first use, so reading stored results does not wait for them.

from bandwise.core.dataset import SampleReading
from bandwise.core.files import short_hash
from bandwise.core.legend import LabelReading, text_key
from bandwise.core.protocols import UNLABELLED
from bandwise.core.text import as_csv
from bandwise.core.windows import Window
from bandwise.data import geography, labels, sampling
from bandwise.data.places import Places
from bandwise.data.rasters import READ_SIDE
from bandwise.errors import InputError
from bandwise.metrics import design
from bandwise.store.previews import Map

NUMBER, LABEL, DRAWN_FOR = "point", "label", "drawn_for"
# Points are shared among the classes by area, and a rare class gets more than its share.
DRAWN_POINTS, LEAST_PER_CLASS = 1000, 100
LEAST_LABELLED = 0.9
SIMULATIONS, PROBES = 40, 1000
DRAW_ONE = "Get random points with `draw`, label them, and give them as `validation`."


@dataclass(frozen=True, eq=False)
class Strata:
    """A map's classes, as the strata of a sample."""

    map: Map

    @property
    def pixels(self) -> np.ndarray:
        """The number of pixels in each."""
        return np.array([area.pixels for area in self.map.areas])

    @property
    def mark(self) -> str:
        """What tells this map from others, in a file of points that were drawn for it."""
        return f"map {short_hash(self.map.grid.transform, self.pixels.tolist())}"

    def points_to_label(self) -> str:
        """Draw points at random within each class, as CSV.

        They are shuffled, so any number from the top are such a sample too. The mapped class is not written, so that it
        cannot sway the label.
        """
        random, pixels = np.random.default_rng(0), self.pixels
        counts = np.maximum(DRAWN_POINTS * pixels // pixels.sum(), LEAST_PER_CLASS).clip(max=pixels)
        ranks = [random.choice(size, count, replace=False) for size, count in zip(pixels, counts, strict=True)]
        rows, cols = random.permutation(np.concatenate(self._pixels_at(ranks))).T
        places = np.column_stack(geography.to_crs(self.map.grid, rows + 0.5, cols + 0.5, geography.DEGREES)).round(8)
        lines = ((number, *place, "", self.mark) for number, place in enumerate(places.tolist(), 1))
        return as_csv((NUMBER, "lon", "lat", LABEL, DRAWN_FOR), lines)

    def classes_at(self, places: Places) -> np.ndarray:
        """Read the map's class at each place, which is UNLABELLED where it has none."""
        rows, cols = (part.astype(int) for part in places.pixels(self.map.grid))
        found = np.full(len(places), UNLABELLED)
        for window in self.map.grid.whole.tiles(READ_SIDE):
            if (inside := window.holds(rows, cols)).any():
                found[inside] = self._read(window)[rows[inside] - window.row, cols[inside] - window.col]
        return found

    def simulate(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Draw pixels at random within these classes: (SIMULATIONS, samples, 2), and (PROBES, 2) in the same mix."""
        random = np.random.default_rng(0)
        wanted = np.concatenate([np.tile(classes, SIMULATIONS), random.choice(classes, PROBES)])
        ranks = [random.integers(max(size, 1), size=(wanted == each).sum()) for each, size in enumerate(self.pixels)]
        found = np.zeros((len(wanted), 2), int)
        for each, pixels in enumerate(self._pixels_at(ranks)):
            found[wanted == each] = pixels
        return found[:-PROBES].reshape(SIMULATIONS, -1, 2), found[-PROBES:]

    def _pixels_at(self, ranks: list[np.ndarray]) -> list[np.ndarray]:
        """Return, for each class, the (ranks, 2) rows and columns of the pixels that have these ranks in it."""
        found, passed = [np.zeros((len(each), 2), int) for each in ranks], np.zeros(len(ranks), int)
        for window in self.map.grid.whole.tiles(READ_SIDE):
            classes = self._read(window)
            for number, own in enumerate(ranks):
                pixels, place = np.flatnonzero(classes == number), own - passed[number]
                here = (place >= 0) & (place < len(pixels))
                found[number][here] = np.column_stack(np.divmod(pixels[place[here]], window.width)) + window[:2]
                passed[number] += len(pixels)
        return found

    def _read(self, window: Window) -> np.ndarray:
        values = labels.read_values(self.map.path, self.map.grid, window, LabelReading())
        return labels.to_classes(values, self.map.legend)


@dataclass(frozen=True, eq=False)
class Validation:
    """Labelled points, and the class that a map gives to each. `name` is their file's."""

    name: str
    places: Places
    mapped: np.ndarray
    was_drawn: bool

    @classmethod
    def read(cls, path: Path, strata: Strata, reading: SampleReading, dates: sampling.Dates) -> Self:
        """Read the points that lie on a map, as the study's samples are read unless `Strata` drew them."""
        grid, fields = strata.map.grid, set(map(text_key, sampling.label_fields(path, reading.encoding)))
        was_drawn = DRAWN_FOR in fields
        own: dict[str, object] = {"label_field": LABEL, "crs": None} if was_drawn else {}
        if LABEL in fields and text_key(reading.label_field or "") not in fields:
            own["label_field"] = LABEL
        if text_key(reading.group_field or "") not in fields:
            own["group_field"] = None
        reading = reading.model_copy(update=own)
        if was_drawn and not sampling.labels_in(path, reading):
            raise InputError(f"No point of {path} has a label. Fill in its column '{LABEL}', from the top down.")
        places = sampling.places_on(grid, path, reading, dates)
        if was_drawn:
            _check_as_drawn(path, strata, reading, places)
        mapped = strata.classes_at(places)
        unmapped = mapped == UNLABELLED
        return cls(path.name, places.without(unmapped, "where the map has no data"), mapped[~unmapped], was_drawn)

    def check(self, strata: Strata, truth: np.ndarray, trained: Places | None) -> None:
        """Refuse points that were plainly not drawn at random or on a grid.

        They may be stratified by the map's classes, unless they are the study's own, for which `trained` is None.
        """
        if self.was_drawn:
            return
        if not self.places.are_points:
            raise self._refusal("several share a field, as pixels of polygons or of a raster do")
        grid, (simulated, probes) = strata.map.grid, strata.simulate(self.mapped)
        points = np.column_stack(self.places.pixels(grid))
        if trained:
            known = np.column_stack(trained.pixels(grid)) @ [1, 1j]
            again, by_chance = np.isin(points @ [1, 1j], known), np.isin(simulated @ [1, 1j], known).mean(1)
            if design.exceeds(again.mean(), by_chance, least=0.05):
                raise self._refusal(f"{again.sum():,} of them were trained on")
        reach = [scipy.spatial.KDTree(each).query(probes)[0].mean() for each in (points, *simulated)]
        if design.exceeds(reach[0], np.array(reach[1:]), least=0.05 * np.mean(reach[1:])):
            raise self._refusal(
                f"they are clustered or leave parts of the map out, which lies {reach[0] / np.mean(reach[1:]):.1f} "
                "times as far from them as from random points"
            )
        counts = np.bincount(self.mapped, minlength=len(strata.pixels))
        if design.is_proportional(counts, strata.pixels):
            return
        if not trained:
            raise self._refusal("their classes are far from the map's shares, so some classes were sought out")
        if design.looks_planned(np.bincount(truth)) and not design.looks_planned(counts):
            raise self._refusal("there is a set number for each label, and not for each class of this map")

    def _refusal(self, why: str) -> InputError:
        return InputError(f"The samples of {self.name} are not a probability sample of this map: {why}. {DRAW_ONE}")


def was_drawn(path: Path, encoding: str | None) -> bool:
    """Tell whether a file holds points that `Strata` drew."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a table or points as `validation`.")
    return DRAWN_FOR in map(text_key, sampling.label_fields(path, encoding))


def _check_as_drawn(path: Path, strata: Strata, reading: SampleReading, labelled: Places) -> None:
    """Refuse points that were drawn for another map, or of which the easy ones were picked."""
    if sampling.labels_in(path, reading.model_copy(update={"label_field": DRAWN_FOR})) != [strata.mark]:
        raise InputError(
            f"Not all points of {path} were drawn within this map's classes, so their weights are unknown. Use the "
            "samples and settings of the map that they were drawn for, or write new ones with `draw`."
        )
    every = sampling.places_on(strata.map.grid, path, reading.model_copy(update={"label_field": NUMBER}), ())
    numbers = every.labels[np.isin(every.rows, labelled.rows)]
    last = max((int(number) for number in numbers.tolist() if number.isdecimal()), default=0)
    if len(labelled) < LEAST_LABELLED * last:
        raise InputError(
            f"Only {len(labelled):,} of the first {last:,} points of {path} have a label, and those that were skipped "
            "may be the hard ones. Label them from the top down, without gaps."
        )
