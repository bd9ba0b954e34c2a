import math
import re
from itertools import combinations
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.driving import select, settle


def open_eq_14(page, app):
    page.goto(f"{app}/iso_iou?sweep=cheng2026-bsinet-iflytek&iso_method=paper&target=76.0&iso_details=true")
    expect(page.locator("[data-field=predicted]")).to_have_text("76.0")
    settle(page)
    return page.get_by_role("slider", name="Position on the fit")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def reading(page, field):
    """The read-out's bands, or its pixel size as a level."""
    if field == "level":
        return math.log2(float(re.match(r"[\d.]*", page.locator("[data-field=metres]").inner_text())[0] or 1))
    return float(page.locator(f"[data-field={field}]").inner_text())


def contour_labels(page):
    return [float(label.replace("−", "-")) for label in page.locator(".iso .contourlabels text").all_text_contents()]


def place_on_axes(page, handle):
    """Level and bands from where the handle is drawn among the axes' own tick marks."""
    (x0, _), (x1, _) = (centre(page.locator(".iso path.xtick").nth(tick)) for tick in (0, 2))
    (_, y1), (_, y2) = (centre(page.locator(".iso path.ytick").nth(tick)) for tick in (0, 1))
    x, y = centre(handle)
    return (x - x0) / (x1 - x0), 1 + (y - y1) / (y2 - y1)


def test_the_handle_stays_on_the_contour_under_the_mouse_and_the_keyboard(app, page):
    page.set_viewport_size({"width": 1100, "height": 750})
    handle = open_eq_14(page, app)
    first = handle.get_attribute("aria-valuenow")
    x, y = centre(handle)
    page.mouse.move(x, y)
    page.mouse.down()
    levels = []
    for right, down in ((-120, 10), (-10, 90), (150, 0), (300, -200)):
        page.mouse.move(x + right, y + down, steps=4)
        level, bands = place_on_axes(page, handle)
        assert 76.24 + 1.03 * bands - 2.695 * level == pytest.approx(76, abs=0.04)
        assert (reading(page, "level"), reading(page, "bands")) == pytest.approx((level, bands), abs=0.02)
        expect(page.locator(".iso-readout")).to_be_in_viewport(ratio=1)
        levels.append(level)
    page.mouse.up()
    assert max(levels) - min(levels) > 0.8
    expect(page.locator(".iso-range")).to_contain_text("Extrapolated")
    expect(page.locator("[data-field=nearest]")).to_have_text(re.compile(r"^blue \+ green \+ red \+ nir at 4× native"))

    page.wait_for_url(re.compile("at="))
    page.go_back()
    expect(handle).to_have_attribute("aria-valuenow", first)
    page.go_forward()
    page.wait_for_url(re.compile("at="))
    page.reload()
    expect(handle).to_be_visible()
    assert reading(page, "level") == pytest.approx(levels[-1], abs=0.02)

    handle.press("Home")
    assert (reading(page, "bands"), reading(page, "level")) == pytest.approx((1, (76.24 + 1.03 - 76) / 2.695), abs=0.01)
    settle(page)
    for key in ("PageUp", "ArrowRight"):
        before = reading(page, "level")
        page.keyboard.press(key)
        settle(page)
        level, bands = place_on_axes(page, handle)
        assert reading(page, "level") > before
        assert 76.24 + 1.03 * bands - 2.695 * level == pytest.approx(76, abs=0.04)


def test_clicking_a_point_refits_without_it_and_a_second_fit_lies_over_the_first(app, page):
    open_eq_14(page, app)
    c2 = page.get_by_role("row", name="c2: points per doubling")
    expect(c2).to_contain_text("-2.695")
    worst = centre(page.locator(".iso .points path").first)
    page.mouse.move(*worst, steps=3)
    expect(page.locator(".iso .hovertext")).to_contain_text("74.97")
    page.mouse.click(*worst)
    expect(c2).to_contain_text(f"{79.50 - 80.36:.3f}")
    assert "excluded=" in page.url

    page.get_by_text("Method and second fit").click()
    page.wait_for_timeout(1000)  # A list closes if it is opened while its section still unfolds.
    select(page, "Overlay a second fit", "iflytek: reaunet")
    expect(page.get_by_text("Its convention differs")).to_be_visible()
    expect(page.locator(".iso .contour")).to_have_count(2)


def test_the_chart_follows_the_score_and_the_sweep_and_its_labels_stay_apart(app, page):
    page.set_viewport_size({"width": 1024, "height": 800})
    page.goto(f"{app}/iso_iou?dataset=farm")
    expect(page.get_by_role("heading", level=3)).to_contain_text("on farm")
    select(page, "Sweep", "shanglin: reaunet")
    expect(page.get_by_role("heading", level=3)).to_have_text("Ways to reach IoU 85 on shanglin")
    expect(page.locator("[data-field=predicted]")).to_have_text("85.0")
    assert contour_labels(page) and all(70 < label < 90 for label in contour_labels(page))
    boxes = [label.bounding_box() for label in page.locator(".iso .annotation-text").all()]
    assert len(boxes) > 4
    for one, other in combinations(boxes, 2):
        sides = ("x", "width"), ("y", "height")
        assert any(one[at] + one[size] <= other[at] or other[at] + other[size] <= one[at] for at, size in sides)

    select(page, "Sweep", "s2glc: lite, 1000 steps")
    select(page, "Score", "area bias")
    expect(page.locator("[data-field=score]")).to_have_text("Predicted area bias")
    assert contour_labels(page) and all(label < 40 for label in contour_labels(page))


def test_a_fit_that_cannot_be_made_can_be_undone_and_an_unfit_sweep_offers_another(app, home, page):
    sweep = home.sweep("shanglin", model="reaunet")
    others = [point.name for point in sweep.measurements().points[:-1]]
    page.goto(f"{app}/iso_iou?{urlencode({'sweep': sweep.id, 'excluded': others}, doseq=True)}")
    expect(page.get_by_role("alert").filter(has_text="A fit needs at least")).to_be_visible()
    points = page.locator(".iso .points path")
    expect(points).to_have_count(6)
    best = centre(points.last)
    page.mouse.move(*best, steps=3)
    expect(page.locator(".iso .hovertext")).to_contain_text("85.78")
    page.mouse.click(*best)
    expect(page.get_by_text(f"Twice the pixel size takes off {(85.78 - 77.47) / 2:.1f} points")).to_be_visible()
    page.get_by_role("slider", name="Position on the fit").press("Home")
    expect(page.locator("[data-field=predicted]")).to_have_text("85.8")

    page.goto(f"{app}/iso_iou?sweep={home.sweep('s2glc', model='reaunet').id}")
    expect(page.get_by_text("has one of each")).to_be_visible()
    page.get_by_role("button", name="Use s2glc: lite, 1000 steps").click()
    expect(page.get_by_role("heading", level=3)).to_contain_text("on s2glc")
