import gzip
import json

import numpy as np
import pandas as pd
import pytest

from bandwise import InputError
from bandwise.core.dataset import SampleReading, SeriesReading
from bandwise.data.tables import SampleTable
from tests.seasons import BANDS, DATES, split_of, toy_season, toy_table

CLEAN = toy_table(*toy_season(), count=60)
CLEAN.iloc[3, 7:11] = 0
VALUES = CLEAN.columns[3:]


def load(workspace, path, crops="maize,rice,wheat", field="label", **settings):
    split = split_of(workspace.crops(path, crops=crops, label_field=field, **settings))
    return split.samples, split.folds


def saved(tmp_path, content, name="samples.csv"):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def with_values(change):
    return CLEAN.assign(**{name: change(CLEAN[name]) for name in VALUES})


def long(written=str):
    parts = [
        CLEAN[["lon", "lat", "label"]].assign(
            date=written(day), **{band: CLEAN[f"{band}_{day:%Y%m%d}"] for band in BANDS}
        )
        for day in DATES
    ]
    return pd.concat(parts[::-1])


def from_a_spreadsheet():
    table = with_values(lambda column: column.where(column > 0) / 1e4).rename(columns={"lon": "Lon", "lat": "LAT "})
    table.loc[::3, "label"] = table["label"][::3].str.capitalize() + " "
    header, *rows = table.to_csv(index=False, sep=";", decimal=",").splitlines()
    empty = ";" * header.count(";")
    return "\r\n".join(["\ufeffSurvey, 2021" + empty, empty, header, *rows[:9], "", empty, *rows[9:], empty])


FORMS = {
    "spreadsheet": from_a_spreadsheet,
    "tabs, X and Y": lambda: CLEAN.rename(columns={"lon": "X", "lat": "Y"}).to_csv(sep="\t", index=False),
    "65535": lambda: with_values(lambda column: column.replace(0, 65535)),
    "-9999 among fractions": lambda: with_values(lambda column: (column / 1e4).replace(0, -9999)),
    "grouped thousands": lambda: with_values(lambda column: column.map("{:,}".format)),
    "long": long,
    "long, day first": lambda: long("{:%d/%m/%Y}".format),
    "long, month first": lambda: long("{:%m/%d/%y}".format),
    "long, compact": lambda: long("{:%Y%m%d}".format),
    "long, as serial numbers": lambda: long(lambda day: day.toordinal() - 693_594),
    "earth engine": lambda: CLEAN.drop(columns=["lon", "lat"]).assign(
        **{
            ".geo": [
                json.dumps({"type": "Point", "coordinates": place}) for place in zip(CLEAN.lon, CLEAN.lat, strict=True)
            ]
        }
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_samples_and_folds(workspace, tmp_path, form):
    clean, clean_folds = load(workspace, saved(tmp_path, gzip.compress(CLEAN.to_csv(index=False).encode()), "a.csv.gz"))
    found, folds = load(workspace, saved(tmp_path, FORMS[form]()))
    assert clean.patch.pixels[0, 1, 0] == pytest.approx(CLEAN["B04_20210403"].to_numpy() / 1e4)
    assert found.patch.dates == tuple(DATES) and found.patch.bands == ("blue", "red", "nir", "swir1")
    assert np.allclose(found.patch.pixels, clean.patch.pixels, rtol=1e-6, equal_nan=True)
    assert found.places.labels.tolist() == CLEAN["label"].tolist()
    assert (folds.numbers == clean_folds.numbers).all()
    assert workspace.dataset("samples").notes == ["Left out for want of a band: MNDWI (no green), REI (no rededge1)."]


def test_faulty_places_are_counted_and_copies_never_straddle_folds(workspace, tmp_path):
    table = CLEAN.copy()
    table.loc[0, ["lon", "lat"]] = 0
    table.loc[1, ["lon", "lat"]] = CLEAN.loc[1, ["lat", "lon"]].to_numpy()
    table.loc[2, "label"] = ""
    moved = CLEAN[10:30].assign(lon=CLEAN.lon[30:50].to_numpy() + 1e-5, lat=CLEAN.lat[30:50].to_numpy())
    path = saved(tmp_path, pd.concat([table, CLEAN[5:8], moved]))
    for split in ("blocks", "random"):
        samples, folds = load(workspace, path, split=split)
        assert (folds.numbers[8:28] == folds.numbers[-20:]).all()
    assert samples.places.notes[:4] == (
        "Left out: 1 sample with no label.",
        "Left out: 1 sample at (0, 0).",
        "Fixed: 1 sample with latitude and longitude swapped.",
        "Left out: 3 samples with the same place and label as another.",
    )
    assert (samples.places.x[0], samples.places.y[0]) == (CLEAN.lon[1], CLEAN.lat[1])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"field": "crop"}, "no column 'crop' for `label_field`. Beside bands and coordinates it has: label"),
        (CLEAN, {"crops": "maize,oats"}, "No sample is labelled 'oats'. Choose from: grass; maize; rice; wheat"),
        (CLEAN.astype(str).replace({str(CLEAN.iloc[4, 5]): "cloud"}), {}, r"line \d+: 'cloud' in B\w+ is not a number"),
        (CLEAN.drop(columns=["lon", "lat"]), {}, "no coordinates to make blocks from"),
        (CLEAN[["lon", "lat", "label"]], {}, "Give imagery with `series`"),
        (CLEAN[:19], {}, "too few"),
        (long("{:%m/02/%Y}".format), {}, "could have its day or its month first"),
        (CLEAN.to_csv(index=False).encode("utf-16"), {}, "not UTF-8 text.*`encoding`"),
        (CLEAN.to_csv(index=False) + "1," * 40 + "\n", {}, "line 62"),
        (CLEAN.set_axis([*CLEAN.columns[:3], *(f"B2_{step}" for step in range(28))], axis=1), {}, "`dates`"),
        (pd.concat([long(), long()[:1].assign(label="")]), {}, "line 422: '' in label is blank"),
        ("", {}, "has no header"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(workspace, tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        load(workspace, saved(tmp_path, content), **options)


def test_an_earth_engine_export(workspace, real_data):
    path = real_data / "exports" / "earth_engine_samples.csv"
    table, stored = SampleTable.read(path, SampleReading(label_field="crop_label")), pd.read_csv(path)
    assert (table.places().x[0], table.places().y[0]) == pytest.approx((-90.769953, 35.36025))
    found, _ = table.values(SeriesReading())
    assert found.valid[0].tolist() == (stored["B04"] > 0).tolist()
    assert found.pixels[0, found.bands.index("red"), 0, 0] == pytest.approx(0.3385)
