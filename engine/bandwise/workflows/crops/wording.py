"""Results as tables and sentences, the same for the page and the command."""

from bandwise.crops.assessment import STAGES
from bandwise.store.database import Row

HEADINGS = {"oa": "OA", "pa": "PA", "ua": "UA", "f1": "F1", "area_bias": "area bias", "change": "change"}
MEANINGS = {
    "OA": "overall accuracy: the share of samples that are right",
    "PA": "producer's accuracy: the share of a class's true samples that are found",
    "UA": "user's accuracy: the share of what is mapped as a class that is right",
    "F1": "the harmonic mean of PA and UA",
    "kappa": "agreement beyond chance, from 0 to 1",
}
NOT_ADJUSTED = (
    "Hectares count the mapped pixels, so they carry the map's errors. Adjusting them needs a probability sample."
)

UNSAMPLED = "Ground that is unlike every sample still gets a class, and no score covers it."


def with_interval(row: Row, name: str) -> str:
    if (value := row.get(name)) is None:
        return ""
    pattern = {"kappa": ".3f", "change": "+.1f", "area_bias": "+.1f"}.get(name, ".1f")
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    return format(value, pattern) + ("" if low is None or low == high else f" ({low:{pattern}} to {high:{pattern}})")


def readable(row: Row) -> Row:
    """Each score in one cell with its interval."""
    plain = {
        key: value
        for key, value in row.items()
        if not key.endswith(("_low", "_high")) and not isinstance(value, list | dict)
    }
    scored = (*HEADINGS, "kappa")
    return {HEADINGS.get(key, key): with_interval(row, key) if key in scored else value for key, value in plain.items()}


def stage_rows(found: Row) -> list[Row]:
    return [
        {
            "stage": stage,
            "samples": found[stage]["n"],
            **{HEADINGS.get(name, name): with_interval(found[stage], name) for name in ("oa", "kappa")},
            "mean F1": found[stage]["macro_f1"],
        }
        for stage in STAGES
        if found[stage]["n"]
    ]


def matrix_rows(report: Row) -> list[Row]:
    names = [row["class"] for row in report["classes"]]
    return [
        {"truth ↓  mapped →": name, **dict(zip(names, counts, strict=True))}
        for name, counts in zip(names, report["matrix"], strict=True)
    ]


def area_tables(found: Row) -> dict[str, list[Row]]:
    def margined(row: Row, name: str) -> str:
        return "" if row[name] is None else f"{row[name]:,.1f} ± {row[f'{name}_margin']:,.1f}"

    rows = found["areas"]
    mapped = [{"class": row["class"], "code": row["code"], "mapped ha": f"{row['hectares']:,.1f}"} for row in rows]
    if "area_note" not in found:
        return {"Areas": mapped}
    return {
        "Areas": [
            {**shown, "adjusted ha": margined(row, "adjusted_ha")} for shown, row in zip(mapped, rows, strict=True)
        ],
        "Accuracy by area": [
            {"class": row["class"], "PA": margined(row, "pa"), "UA": margined(row, "ua")} for row in rows
        ],
    }


def product_tables(found: Row) -> dict[str, list[Row]]:
    rows = found["products"]
    return {
        "Cropland area": [
            {"map": row["map"], "ha": f"{row['hectares']:,.1f}", "area bias": with_interval(row, "area_bias")}
            for row in rows
        ],
        **{
            title: [{"map": row["map"], **readable(row[key])} for row in rows if row[key]]
            for title, key in (("Cropland, pixel by pixel", "on_pixels"), ("Cropland at the samples", "at_samples"))
        },
    }


def class_changes(found: Row) -> list[Row]:
    """Each variant's F1 for each class, with its change."""
    return [
        {next(iter(row)): next(iter(row.values())), **readable(by_class)}
        for row in found["rows"]
        for by_class in row["classes"]
    ]


def tables(found: Row) -> dict[str, list[Row]]:
    titled = {}
    if "overall" in found:
        for stage in filter(lambda stage: found[stage]["n"], STAGES):
            titled[f"{stage.capitalize()}: {STAGES[stage]}"] = list(map(readable, found[stage]["classes"]))
            titled[f"{stage.capitalize()}: confusion matrix"] = matrix_rows(found[stage])
        titled["Accuracy in percent, with 95 % intervals"] = stage_rows(found)
    if rows := found.get("rows"):
        titled["End to end, with 95 % intervals" if "oa" in rows[0] else "By date"] = list(map(readable, rows))
        titled["By class"] = class_changes(found) if "oa" in rows[0] and "dates" not in rows[0] else []
    titled |= {
        f"Accuracy of the step for {name}": list(map(readable, rows))
        for name, rows in found.get("surfaces", {}).items()
    }
    titled |= area_tables(found) if "areas" in found else {}
    return titled | (product_tables(found) if "products" in found else {})


def independence(found: Row) -> list[str]:
    if not (spacing := found.get("independence")):
        return []
    quartiles, reach = (
        ", ".join(f"{value:,.0f}" for value in spacing["nearest_quartiles_m"]),
        spacing["semivariogram"]["range"],
    )
    levelling = f"levels off at {reach:,.0f} m" if reach else "shows no range"
    return [
        f"Nearest neighbours lie {quartiles} m apart (quartiles). {spacing['of']} has a Moran's I of "
        f"{spacing['morans_i']:.2f} (p ≤ {spacing['morans_p']:.3f}), and its semivariogram {levelling}."
    ]


def judged_by(found: Row) -> list[str]:
    if "overall" not in found:
        return []
    lacking = " Too few blocks are independent for intervals." * (found["overall"].get("oa_low") is None)
    return [f"Judged by {found['split']}.{lacking}", *(f"Settings for {text}." for text in found["learners"])]


def area_remarks(found: Row) -> list[str]:
    unseen = f"{found['unseen_pixels']:,} pixels have no clear value in some band, and are nodata."
    return [found.get("area_note", NOT_ADJUSTED), UNSAMPLED, *[unseen] * bool(found["unseen_pixels"])]


def remarks(found: Row) -> list[str]:
    said = (
        ["Synthetic data."] * found.get("synthetic", False)
        + found.get("notes", [])
        + judged_by(found)
        + independence(found)
    )
    return (
        said
        + found.get("verdicts", [])
        + (area_remarks(found) if "areas" in found else [])
        + found.get("comparison_notes", [])
    )
