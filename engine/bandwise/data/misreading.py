"""Tell whether scenes that were added by an earlier release would be read otherwise if they were added today."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from bandwise.core.assets import Asset
from bandwise.core.calibration import Calibration
from bandwise.core.dataset import Scene
from bandwise.data import sentinel2
from bandwise.data.describing import Description
from bandwise.data.finding import FoundImage, with_companions
from bandwise.data.harmonising import harmonised
from bandwise.errors import InputError

OFFSET = "an offset was not taken off"
SCALE = "its scenes have different scales"
FILL = "fill was taken for land"
BLACK = "black pixels were taken for nodata"
CLOUD = "clouds were not masked"


class Misreading(NamedTuple):
    """How scenes were misread, as phrases, and whether their files declare a scale or an offset that was ignored."""

    causes: list[str]
    ignores_scale: bool


def misreading(scenes: Sequence[Scene]) -> Misreading:
    """Compare scenes' assets with what their files would be given today. It reads every pixel once."""
    found = with_companions(
        [_as_found(scene) for scene in scenes], [each.labels.path for each in scenes if each.labels]
    )
    today = [image.describe(scene.bands, wanted=scene.bands) for image, scene in zip(found, scenes, strict=True)]
    assets = [image.assets for image in today]
    ignores_scale = any(
        (asset.scale, asset.offset) != (1, 0) and not asset.is_mask and not sentinel2.product_of(asset.path)
        for own in assets
        for asset in own
    )
    # An offset that would be refused today was as well left alone.
    offsets_are_sound = False
    with suppress(InputError):
        assets, offsets_are_sound = harmonised(today, Calibration())[0], True
    pairs = [pair for scene, own in zip(scenes, assets, strict=True) for pair in zip(scene.assets, own, strict=False)]
    ratios = {(old.band, round(new.scale / old.scale, 9)) for old, new in pairs}
    causes = {
        OFFSET: offsets_are_sound and any(abs(_stored_offset(old) - _stored_offset(new)) > 1e-6 for old, new in pairs),
        SCALE: len(ratios) > len(dict(ratios)),
        FILL: any(_has_fill(image, scene) for image, scene in zip(today, scenes, strict=True)),
        BLACK: any(image.has_black_data for image in today),
        CLOUD: any(image.cloud != 0 and any(asset.is_mask for asset in image.assets) for image in today),
    }
    return Misreading([cause for cause, holds in causes.items() if holds], ignores_scale)


def _as_found(scene: Scene) -> FoundImage:
    paths = tuple(dict.fromkeys(asset.path for asset in scene.assets))
    return FoundImage(scene.name, paths, scene.grid, scene.bands if len(paths) > 1 else ())


def _stored_offset(asset: Asset) -> float:
    return asset.offset / asset.scale


def _has_fill(image: Description, scene: Scene) -> bool:
    """Tell whether an image has undeclared fill beside a collar of zeros, which has always been nodata."""
    return any(value and value not in scene.assets[0].fill for value in image.filled)
