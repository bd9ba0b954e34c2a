"""A dataset: named scenes with labels, named bands and a split. This is what its TOML file holds."""

from itertools import combinations
from pathlib import Path
from statistics import median
from typing import Annotated, Self

from pydantic import (
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from bandwise.core.configuration import Bands, in_spectral_order
from bandwise.core.files import file_hash, short_hash
from bandwise.core.legend import Legend
from bandwise.core.record import Record
from bandwise.core.windows import Shape, Window
from bandwise.errors import InputError

CONTENT_ONLY = {"files": "content only"}

Metres = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class FileStamp(Record):
    """A file used where it lies, with what is needed to notice that it has changed."""

    path: Path
    size: int
    modified_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "FileStamp":
        status = path.stat()
        return cls(path=path, size=status.st_size, modified_ns=status.st_mtime_ns, sha256=file_hash(path))

    @model_serializer(mode="wrap")
    def _serialise(self, in_full: SerializerFunctionWrapHandler, info: SerializationInfo) -> object:
        return self.sha256 if info.context == CONTENT_ONLY else in_full(self)

    def check(self) -> None:
        if not self.path.is_file():
            raise InputError(f"{self.path} is gone. Put it back, or correct its path in the dataset's file.")
        status = self.path.stat()
        touched = (status.st_size, status.st_mtime_ns) != (self.size, self.modified_ns)
        if touched and file_hash(self.path) != self.sha256:
            raise InputError(
                f"{self.path} has changed since it was added, so its scores would not be comparable. "
                "Restore it, or add the dataset again with --replace."
            )


class Grid(Record):
    """`transform` is the affine (a, b, c, d, e, f) from column and row to `crs`."""

    shape: Shape
    crs: str | None = None
    transform: tuple[float, float, float, float, float, float] = (1, 0, 0, 0, 1, 0)

    @property
    def whole(self) -> Window:
        return Window.whole(self.shape)


class Scene(Record):
    """`bands` names the image's bands in file order; `more_bands` are further files of one band each.

    Ground in neither `test` nor `validation` trains.
    """

    name: str
    bands: Bands
    gsd_m: Metres | None = None
    test: tuple[Window, ...] = ()
    validation: tuple[Window, ...] = ()
    grid: Grid
    image: FileStamp
    more_bands: tuple[FileStamp, ...] = ()
    labels: FileStamp
    label_sidecars: tuple[FileStamp, ...] = ()

    @property
    def files(self) -> tuple[FileStamp, ...]:
        return self.image, *self.more_bands, self.labels, *self.label_sidecars

    @property
    def image_paths(self) -> tuple[Path, ...]:
        return self.image.path, *(stamp.path for stamp in self.more_bands)

    @model_validator(mode="after")
    def _held_out_ground_is_sound(self) -> Self:
        for window in (*self.test, *self.validation):
            if not window.area or window.intersect(self.grid.whole) != window:
                raise ValueError(f"{list(window)} (row, column, height, width) is not inside {self.name}")
        for first, second in (*combinations(self.test, 2), *combinations(self.validation, 2)):
            if first.intersect(second).area:
                raise ValueError(f"{list(first)} and {list(second)} overlap in {self.name}")
        return self


class Dataset(Record):
    """`name` is its file's, and may change; `key` stays, and tells apart datasets made from the same files."""

    name: str = Field(exclude=True)
    key: str
    synthetic: bool = False
    pansharpened: bool = False
    gap: int = Field(ge=0)
    legend: Legend
    scenes: tuple[Scene, ...] = Field(min_length=1)

    @property
    def bands(self) -> Bands:
        return in_spectral_order(self.scenes[0].bands)

    @property
    def gsd_m(self) -> float | None:
        known = [scene.gsd_m for scene in self.scenes if scene.gsd_m]
        return median(known) if known else None

    @property
    def fingerprint(self) -> str:
        """Covers all that can change a result, and not where the files lie.

        Defaults are left out, so that a field added in a later release does not orphan stored sweeps.
        """
        return short_hash(self.model_dump(mode="json", exclude_defaults=True, context=CONTENT_ONLY))

    @property
    def test_pixels(self) -> int:
        return sum(window.area for scene in self.scenes for window in scene.test)

    @property
    def validation_pixels(self) -> int:
        return sum(window.area for scene in self.scenes for window in scene.validation)

    @property
    def training_pixels(self) -> int:
        """Counting the gaps and any unlabelled ground."""
        return sum(scene.grid.whole.area for scene in self.scenes) - self.test_pixels - self.validation_pixels

    @property
    def summary(self) -> str:
        scenes = f"{len(self.scenes)} scene{'s' * (len(self.scenes) > 1)}" + (
            f" at {self.gsd_m:g} m" if self.gsd_m else ""
        )
        bands = f"{'pan-sharpened ' * self.pansharpened}bands {', '.join(self.bands)}"
        held_out = f"{self.validation_pixels:,} to validate and {self.test_pixels:,} to test"
        return f"{scenes}, {bands}; {self.training_pixels:,} pixels to train, {held_out}."

    def check_files(self) -> None:
        for stamp in {stamp for scene in self.scenes for stamp in scene.files}:
            stamp.check()

    @model_validator(mode="after")
    def _scenes_agree(self) -> Self:
        for scene in self.scenes:
            if sorted(scene.bands) != sorted(set(self.bands)):
                raise ValueError(f"{scene.name} has bands {', '.join(scene.bands)}, not {', '.join(self.bands)}")
        if len({scene.name for scene in self.scenes}) < len(self.scenes):
            raise ValueError("two scenes have the same name")
        for part in ("test", "validation"):
            if not any(getattr(scene, part) for scene in self.scenes):
                raise ValueError(f"no scene has {part} ground")
        return self
