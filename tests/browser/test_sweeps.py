import re

from playwright.sync_api import expect

from tests.browser.driving import sign_in
from tests.files import wait_until


def test_a_sweep_outlives_its_tab_and_can_be_cancelled_from_another(app, home, browser, page):
    first = sign_in(browser.new_page(), app)
    first.goto(f"{app}/sweeps?dataset=farm&steps=50000&subsets=nir&levels=0&protocol=scratch")
    expect(first.get_by_text(re.compile(r"1 run to train: about \d+ min and 1 MB of disk"))).to_be_visible()
    first.get_by_role("button", name="Start sweep").click()
    expect(first.get_by_role("button", name="Cancel")).to_be_visible()
    first.close()

    page.goto(f"{app}/sweeps?dataset=farm")
    expect(page.get_by_text(re.compile(r"0 of 1 run, about .* left"))).to_be_visible()
    expect(page.get_by_role("heading", name="Learning curves")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("cancelled")).to_be_visible()
    wait_until(lambda: home.jobs()[0].process() is None)


def test_a_refused_setting_is_named_by_its_control_and_the_jobs_stay_in_view(app, page):
    page.goto(f"{app}/sweeps?dataset=farm&network=svm&preset=ramos2025")
    expect(page.get_by_role("alert").filter(has_text="choose a network with “Model”")).to_be_visible()
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
