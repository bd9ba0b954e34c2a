from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bandwise.core.protocols import Region
from bandwise.core.windows import Window
from bandwise.models import batches
from bandwise.models.degraded import Tiles
from bandwise.models.hardware import processor
from bandwise.models.inference import predict_window
from bandwise.models.network_model import NetworkModel
from bandwise.models.recipes import recipe_for
from bandwise.models.scaling import Scaling
from bandwise.models.stepper import Stepper, orthogonalise
from bandwise.models.trainer import train
from tests.test_degrade import windows
from tests.toys import BANDS, ArraySource, toy_scene, toy_tiles

EXACT = replace(processor(), bfloat16=False)
CPU = torch.device("cpu")


def model_for(name, **changes):
    recipe = replace(recipe_for(name, "default", 0, 30), **changes)
    return NetworkModel(name, Scaling.measure(toy_tiles(), "whiten"), 2, recipe, hardware=EXACT)


@pytest.fixture(scope="module")
def models():
    trained = {"lite": model_for("lite"), "bsinet-w0.125": model_for("bsinet-w0.125", crop=32, batch=4, rate=0.01)}
    for model in trained.values():
        model.fit(toy_tiles(), toy_tiles(seed=1), lambda share: None)
    return trained


@settings(max_examples=25)
@given(st.sampled_from(["lite", "bsinet-w0.125"]), st.sampled_from([0, 0.5, 1]), st.data())
def test_a_window_equals_that_part_of_a_whole_image_pass(models, name, level, data):
    source = ArraySource(*toy_scene((203, 171), seed=5, noise=300))
    whole = Window.whole(source.shape)
    window = data.draw(windows(whole))
    expected = predict_window(models[name], source, level, whole).native[:, *window.within(whole)]
    np.testing.assert_allclose(predict_window(models[name], source, level, window).native, expected, atol=1e-4)


def test_lite_in_pieces_equals_one_plain_pass(models, monkeypatch):
    model, patch = models["lite"], toy_tiles(seed=3, side=200)[0].patch
    pixels = torch.from_numpy(model.scaling.standardise(patch) @ model.scaling.mixing(BANDS)).permute(2, 0, 1)[None]
    monkeypatch.setattr(model, "batch_pixels", 70**2)
    np.testing.assert_allclose(model.predict(patch), model.network(pixels)[0].sigmoid().detach(), atol=1e-4)


def test_whitening_decorrelates_the_training_ground():
    tiles = toy_tiles()
    scaling = Scaling.measure(tiles, "whiten")
    white = scaling.standardise(tiles[0].patch).reshape(-1, 3) @ scaling.mixing(BANDS)
    np.testing.assert_allclose(np.cov(white.T), np.eye(3), atol=0.01)


