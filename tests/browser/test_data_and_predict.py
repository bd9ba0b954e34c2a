import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests import parcels
from tests.browser.driving import any_map_frame, map_frame, select, settle
from tests.files import add_farm, read_band, write_farm, write_raster


def fill(page, label, text):
    page.get_by_role("textbox", name=label, exact=True).fill(str(text))
    page.keyboard.press("Enter")
    settle(page)


def test_a_real_scene_and_an_uploaded_shapefile_become_a_dataset_that_is_renamed_and_deleted(
    app, home, page, real_data
):
    page.goto(f"{app}/data")
    fill(page, "Images", real_data / "denmark/RGB_small.tif")
    page.locator("input[type=file]").nth(1).set_input_files(sorted(real_data.glob("denmark/marker*")))
    expect(page.get_by_text("their order is never assumed")).to_be_visible()
    fill(page, "Bands", "red,green,blue")
    map_frame(page, "labels")
    expect(page.get_by_text("1 scene at 10 m, bands blue, green, red")).to_be_visible()
    select(page, "Label field", "Afgroede")
    select(page, "Positive labels", "Vinterhvede")
    page.keyboard.press("Escape")
    expect(page.locator(".map-legend")).to_contain_text("positive")
    fill(page, "Dataset name", "<i>jylland</i>")
    page.get_by_role("button", name="Save dataset").click()
    expect(page.get_by_text("Saved <i>jylland</i>.")).to_be_visible()
    legend = home.dataset("<i>jylland</i>").legend
    assert list(map(legend.name, legend.positive)) == ["Vinterhvede"]

    page.get_by_role("tab", name="Your datasets").click()
    select(page, "Dataset", "<i>jylland</i>")
    page.get_by_role("button", name="Rename").click()
    fill(page, "New name", "zealand")
    page.get_by_role("button", name="Rename it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_role("combobox", name="Dataset")).to_have_value("zealand")
    page.get_by_role("button", name="Delete").click()
    assert "zealand" in home.dataset_names()
    page.get_by_role("button", name="Delete it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not {"zealand", "<i>jylland</i>"} & set(home.dataset_names())


def test_a_few_surveyed_fields_are_refused_until_their_classes_are_named(app, page, tmp_path):
    image = write_raster(tmp_path / "scene.tif", parcels.imagery())
    for number in range(2):
        parcels.saved(tmp_path / f"survey/{number}.gpkg", parcels.PARCELS[number::6])
    page.goto(f"{app}/data?{urlencode({'images': image, 'labels': tmp_path / 'survey', 'names': parcels.BANDS})}")
    expect(page.get_by_role("alert").filter(has_text="“Outside the polygons” set to background")).to_be_visible()
    select(page, "Label field", "crop")
    expect(page.get_by_text(re.compile(r"labelled pixels \(\d+ fields\) to train"))).to_be_visible()
    expect(page.get_by_text("Land outside the polygons is unlabelled")).to_be_visible()
    map_frame(page, "labels")


def test_a_dataset_is_replaced_by_a_cross_validated_one_only_when_asked(app, home, page, tmp_path):
    folder = write_farm(tmp_path / "meadow")
    add_farm(home, folder, "meadow")
    query = {"images": folder / "images", "labels": folder / "labels", "names": "green,red,nir", "new_name": "meadow"}
    page.goto(f"{app}/data?{urlencode(query)}")
    page.get_by_role("spinbutton", name="Folds").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_text("in 3 folds, each tested in turn")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Save dataset").click()
    expect(page.get_by_role("alert").filter(has_text="“Replace a dataset of this name”")).to_be_visible()
    assert home.dataset("meadow").split.folds == 1
    page.get_by_text("Replace a dataset of this name", exact=True).click()
    settle(page)
    page.get_by_role("button", name="Save dataset").click()
    expect(page.get_by_text("Saved meadow.")).to_be_visible()
    assert home.dataset("meadow").split.folds == 3
    home.delete("meadow")


def test_a_dataset_of_samples_is_listed_and_deleted(app, home, page, real_data):
    name = home.crops(real_data / "points/chile.csv.gz", label_field="label", crops="Winter_crops").dataset.name
    page.goto(f"{app}/data?{urlencode({'data_tab': 'Your datasets', 'dataset': name})}")
    expect(page.get_by_text(re.compile(r"\d samples, bands"))).to_be_visible()
    expect(page.get_by_text("have no imagery to show")).to_be_visible()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert name not in home.dataset_names()


def test_a_bad_path_gets_a_message(app, page):
    page.goto(f"{app}/data?images=/no/such/*.tif&labels=/no/such.shp")
    expect(page.get_by_role("alert").filter(has_text="'/no/such.shp' matches no file")).to_be_visible()


def test_an_image_is_mapped_shown_downloaded_and_scored(app, home, swept, page):
    files = swept[0].root / "files"
    page.goto(f"{app}/predict?{urlencode({'dataset': 'farm', 'image': files / 'images/test.tif'})}")
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(page.get_by_role("combobox", name="Prediction")).to_have_value(
        re.compile(r"test_classes\.tif$"), timeout=60_000
    )
    frame = any_map_frame(page)
    frame.wait_for_selector(".prediction img.leaflet-tile-loaded")
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Classes").click()
    assert read_band(download.value.path()).shape == (200, 216)

    iou = re.search(r"test IoU ([\d.]+)", page.get_by_text("test IoU").inner_text())[1]
    fill(page, "Labels", files / "labels/test.tif")
    fill(page, "Positive labels", "20")
    page.get_by_role("button", name="Score", exact=True).click()
    scored = page.get_by_role("row", name="IoU").first.get_by_role("cell").last.inner_text()
    assert float(scored) == pytest.approx(float(iou), abs=0.2)
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(page.get_by_text("exists. Write elsewhere")).to_be_visible()
