"""Render a landscape as seen from above: colour and texture, then trees, sunlight and the sensor."""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from bandwise.demo.landscape.canvas import OVERSAMPLING, Canvas, Patch
from bandwise.demo.landscape.surfaces import CROWN, Cover

TOWARDS_SUN = (1 + 1j) / 2**0.5
SHADOW_LOSS = (0.42, 0.52, 0.58, 0.66)  # skylight is blue, so shadows are too
TINT_SPREAD = (0.04, 0.015, 0.025, 0.07)
BLUR_PX = 0.5
NOISE_PERCENT = (0.22, 0.2, 0.22, 0.5)


def photograph(canvas: Canvas, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Render the pixels and labels of a laid-out landscape."""
    fine = np.asarray(canvas.image)
    samples = [
        fine[i::OVERSAMPLING, j::OVERSAMPLING].astype(np.intp) for i, j in np.ndindex(OVERSAMPLING, OVERSAMPLING)
    ]
    labels = np.array([patch.surface.cover for patch in canvas.patches], np.uint8)[samples[0]]
    height = _floats([patch.height for patch in canvas.patches])[samples[0]]
    reflectance = _surface_reflectance(rng, canvas, samples)
    _add_trees(rng, canvas, reflectance, labels, height)
    reflectance *= 1 - _floats(SHADOW_LOSS)[:, None, None] * _shadows(height)
    return _sense(rng, reflectance), labels


def _floats(values: object) -> np.ndarray:
    return np.asarray(values, np.float32)


def noise(rng: Generator, side: int, *scales: float) -> np.ndarray:
    """Return smooth noise of about unit deviation, with equal detail at each of `scales`, the coarsest first."""
    sizes = [int(side / scale) + 2 for scale in scales]
    total = np.zeros((2, 2), np.float32)
    for size in sizes:
        total = _enlarge(total, size) + rng.standard_normal((size, size), np.float32)
    return _enlarge(total, side) / len(scales) ** 0.5


def _enlarge(values: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((side, side), Image.Resampling.BICUBIC))


def _palette(rng: Generator, patches: list[Patch]) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's mean spectrum, and the change from its base to its top layer, both as (band, patch)."""
    count, kinds = len(patches), [patch.surface for patch in patches]
    owner = np.arange(count) - [patch.twin for patch in patches]
    base, top = _floats([kind.base for kind in kinds]).T, _floats([kind.top for kind in kinds]).T
    share = rng.uniform(*np.transpose([kind.share for kind in kinds]))[owner]
    brightness = rng.normal(0, [kind.spread for kind in kinds]).clip(-0.25, 0.25)
    gain = np.exp(brightness + rng.normal(0, TINT_SPREAD, (count, 4)).T)[:, owner]
    gain *= [1 + 0.3 * (patch.slope / TOWARDS_SUN).real for patch in patches]
    return _floats(gain * (base + share * (top - base))), _floats(gain * (top - base))


def _surface_reflectance(rng: Generator, canvas: Canvas, samples: list[np.ndarray]) -> np.ndarray:
    side, patch_map = canvas.side, samples[0]
    mean, contrast = _palette(rng, canvas.patches)
    mottle = _floats([patch.surface.mottle for patch in canvas.patches])[patch_map]
    vigour = noise(rng, side, 110, 45, 18) * _floats(rng.normal(0, 0.09, len(canvas.patches)))[patch_map]
    share = vigour + mottle * noise(rng, side, 16, 7, 3) + _tillage(rng, canvas, patch_map)
    moisture = 1 + 0.045 * noise(rng, side, 200, 70, 25, 8)
    bands = [
        sum(colour.take(sample) for sample in samples) / len(samples) + change.take(patch_map) * share.clip(-0.6, 0.35)
        for colour, change in zip(mean, contrast, strict=True)
    ]
    return np.stack(bands) * moisture


def _tillage(rng: Generator, canvas: Canvas, patch_map: np.ndarray) -> np.ndarray:
    """Return the texture of rows, paired tramlines and the streaks that each pass of a machine leaves."""
    patches, count = canvas.patches, len(canvas.patches)
    x, y = canvas.plan_coordinates()
    heading = np.array([patch.heading for patch in patches])
    across = y * _floats(heading.real)[patch_map] - x * _floats(heading.imag)[patch_map]
    across += _floats(rng.uniform(0, 1000, count))[patch_map]
    rows = np.sin(across * _floats(2 * np.pi / rng.uniform(3, 4.6, count))[patch_map])
    streaks = np.sin(across * 0.53 + 2 * np.sin(across * 0.19))
    spacing = _floats(rng.choice([19, 23, 30], count))[patch_map]
    from_wheel = abs(abs(across - spacing * np.rint(across / spacing)) - 1.3)
    # Some canopies have closed over their rows and some hay lies in swaths, so texture alone does not settle the class.
    openness = np.where(rng.random(count) < 0.2, 0.1, rng.uniform(0.8, 1.3, count))
    row_depth = _floats([patch.surface.rows for patch in patches] * openness)
    rut_depth = _floats([patch.surface.tramlines for patch in patches] * rng.uniform(0, 1.2, count))
    return row_depth[patch_map] * (rows + 0.15 * streaks) - rut_depth[patch_map] * (1 - from_wheel).clip(0)


def _crowns(canvas: Canvas) -> tuple[np.ndarray, np.ndarray]:
    """Return the canopy's height, and the number of the tree on top."""
    side = canvas.side
    canopy, owner = np.zeros((side, side), np.float32), np.zeros((side, side), np.intp)
    steps = np.arange(side, dtype=np.float32)
    for number, (centre, radius) in enumerate(canvas.trees):
        rows = slice(max(0, int(centre.imag - radius)), max(0, int(centre.imag + radius) + 2))
        columns = slice(max(0, int(centre.real - radius)), max(0, int(centre.real + radius) + 2))
        depth = radius**2 - (steps[rows, None] - centre.imag) ** 2 - (steps[columns] - centre.real) ** 2
        dome = np.sqrt(np.maximum(depth, 0)) + radius * (depth > 0)
        on_top = dome > canopy[rows, columns]
        canopy[rows, columns][on_top] = dome[on_top]
        owner[rows, columns][on_top] = number
    return canopy, owner


def _add_trees(rng: Generator, canvas: Canvas, reflectance: np.ndarray, labels: np.ndarray, height: np.ndarray) -> None:
    canopy, owner = _crowns(canvas)
    foliage = noise(rng, canvas.side, 2.2)
    leafy = (canopy > 0) & (labels != Cover.ROAD) & (labels != Cover.BUILT)
    rise_south, rise_east = np.gradient(canopy)
    facing_sun = -(rise_east[leafy] * TOWARDS_SUN.real + rise_south[leafy] * TOWARDS_SUN.imag)
    light = 1 + 0.3 * np.tanh(facing_sun) + 0.14 * foliage[leafy]
    mean, contrast = _palette(rng, [Patch(CROWN)] * len(canvas.trees))
    species = mean + contrast * rng.uniform(-0.3, 0.3, len(canvas.trees))
    reflectance[:, leafy] = species[:, owner[leafy]] * light
    labels[leafy] = Cover.WOODLAND
    height[leafy] = canopy[leafy] + 0.6 * foliage[leafy]


def _shadows(height: np.ndarray) -> np.ndarray:
    horizon = height.copy()
    for step in range(1, 8):
        shaded = horizon[:-step, :-step]
        np.maximum(shaded, height[step:, step:] - 2.0 * step, out=shaded)
    return ((horizon - height) / 1.5).clip(0, 1)


def _sense(rng: Generator, reflectance: np.ndarray) -> np.ndarray:
    percent = ndimage.gaussian_filter(reflectance, BLUR_PX, radius=1, axes=(1, 2))
    percent += _floats(NOISE_PERCENT)[:, None, None] * rng.standard_normal(percent.shape, np.float32)
    return (percent * 100).clip(1, 10_000).astype(np.uint16)
