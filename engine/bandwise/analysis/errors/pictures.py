"""The layers and thumbnails of the Errors page."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageEnhance

from bandwise.analysis.errors import recurrence
from bandwise.analysis.errors.inspection import CHANGES, Inspected
from bandwise.experiments.predictions import ScoredGround
from bandwise.analysis.errors.worst import Place
from bandwise.analysis.views import View
from bandwise.core import colours
from bandwise.core.configuration import Configuration
from bandwise.core.windows import Window
from bandwise.data import render
from bandwise.data.render import Picture
from bandwise.store.run_files import RunFolder

THUMBNAIL_SIDE = 192
SMALLEST_CONTEXT, LARGEST_CONTEXT = 48, 1024


def errors(inspected: Inspected, view: View) -> Picture:
    return _errors(inspected.ground, inspected.folder, view.index, view.window)


def changes(inspected: Inspected, baseline: Inspected, view: View) -> Picture:
    now, before = (errors(each, view).values > 0 for each in (inspected, baseline))
    key = list(zip(CHANGES, (colours.SKY, colours.FALSE_POSITIVE, colours.WHITE), strict=True))
    return Picture(before + 2 * now.view(np.uint8), key, [colour for _, colour in key])


def persistence(inspected: Inspected, view: View) -> Picture:
    runs = inspected.sibling_folders
    times = recurrence.times_wrong(inspected.ground, runs, view.index, view.window)
    return render.ramp(times / len(runs), times > 0, lambda share: f"{max(share * len(runs), 1):.0f} of {len(runs)}")


def confusion_cell(inspected: Inspected, view: View, true_class: int, predicted_class: int) -> Picture:
    ground = ScoredGround(inspected.ground.dataset)
    truth, predicted = (
        ground.truth(view.index, view.window),
        ground.predicted(inspected.folder, view.index, view.window),
    )
    names = ground.dataset.legend.names
    key = [(f"{names[true_class]} mapped as {names[predicted_class]}", colours.YELLOW)]
    return Picture(((truth == true_class) & (predicted == predicted_class)).view(np.uint8), key, [colours.YELLOW])


def thumbnail(inspected: Inspected, place: Place) -> bytes:
    return _thumbnail(inspected.ground, inspected.folder, inspected.configuration, place)


def overlaid(imagery: Picture, layer: Picture) -> Image.Image:
    muted = ImageEnhance.Color(imagery.image()).enhance(0.4)
    return Image.blend(muted, Image.alpha_composite(muted, layer.image().convert("RGBA")), 0.8)


def _errors(ground: ScoredGround, run: RunFolder, scene: int, window: Window) -> Picture:
    return render.errors(ground.truth(scene, window), ground.predicted(run, scene, window), ground.is_binary)


@lru_cache(maxsize=128)
def _thumbnail(ground: ScoredGround, run: RunFolder, configuration: Configuration, place: Place) -> bytes:
    side = min(max(*(length * 5 // 4 for length in place.window.shape), SMALLEST_CONTEXT), LARGEST_CONTEXT)
    row, col = place.window.centre
    square = Window(row - side // 2, col - side // 2, side, side)
    window = ground.with_margin(place.scene, square, 0)
    imagery = View(ground.dataset, place.scene, window).imagery(configuration)
    canvas, buffer = Image.new("RGBA", (side, side)), io.BytesIO()
    canvas.paste(
        overlaid(imagery, _errors(ground, run, place.scene, window)), (window.col - square.col, window.row - square.row)
    )
    canvas.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.NEAREST).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
