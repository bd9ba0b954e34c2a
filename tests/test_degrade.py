import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bandwise.core import degrade
from bandwise.core.degrade import CoarseGrid
from bandwise.core.windows import Window
from tests.toys import ArraySource, toy_scene

levels = st.sampled_from([0, 0.5, 1, 1.5, 2, 2.3, 3])
shapes = st.tuples(st.integers(1, 60), st.integers(1, 60))


@st.composite
def windows(draw, whole):
    row, col = draw(st.integers(0, whole.height - 1)), draw(st.integers(0, whole.width - 1))
    return Window(row, col, draw(st.integers(1, whole.height - row)), draw(st.integers(1, whole.width - col)))


def noise(shape, holes=False):
    random = np.random.default_rng(0)
    valid = random.random(shape) > 0.05 if holes else None
    return ArraySource(random.uniform(100, 200, (2, *shape)), random.integers(0, 3, shape), valid)


@pytest.mark.parametrize("factor", [2, 4, 8, 1.5])
def test_resample_is_pillows_bicubic(factor):
    source = noise((48, 72))
    grid = CoarseGrid(source.shape, np.log2(factor))
    expected = Image.fromarray(source.pixels[0].astype(np.float32)).resize(grid.whole.shape[::-1], Image.BICUBIC)
    np.testing.assert_allclose(degrade.resample(source, grid.level, grid.whole).pixels[0], expected, atol=1e-3)


def test_enlarge_is_pillows_bilinear():
    coarse = np.random.default_rng(0).random((1, 9, 7), np.float32)
    expected = Image.fromarray(coarse[0]).resize((28, 36), Image.BILINEAR)
    np.testing.assert_allclose(
        degrade.enlarge(coarse, CoarseGrid((36, 28), 2), Window(0, 0, 36, 28))[0], expected, atol=1e-6
    )


@given(shapes, levels, st.booleans(), st.data())
def test_a_coarse_window_equals_that_part_of_the_whole(shape, level, holes, data):
    source, whole = noise(shape, holes), CoarseGrid(shape, level).whole
    window = data.draw(windows(whole))
    for read in (
        lambda part: degrade.resample(source, level, part).pixels,
        lambda part: degrade.cover_fractions(source, 3, level, part),
        lambda part: degrade.nearest_labels(source, level, part)[None],
    ):
        np.testing.assert_allclose(read(window), read(whole)[:, *window.within(whole)], rtol=1e-5, equal_nan=False)


@given(shapes, levels, st.data())
def test_an_enlarged_window_equals_that_part_of_the_whole(shape, level, data):
    grid, whole = CoarseGrid(shape, level), Window.whole(shape)
    coarse = np.random.default_rng(0).random((1, *grid.whole.shape), np.float32)
    window = data.draw(windows(whole))
    part = degrade.enlarge(coarse[:, *grid.around(window).within(grid.whole)], grid, window)
    np.testing.assert_allclose(part, degrade.enlarge(coarse, grid, whole)[:, *window.within(whole)], rtol=1e-5)


@given(shapes, levels)
def test_nodata_does_not_bleed(shape, level):
    source = noise(shape, holes=True)
    source.pixels[:] = 500
    patch = degrade.resample(source, level, CoarseGrid(shape, level).whole)
    np.testing.assert_allclose(patch.pixels[:, patch.valid], 500, rtol=1e-4)
    assert patch.valid[np.ix_(*CoarseGrid(shape, level).containing(Window.whole(shape)))][source.valid].all()


def test_cover_is_each_classs_share():
    source = ArraySource(*toy_scene((32, 40)))
    cover = degrade.cover_fractions(source, 2, 2, Window(0, 0, 8, 10))
    np.testing.assert_allclose(cover[1], source.labels.reshape(8, 4, 10, 4).mean((1, 3)))
    np.testing.assert_allclose(cover.sum(0), 1)


@given(shapes, st.integers(1, 70))
def test_tiles_and_splits_cover_each_pixel_once(shape, side):
    whole = Window(3, 5, *shape)
    for parts in (whole.tiles(side), whole.split(side)):
        assert whole.covered_by(parts).all()
        assert sum(part.area for part in parts) == whole.area
        assert max(max(part.shape) for part in parts) <= side
