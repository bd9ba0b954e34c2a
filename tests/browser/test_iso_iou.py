import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.driving import select, settle

EQ_14 = "iflytek · bsinet · published · cheng2026-bsinet-iflytek"


def open_eq_14(page, app):
    page.goto(f"{app}/iso_iou?{urlencode({'fitted': EQ_14, 'method': 'paper', 'target': 76.0})}")
    expect(page.locator("[data-field=predicted]")).to_have_text("76.0")
    settle(page)
    return page.get_by_role("slider", name="Position on the target contour")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def reading(page, field):
    return float(page.locator(f"[data-field={field}]").inner_text().split()[0])


def place_on_axes(page, handle):
    """Level and bands from where the handle is drawn among the axes' own tick marks."""
    (x0, _), (x1, _) = (centre(page.locator(".iso path.xtick").nth(tick)) for tick in (0, 2))
    (_, y1), (_, y2) = (centre(page.locator(".iso path.ytick").nth(tick)) for tick in (0, 1))
    x, y = centre(handle)
    return (x - x0) / (x1 - x0), 1 + (y - y1) / (y2 - y1)


def test_the_dragged_handle_stays_on_the_contour(app, page):
    handle = open_eq_14(page, app)
    x, y = centre(handle)
    page.mouse.move(x, y)
    page.mouse.down()
    levels = []
    for right, down in ((-120, 10), (-10, 90), (150, 0), (300, -200)):
        page.mouse.move(x + right, y + down, steps=4)
        level, bands = place_on_axes(page, handle)
        assert 76.24 + 1.03 * bands - 2.695 * level == pytest.approx(76, abs=0.04)
        assert (reading(page, "level"), reading(page, "bands")) == pytest.approx((level, bands), abs=0.02)
        assert reading(page, "metres") == pytest.approx(2**level, abs=0.04)
        levels.append(level)
    page.mouse.up()
    assert max(levels) - min(levels) > 0.8
    expect(page.locator(".iso-range")).to_contain_text("Extrapolated")
    expect(page.locator(".iso-nearest dt").first).to_have_text("blue+green+red+nir @ 2")

    page.wait_for_url(re.compile("at="))
    page.reload()
    expect(handle).to_be_visible()
    assert reading(page, "level") == pytest.approx(levels[-1], abs=0.02)


def test_the_keyboard_moves_the_handle_along_the_contour(app, page):
    handle = open_eq_14(page, app)
    handle.press("Home")
    assert (reading(page, "bands"), reading(page, "level")) == (1, round((76.24 + 1.03 - 76) / 2.695, 2))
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
    c2 = page.get_by_role("row", name="c2: points per level")
    expect(c2).to_contain_text("-2.695")
    worst = centre(page.locator(".iso .points path").first)
    page.mouse.move(*worst, steps=3)
    expect(page.locator(".iso .hovertext")).to_contain_text("74.97")
    page.mouse.click(*worst)
    expect(c2).to_contain_text(f"{79.50 - 80.36:.3f}")
    assert "excluded=" in page.url

    select(page, "Overlay a second fit", "cheng2026-reaunet-iflytek")
    expect(page.get_by_text("Its convention differs")).to_be_visible()
    expect(page.locator(".iso .contour")).to_have_count(2)


def test_the_page_opens_on_the_shipped_sweep_and_a_new_sweep_gets_its_own_target(app, page):
    page.goto(f"{app}/iso_iou")
    expect(page.get_by_role("heading", level=3)).to_contain_text("on s2glc")
    select(page, "Sweep", "cheng2026-reaunet-shanglin")
    expect(page.get_by_role("heading", level=3)).to_have_text("Ways to reach IoU 85 on shanglin")
    expect(page.locator("[data-field=predicted]")).to_have_text("85.0")
