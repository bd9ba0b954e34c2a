"""Read shapes that were drawn on an image, in its pixels: LabelMe's file for one image, and COCO's for many.

Both put (0, 0) at the first pixel's top-left corner.
"""

import base64
import io
import json
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError
from rasterio.features import shapes as trace

from bandwise.core.files import file_stamp
from bandwise.core.windows import Shape
from bandwise.errors import InputError

FIELDS = ("label", "category")
HEAD_BYTES = 1 << 14
FIRST_KEY = re.compile(rb'"(?:(shapes|imagePath|imageData|images|annotations|categories)|features|geometry|arcs)"\s*:')
# LabelMe's own names for land that is not labelled, and for land of no class.
IGNORED, BACKGROUND = "__ignore__", "_background_"
# A line outlines an area if it ends within this share of its length from where it began.
WIDEST_GAP = 0.2

Identifier = Annotated[str, Field(coerce_numbers_to_str=True)]


class _Entry(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Shape(_Entry):
    """A shape of LabelMe's. A `mask` is a PNG picture, which lies at the first of its `points`."""

    label: Identifier | None
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None
    mask: str | None = None

    def geometry(self) -> shapely.Geometry | None:
        kind, points = (self.shape_type or "polygon").strip().lower(), self.points
        if kind == "linestrip" and _is_closed(points):
            return _polygon(np.array(points))
        if kind in ("line", "linestrip") or not points:
            return None
        if kind in ("point", "points"):
            return shapely.multipoints(points)
        if kind == "rectangle":
            return shapely.envelope(shapely.multipoints(points))
        if kind == "circle" and len(points) == 2:
            centre, rim = shapely.points(points)
            return centre.buffer(centre.distance(rim), quad_segs=64)
        if kind == "mask" and self.mask:
            from PIL import Image

            mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(self.mask))).convert("L")) > 0
            return shapely.transform(_outline(mask), lambda corners: corners + np.floor(points[0]))
        if kind not in ("polygon", "rotation", "oriented_rectangle"):
            raise ValueError(f"a shape of the type '{kind}' with {len(points)} points is not understood")
        return _polygon(np.array(points))


class _LabelMe(_Entry):
    shapes: list[_Shape]
    image: str | None = Field(default=None, alias="imagePath")
    height: int | None = Field(default=None, alias="imageHeight")
    width: int | None = Field(default=None, alias="imageWidth")


class _Runs(_Entry):
    """A mask as the lengths of runs of 0 and 1, down each column in turn."""

    counts: list[int] | str
    size: tuple[int, int]

    def mask(self) -> np.ndarray:
        runs = _unpack(self.counts) if isinstance(self.counts, str) else self.counts
        if sum(runs) != self.size[0] * self.size[1]:
            raise ValueError(f"a mask's runs do not add up to its size of {self.size[1]} × {self.size[0]} px")
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(self.size, order="F")


class _Annotation(_Entry):
    image_id: Identifier
    category_id: Identifier
    segmentation: list[list[FiniteFloat]] | list[FiniteFloat] | _Runs
    bbox: list[FiniteFloat] | None = None

    def geometry(self) -> shapely.Geometry | None:
        if isinstance(self.segmentation, _Runs):
            return _outline(self.segmentation.mask())
        if not self.segmentation:
            left, top, width, height = self.bbox or (0, 0, 0, 0)
            return shapely.box(left, top, left + width, top + height)
        rings = self.segmentation if isinstance(self.segmentation[0], list) else [self.segmentation]
        return shapely.multipolygons([_polygon(np.reshape(ring, (-1, 2))) for ring in rings])


class _Image(_Entry):
    id: Identifier
    file_name: str
    height: int | None = None
    width: int | None = None


class _Category(_Entry):
    id: Identifier
    name: Identifier


class _Coco(_Entry):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


