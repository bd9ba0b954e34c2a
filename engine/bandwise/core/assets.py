"""Where pixels come from: files, the bands in them, and the grids that they lie on."""

import datetime
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import SerializationInfo, SerializerFunctionWrapHandler, model_serializer

from bandwise.core import archives
from bandwise.core.companions import companions, content_hash, joint_hash, joint_status, latest_change
from bandwise.core.configuration import Bands
from bandwise.core.control import Control
from bandwise.core.files import is_own_input
from bandwise.core.record import Record
from bandwise.core.wavelengths import wavelength_of
from bandwise.core.windows import Shape, Window
from bandwise.errors import DamageError, InputError

# The serialisation context in which a file is its contents, wherever it lies.
CONTENT_ONLY = {"files": "content only"}
# Reflectance that is stored as whole numbers is usually multiplied by this.
PER_UNIT = 10_000
# Stands for the date of a single composite that has none.
UNDATED = datetime.date(2000, 7, 1)
SCL, QA60, CLOUD_PROBABILITY = "scl", "qa60", "cloud probability"
QA_PIXEL, FMASK, UDM2 = "qa_pixel", "fmask", "udm2"
MASKS = SCL, QA60, CLOUD_PROBABILITY, QA_PIXEL, FMASK, UDM2
# Files fill with the largest float, rounded in many ways. As a fill value, this stands for all that lie beyond it.
HUGE = 1e30


class FileStamp(Record):
    """A file that is used where it lies, with what is needed to notice that it has changed.

    `companions` hashes the other files that GDAL reads for it, such as a VRT's sources, and `companions_status` their
    sizes and times. Where it is None, they are not checked.
    """

    path: Path
    size: int
    modified_ns: int
    sha256: str
    companions: str | None = None
    companions_status: str = ""

    @classmethod
    def of(cls, path: Path) -> Self:
        """Stamp a file as it is now."""
        if not (status := archives.status(path)):
            raise InputError(f"{path} is not a file. Check the path.")
        others = companions(path)
        return cls(
            path=path,
            **status._asdict(),
            sha256=content_hash(path),
            companions=joint_hash(others),
            companions_status=joint_status(others),
        )

    @property
    def is_current(self) -> bool:
        """Whether it and its companions are there with the same contents. They are hashed only if they were touched."""
        return self._is_unchanged and self._has_same_companions

    def check(self) -> None:
        """Raise an InputError if the file, or one that is read with it, is gone or has changed."""
        if self.is_current:
            return
        if is_own_input(self.path):
            raise DamageError(f"{self.path} is damaged or gone.")
        if not archives.status(self.path):
            raise InputError(f"{self.path} is gone. Put it back, or correct its path in the dataset's file.")
        change = latest_change(self.path) if self._is_unchanged else f"{self.path} has changed"
        raise InputError(
            f"{change} since it was added, so its scores would not be comparable. "
            "Restore it, or add the dataset again with `replace=True`."
        )

    @property
    def _is_unchanged(self) -> bool:
        if not (status := archives.status(self.path)):
            return False
        if status == (self.size, self.modified_ns):
            return True
        # A GIS writes its statistics into a VRT.
        may_be_same = status.size == self.size or self.path.suffix.lower() == ".vrt"
        return may_be_same and self.sha256 in (content_hash(self.path), archives.sha256(self.path))

    @property
    def _has_same_companions(self) -> bool:
        if self.companions is None:
            return True
        others = companions(self.path)
        return joint_status(others) == self.companions_status or joint_hash(others) == self.companions

    @model_serializer(mode="wrap")
    def _serialise(self, in_full: SerializerFunctionWrapHandler, info: SerializationInfo) -> object:
        return self.sha256 + (self.companions or "") if info.context == CONTENT_ONLY else in_full(self)


class Grid(Record):
    """A raster's size and place. `transform` is the affine (a, b, c, d, e, f) from column and row to `crs`."""

    shape: Shape
    crs: str | None = None
    transform: tuple[float, float, float, float, float, float] = (1, 0, 0, 0, 1, 0)
    control: Control | None = None

    @property
    def whole(self) -> Window:
        """The window of all its pixels."""
        return Window.whole(self.shape)


class Asset(Record):
    """One band on one date: where it is, what it is, and how its numbers become physical values.

    It is band `index` of the file at `path`. A physical value is the stored one × `scale` + `offset`. Assets with the
    same `image` number were taken together. One that `is_mask` has a `band` among MASKS, and hides the others' clouds.

    Beside what the file declares, `fill` lists stored values that mean no data wherever they are. `collar` lists those
    that mean it only where every band holds them over a collar or a large gap. If it is None, a pixel of a single
    image that is 0 in every band is no data wherever it is.
    """

    path: Path
    band: str
    index: int = 1
    date: datetime.date | None = None
    image: int = 0
    scale: float = 1.0
    offset: float = 0.0
    fill: tuple[float, ...] = ()
    collar: tuple[float, ...] | None = None
    is_mask: bool = False

    @property
    def wavelength(self) -> float | None:
        """The usual centre of a band of this name, in nanometres."""
        return _centre(self.band)

    def times(self, factor: float) -> Self:
        """Return the same asset with its physical values multiplied by a factor."""
        return self.model_copy(update={"scale": self.scale * factor, "offset": self.offset * factor})

    @model_serializer(mode="wrap")
    def _serialise(self, in_full: SerializerFunctionWrapHandler, info: SerializationInfo) -> object:
        fields = in_full(self)
        if info.context == CONTENT_ONLY:
            del fields["path"]
        return fields


@lru_cache(maxsize=1024)
def _centre(band: str) -> float | None:
    return known.centre if (known := wavelength_of(band)) else None


def bands_of(assets: Iterable[Asset]) -> Bands:
    """Return the names of the assets' bands in the order in which they first come, without the masks."""
    return tuple(dict.fromkeys(asset.band for asset in assets if not asset.is_mask))


def dates_of(assets: Iterable[Asset]) -> tuple[datetime.date, ...]:
    """Return the date of each image among the assets. It is empty for imagery that has no dates."""
    by_image = {asset.image: asset.date for asset in assets if asset.date}
    return tuple(by_image[image] for image in sorted(by_image))


def declares_scale(assets: Iterable[Asset]) -> bool:
    """Whether the assets are scaled to physical values, and not merely read as the numbers that are stored."""
    return any(asset.scale != 1 for asset in assets if not asset.is_mask)
