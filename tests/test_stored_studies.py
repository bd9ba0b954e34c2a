"""A crop study is opened again from its dataset, and its charts keep their colours apart."""

import colorsys

import pytest

from bandwise import CropRequest, CropStudy, Study
from bandwise.analysis.crops import line_colours
from bandwise.core.colours import css, rgb
from tests.files import write_raster
from tests.seasons import DATES, toy_season, toy_table, write_season

VALUES, KINDS = toy_season()


@pytest.fixture
def table(tmp_path):
    toy_table(VALUES, KINDS, 120).to_csv(tmp_path / "farm.csv", index=False)
    return tmp_path / "farm.csv"


def test_a_study_opens_from_its_dataset_with_each_of_its_classifiers(workspace, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = write_season(tmp_path / "images", VALUES)
    shared = {"series": "images", "label_field": "label", "crops": "wheat,maize", "folds": 2, "seed": 3, "scale": 1e-4}
    first = workspace.crops(table, **shared, method="svm", period=30, balanced=True).run
    second = workspace.crops(table, **shared, method="svm-svm").run
    monkeypatch.chdir(workspace.root)
    workspace.rename("farm", "renamed")
    write_season(images, VALUES[:1], [DATES[0].replace(month=1)])

    for run, classifier in ((first, ("svm", 30, True)), (second, ("svm-svm", 8, False))):
        opened = CropStudy.of(workspace.dataset("renamed"), workspace.run(run.id).sweep)
        study = opened.study
        assert (study.method, study.period, study.balanced) == classifier
        assert (study.series, study.folds, study.seed, study.scale) == (str(images), 2, 3, 1e-4)
        assert (study.crops, study.other_crops, study.non_cropland) == (("wheat", "maize"), ("rice",), ("grass",))
        assert opened.is_done(CropRequest(task="assess", study=study))
        assert (opened.run.id, opened.sweep.id) == (run.id, run.sweep.id)
    assert workspace.dataset_names() == ["renamed"]


def test_a_study_in_other_words_reuses_its_dataset_until_there_are_other_files(workspace, table, tmp_path):
    images = write_season(tmp_path / "images", VALUES)
    shared = {"series": images, "label_field": "label", "crops": ["wheat", "maize"]}
    made = workspace.crops(table, **shared).dataset
    spelled_out = workspace.crops(table, **shared, other_crops="rice", non_cropland="grass")
    assert spelled_out.reusing_dataset().dataset.key == made.key
    assert not workspace.crops(table, **shared, non_cropland=["grass", "rice"]).reusing_dataset().stored_dataset
    write_season(images, VALUES[:1], [DATES[0].replace(month=1)])
    assert not spelled_out.reusing_dataset().stored_dataset


def test_another_study_of_the_same_samples_is_named_by_its_crops(workspace, table):
    names = []
    for crops, folds in (("wheat", 5), ("maize,rice", 5), ("maize,rice", 3)):
        study = workspace.crops(table, label_field="label", crops=crops, folds=folds)
        names.append(study.dataset_name)
        assert study.dataset.name == names[-1]
    assert names == ["farm", "farm (maize, rice)", "farm (maize, rice) 2"]


def test_a_series_says_whether_its_bands_need_names(workspace, table, tmp_path):
    write_raster(tmp_path / "bare" / "S2_20210403.tif", VALUES[0])
    for series, is_bare in ((tmp_path / "bare", True), (write_season(tmp_path / "named", VALUES), False)):
        assert CropStudy(workspace, Study(samples=table, series=series)).needs_band_names is is_bare


def test_bands_and_classes_are_drawn_in_their_own_colours(workspace, table):
    def lines(figure):
        return {each.name: each.line.color for each in figure.data if each.mode == "lines+markers"}

    study = workspace.crops(table, label_field="label", crops=["wheat", "maize"])
    bands = lines(study.differences("wheat", "maize").figure())
    assert bands == {name: line_colours.BANDS[name] for name in ("blue", "red", "nir", "swir1")}
    for name, degrees in (("red", 0), ("green", 120), ("blue", 220)):
        assert 360 * colorsys.rgb_to_hsv(*rgb(line_colours.BANDS[name]))[0] == pytest.approx(degrees, abs=15)
    labels, legend = lines(study.profiles().figure()), study.dataset.legend
    assert [labels["wheat"], labels["maize"]] == list(map(css, legend.colours[1:3]))
    assert not {labels["rice"], labels["grass"]} & set(map(css, legend.colours))
    assert len(set(line_colours.for_labels([*legend.names, *map(str, range(55))], legend))) == 59


def test_every_band_shows_on_a_light_and_on_a_dark_page():
    def luminance(colour):
        """As WCAG 2 defines it, with the flare that its contrast adds."""
        linear = [each / 3294 if each <= 10 else ((each / 255 + 0.055) / 1.055) ** 2.4 for each in rgb(colour)]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    faint = [
        name for name, own in line_colours.BANDS.items() if not 3 * luminance("#171614") < luminance(own) < 1.05 / 3
    ]
    assert faint == []