@dataclass(frozen=True)
class Drawing:
    """What was drawn on one image: its shapes, and the label of each. `image` and `size` are as the file gives them."""

    path: Path
    image: str
    size: Shape | None
    shapes: list[_Shape | _Annotation] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)

    def geometries(self) -> np.ndarray:
        """Return each shape's geometry, or None for a line."""
        try:
            return np.array([shape.geometry() for shape in self.shapes], object)
        except (ValueError, OSError) as error:
            raise InputError(f"{self.path} holds a faulty shape for {self.image}: {error}. Correct it.") from error


def is_drawn(path: Path) -> bool:
    """Tell a file of LabelMe's or COCO's from GeoJSON and the like, by the first key that belongs to only one."""
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        key = FIRST_KEY.search(file.read(HEAD_BYTES))
    return bool(key and key[1])


def drawings(path: Path) -> dict[str, Drawing]:
    """Read a file's drawings: COCO's under their images' names, and LabelMe's one under an empty name."""
    return _drawings(path, file_stamp(path))


@lru_cache(maxsize=16)
def _drawings(path: Path, stamp: object) -> dict[str, Drawing]:
    try:
        content = json.loads(path.read_bytes())
        if not any(key in content for key in ("shapes", "imagePath")):
            return _of_coco(path, _Coco.model_validate(content))
        found = _LabelMe.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"] if "[" not in str(part))
        raise InputError(
            f"{path} is not as LabelMe or COCO write their polygons ({place}{first['msg']}). Correct it there."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid UTF-8 JSON ({error}). Replace it or leave it out.") from error
    labels = [None if shape.label == IGNORED else shape.label for shape in found.shapes]
    return {"": Drawing(path, found.image or path.name, _size(found), list(found.shapes), labels)}


def _of_coco(path: Path, coco: _Coco) -> dict[str, Drawing]:
    for kind, keys in (
        ("image id", [image.id for image in coco.images]),
        ("file_name", [image.file_name for image in coco.images]),
        ("category id", [category.id for category in coco.categories]),
    ):
        if repeated := [key for key, uses in Counter(keys).items() if uses > 1]:
            raise InputError(f"{path} gives the {kind} {repeated[0]} twice. Make each unique.")
    by_id = {image.id: Drawing(path, image.file_name, _size(image)) for image in coco.images}
    names = {category.id: category.name for category in coco.categories}
    for each in coco.annotations:
        if each.image_id not in by_id or each.category_id not in names:
            missing = f"category {each.category_id}" if each.image_id in by_id else f"image {each.image_id}"
            raise InputError(f"{path} has an annotation of {missing}, which it does not list. Add it there.")
        by_id[each.image_id].shapes.append(each)
        # A box alone does not say which of its pixels are the object's.
        by_id[each.image_id].labels.append(names[each.category_id] if each.segmentation else None)
    return {drawing.image: drawing for drawing in by_id.values()}


def _size(image: _LabelMe | _Image) -> Shape | None:
    return (image.height, image.width) if image.height and image.width else None


def _is_closed(points: list[tuple[float, float]]) -> bool:
    return len(points) > 3 and math.dist(points[0], points[-1]) <= WIDEST_GAP * shapely.linestrings(points).length


def _polygon(corners: np.ndarray) -> shapely.Geometry:
    return shapely.polygons(corners) if len(corners) > 2 else shapely.Polygon()


def _outline(mask: np.ndarray) -> shapely.Geometry:
    pixels = np.ascontiguousarray(mask, np.uint8)
    return shapely.MultiPolygon([shapely.geometry.shape(part) for part, _ in trace(pixels, pixels > 0)])


def _unpack(text: str) -> list[int]:
    """Decode COCO's compressed runs: five bits to a character, and from the fourth on, less the last run but one."""
    runs: list[int] = []
    number = shift = 0
    for character in text:
        bits = ord(character) - 48
        number, shift = number | (bits & 31) << shift, shift + 5
        if not bits & 32:
            number -= (bits & 16) << (shift - 4)
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    return runs