def test_the_papers_scaling_divides_8_bit_values_by_255():
    pixels, labels = toy_scene((40, 40))
    source = ArraySource(pixels // 8, labels)
    tiles = Tiles([(Region(0, source, Window.whole(source.shape)), 0)], BANDS, 2)
    scaling = Scaling.measure(tiles, "unit")
    seen = scaling.standardise(tiles[0].patch) @ scaling.mixing(BANDS)
    np.testing.assert_allclose(seen.transpose(2, 0, 1), source.pixels / 255, rtol=1e-5)


def numbered_tiles(count, side):
    """Band 0 holds each pixel's own number, and the label is that number's parity."""
    numbers = 1 + np.arange(count * side * side).reshape(count, 1, side, side)
    regions = [Region(0, ArraySource(each, each[0] % 2), Window(0, 0, side, side)) for each in numbers]
    return Tiles([(region, 0) for region in regions], BANDS[:1], 2), Scaling(BANDS[:1], [0], [1], [[1]], [0], [1])


@pytest.mark.parametrize("augmentation", ["none", "dihedral", "rotation"])
def test_crops_keep_pixels_and_labels_together(augmentation):
    tiles, scaling = numbered_tiles(2, 41)
    recipe = replace(recipe_for("lite", "default", 0, 3), augmentation=augmentation)
    for pixels, cover in batches.cut_batches(tiles, scaling, 2, recipe, CPU):
        assert torch.equal(cover[:, 1], pixels[:, 0] % 2)
        assert torch.equal(cover.sum(1) == 1, pixels[:, 0] > 0)
        if augmentation != "rotation":
            assert all(crop.unique().numel() == 32**2 for crop in pixels)
            steps = {int(crop[0, 0, 1] - crop[0, 0, 0]) for crop in pixels}
            assert steps == ({1} if augmentation == "none" else {1, -1, 41, -41})


def test_ground_larger_than_the_pool_is_streamed_through_it(monkeypatch):
    tiles, scaling = numbered_tiles(6, 40)
    monkeypatch.setattr(batches, "POOL_BYTES", 2 * 40 * 40 * 8)
    recipe = replace(recipe_for("lite", "default", 0, 300), batch=8)
    drawn = [((pixels - 1) // 1600).unique() for pixels, _ in batches.cut_batches(tiles, scaling, 2, recipe, CPU)]
    assert len(drawn) == 300
    assert max(map(len, drawn)) == 2
    assert torch.cat(drawn).unique().tolist() == [0, 1, 2, 3, 4, 5]


def test_a_presets_patches_lie_on_its_grid_and_each_comes_once_an_epoch():
    tiles, scaling = numbered_tiles(1, 716)
    recipe = replace(recipe_for("bsinet", "cheng2026-bsinet", 716**2, steps=1), batch=9)
    ((pixels, _),) = batches.cut_batches(tiles, scaling, 2, recipe, CPU)
    corners = sorted(divmod(int(crop[0, 0, 0]) - 1, 716) for crop in pixels)
    assert corners == [(row, col) for row in (0, 230, 460) for col in (0, 230, 460)]


def test_a_presets_epochs_become_steps():
    recipe = recipe_for("reaunet", "cheng2026-reaunet", training_pixels=4214 * 230**2)
    assert (recipe.steps, recipe.checks, recipe.seed) == (703 * 200, 200, 42)


def test_training_stops_early_slows_on_a_plateau_and_keeps_its_best():
    model, rates, losses, weights = model_for("lite"), [], iter([5, 3, 4, 4, 4, 1]), []
    recipe = replace(
        model.recipe, steps=6, checks=6, schedule="constant", keep_by="loss", patience=3, plateau=2, batch=2
    )
    stepper = Stepper(model.network, recipe, EXACT)

    def check():
        rates.append(float(stepper.optimiser.rate))
        weights.append(model.network.head.weight.clone())
        return next(losses), 0

    curve, best_step = train(stepper, model.batches(toy_tiles(), [BANDS]), recipe, check, lambda share: None)
    assert (len(curve), best_step) == (5, 2)
    assert rates == pytest.approx([0.02] * 4 + [0.002])
    assert torch.equal(model.network.head.weight, weights[1])


def test_running_out_of_memory_halves_what_goes_through_at_once(monkeypatch):
    sizes, model = [], model_for("lite")
    loss = model.network.loss

    def cramped(pixels, cover):
        sizes.append(len(pixels))
        if len(pixels) > 8:
            raise torch.OutOfMemoryError
        return loss(pixels, cover)

    monkeypatch.setattr(model.network, "loss", cramped)
    assert model.fit(toy_tiles(), toy_tiles(seed=1), lambda share: None).curve[-1].validation_score > 90
    assert sizes == [32, 16] + [8] * 4 * 30


def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values():
    matrix = torch.randn(16, 60, generator=torch.Generator().manual_seed(0)) * torch.linspace(1, 20, 16)[:, None]
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(left.T @ orthogonalise(matrix) @ right.T, np.eye(16), atol=0.35)
