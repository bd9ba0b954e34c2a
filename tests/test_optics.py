import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bandwise.core import degrade
from bandwise.core.degrade import CoarseGrid
from bandwise.core.optics import Optics, parse_degradation
from bandwise.data.reader import HeldWindow
from bandwise.errors import InputError
from tests.files import add_farm
from tests.test_degrade import levels, noise, shapes, windows
from tests.toys import ArraySource


def recorded(pixels, level, optics):
    source = ArraySource(pixels, np.zeros(pixels.shape[1:], int))
    return degrade.resample(source, level, CoarseGrid(source.shape, level).whole, optics).pixels


@pytest.mark.parametrize("factor", [1.2, 2**0.5, 2, 3.7, 8])
@pytest.mark.parametrize(("gain", "source_gain"), [(0.3, 1), (0.22, 0.3), (0.3, 0.3), (0.37, 0.3), (0.1, 1)])
def test_the_gain_at_nyquist_is_the_one_asked_for(factor, gain, source_gain):
    """A wave with a crest or a trough at every coarse centre, as the source's own optics would have recorded it."""
    wave = np.sin(np.pi * (np.arange(400) + 0.5) / factor) * source_gain ** (1 / factor**2)
    optics = Optics(gain=gain, source_gain=source_gain, snr=1e6)
    row = recorded(np.tile(1000 + 100 * wave, (1, 20, 1)), np.log2(factor), optics)[0, 1]
    np.testing.assert_allclose(np.abs(row[8:-8] - 1000) / 100, gain, atol=0.02)


def test_a_wide_blur_is_scipys_gaussian_of_the_stated_width():
    pixels = noise((90, 90)).pixels[:1]
    expected = ndimage.gaussian_filter(pixels[0], 0.494 * np.sqrt(5**2 - 1))[2::5, 2::5]
    np.testing.assert_allclose(
        recorded(pixels, np.log2(5), Optics(snr=1e6))[0, 3:-3, 3:-3], expected[3:-3, 3:-3], atol=0.05
    )


def test_noise_has_each_bands_ratio_and_is_independent():
    flat = recorded(np.full((2, 400, 400), 1000.0), 1, Optics(snr=100, band_snr=(("red", 25),))) - 1000
    assert flat.std((1, 2)) == pytest.approx([10, 40], rel=0.02)
    neighbours = [flat[0, :-1, :-1], flat[0, 1:, :-1], flat[0, :-1, 1:], flat[1, :-1, :-1]]
    np.testing.assert_allclose(np.corrcoef([each.ravel() for each in neighbours]), np.eye(4), atol=0.02)


def test_bit_depth_and_a_band_of_larger_pixels():
    pixels = noise((80, 80)).pixels
    assert set(np.unique(recorded(pixels, 0, Optics(bits=3).scaled_to({"green": 70}))[0])) == {90, 120, 150, 180, 210}
    quiet = Optics(snr=1e6)
    mixed = recorded(pixels, 1, Optics(snr=1e6, sizes=(("red", 2),)))
    np.testing.assert_array_equal(mixed[0], recorded(pixels, 1, quiet)[0])
    np.testing.assert_allclose(
        mixed[1], ndimage.zoom(recorded(pixels, 2, quiet)[1], 2, order=1, grid_mode=True, mode="nearest"), rtol=1e-5
    )


@given(
    shapes, levels, st.booleans(), st.sampled_from([None, Optics(), Optics(gain=0.1, sizes=(("red", 2.5),))]), st.data()
)
def test_a_window_equals_that_part_of_the_whole_and_reads_only_what_it_said(shape, level, holes, optics, data):
    source, whole = noise(shape, holes), CoarseGrid(shape, level).whole
    window = data.draw(windows(whole))
    needed = degrade.read_for(shape, level, window, optics)
    part = degrade.resample(HeldWindow(shape, needed, source.read(needed)), level, window, optics).pixels
    np.testing.assert_allclose(
        part,
        degrade.resample(source, level, whole, optics).pixels[:, *window.within(whole)],
        rtol=1e-4,
        equal_nan=False,
    )


def test_settings_read_back_in_one_spelling_and_bad_ones_are_named():
    assert str(parse_degradation("optics:size.nir=2.0:snr=150:gain=.25")) == "optics:gain=0.25:size.nir=2"
    for text, message in (
        ("blur", "no degradation"),
        ("optics:gain=0", "from 0.05 to 1"),
        ("optics:snr.swir=9", "no setting 'snr.swir'"),
    ):
        with pytest.raises(InputError, match=message):
            parse_degradation(text, ("red", "nir"))


def test_optics_is_a_sweep_of_its_own_which_explore_reproduces(workspace, farm):
    dataset = add_farm(workspace, farm)
    plain, noisy = (dataset.train(level=0.5, steps=25, degradation=each) for each in ("resample", "optics:snr=1"))
    assert noisy.scores.iou < plain.scores.iou - 5
    assert noisy.explore().scores().scores.iou == pytest.approx(noisy.scores.iou, abs=0.05)
