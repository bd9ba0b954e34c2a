"""Where pixels come from: files, the bands in them, and the grids that they lie on."""

import datetime
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import SerializationInfo, SerializerFunctionWrapHandler, model_serializer

from bandwise.core.configuration import WAVELENGTHS, Bands
from bandwise.core.files import file_hash
from bandwise.core.record import Record
from bandwise.core.windows import Shape, Window
from bandwise.errors import InputError

# The serialisation context in which a file is its contents, wherever it lies.
CONTENT_ONLY = {"files": "content only"}
# Reflectance that is stored as whole numbers is usually multiplied by this.
PER_UNIT = 10_000
# Stands for the date of a single composite that has none.
UNDATED = datetime.date(2000, 7, 1)
SCL, QA60, CLOUD_PROBABILITY = "scl", "qa60", "cloud probability"
MASKS = SCL, QA60, CLOUD_PROBABILITY


class FileStamp(Record):
    """A file that is used where it lies, with what is needed to notice that it has changed."""

    path: Path
    size: int
    modified_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        """Stamp a file as it is now."""
        status = path.stat()
        return cls(path=path, size=status.st_size, modified_ns=status.st_mtime_ns, sha256=file_hash(path))

    @property
    def is_current(self) -> bool:
        """Whether the file is there with the same contents. It is hashed only if its time alone has changed."""
        if not self.path.is_file() or (status := self.path.stat()).st_size != self.size:
            return False
        return status.st_mtime_ns == self.modified_ns or file_hash(self.path) == self.sha256

    def check(self) -> None:
        """Raise an InputError if the file is gone or has changed."""
        if not self.path.is_file():
            raise InputError(f"{self.path} is gone. Put it back, or correct its path in the dataset's file.")
        if not self.is_current:
            raise InputError(
                f"{self.path} has changed since it was added, so its scores would not be comparable. "
                "Restore it, or add the dataset again with `replace=True`."
            )

    @model_serializer(mode="wrap")
    def _serialise(self, in_full: SerializerFunctionWrapHandler, info: SerializationInfo) -> object:
        return self.sha256 if info.context == CONTENT_ONLY else in_full(self)


class Grid(Record):
    """A raster's size and place. `transform` is the affine (a, b, c, d, e, f) from column and row to `crs`."""

    shape: Shape
    crs: str | None = None
    transform: tuple[float, float, float, float, float, float] = (1, 0, 0, 0, 1, 0)

    @property
    def whole(self) -> Window:
        """The window of all its pixels."""
        return Window.whole(self.shape)


class Asset(Record):
    """One band on one date: where it is, what it is, and how its numbers become physical values.

    It is band `index` of the file at `path`. A physical value is the stored one × `scale` + `offset`. `fill` lists
    stored values that mean no data, beside any that the file declares. Assets with the same `image` number were taken
    together, and one whose `band` is among MASKS hides the clouds in the others.
    """

    path: Path
    band: str
    index: int = 1
    date: datetime.date | None = None
    image: int = 0
    scale: float = 1.0
    offset: float = 0.0
    fill: tuple[float, ...] = ()

    @property
    def is_mask(self) -> bool:
        """Whether it marks clouds, and holds no imagery."""
        return self.band in MASKS

    @property
    def wavelength(self) -> float | None:
        """The usual centre of a band of this name, in nanometres."""
        return WAVELENGTHS[self.band].centre if self.band in WAVELENGTHS else None

    def times(self, factor: float) -> Self:
        """Return the same asset with its physical values multiplied by a factor."""
        return self.model_copy(update={"scale": self.scale * factor, "offset": self.offset * factor})

    @model_serializer(mode="wrap")
    def _serialise(self, in_full: SerializerFunctionWrapHandler, info: SerializationInfo) -> object:
        fields = in_full(self)
        if info.context == CONTENT_ONLY:
            del fields["path"]
        return fields


def bands_of(assets: Iterable[Asset]) -> Bands:
    """Return the names of the assets' bands in the order in which they first come, without the masks."""
    return tuple(dict.fromkeys(asset.band for asset in assets if not asset.is_mask))


def dates_of(assets: Iterable[Asset]) -> tuple[datetime.date, ...]:
    """Return the date of each image among the assets. It is empty for imagery that has no dates."""
    by_image = {asset.image: asset.date for asset in assets if asset.date}
    return tuple(by_image[image] for image in sorted(by_image))


def declares_scale(assets: Iterable[Asset]) -> bool:
    """Whether the assets are scaled to physical values, and not merely read as the numbers that are stored."""
    return any(asset.scale != 1 for asset in assets)
