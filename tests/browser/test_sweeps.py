import re

from playwright.sync_api import expect

from bandwise import SweepRequest
from tests.browser.driving import go_to, settle, sign_in


def press(page, *names):
    for name in names:
        page.get_by_text(name, exact=True).first.click()
        settle(page)


def in_tray(page, job):
    """Open the tray from the keyboard, and return a job's entry."""
    page.get_by_role("button", name="Jobs", exact=True).press("Enter")
    return page.locator(f".st-key-tray-job-{job.id}")


def test_a_sweep_is_picked_outlives_its_tab_and_is_cancelled_from_another_page(app, home, browser, page):
    first = sign_in(browser.new_page(), app)
    first.goto(f"{app}/sweeps?dataset=farm&sweep_steps=50000")
    press(first, "My own", "red", "nir", "Add another subset", "green", "20 m", "40 m")
    expect(first.get_by_text(re.compile(r"2 runs to train: about [\d.]+ (min|h) and \d MB of disk"))).to_be_visible()
    first.get_by_role("button", name="Start sweep").click()
    expect(first.get_by_text("This sweep is under way.")).to_be_visible()
    job = next(job for job in home.jobs() if job.sweep and job.sweep.steps == 50000)
    assert (job.sweep.bands, job.sweep.levels) == ("red+nir,green", (0,))
    expect(first).to_have_url(re.compile(f"sweep={home.dataset('farm').sweep_for(job.sweep).id}"))
    address = first.url
    first.close()

    page.goto(address)
    expect(page.get_by_text(re.compile(r"Sweep for farm: 0 of 2 runs, about .* left"))).to_be_visible()
    go_to(page, "Home")
    entry = in_tray(page, job)
    expect(entry).to_contain_text("2 subsets of bands at 10 m, with lite")
    page.keyboard.press("Tab")
    expect(page.locator(".st-key-tray-list :focus")).to_have_count(1)
    entry.get_by_role("button", name="Cancel").press("Enter")
    expect(entry.get_by_role("button", name="Carry on")).to_be_visible()
    assert job.process() is None
    settle(page)
    entry.get_by_role("button", name="Dismiss").click()
    expect(entry).to_have_count(0)
    expect(page.get_by_text("The link names something that is not here")).to_have_count(0)


def test_a_failure_stays_in_view_and_a_finished_job_leads_to_its_run(app, home, page):
    page.goto(f"{app}/sweeps?dataset=farm&sweep_model=svm&sweep_steps=99999999")
    expect(page.get_by_role("alert").filter(has_text="Give “Steps” a number")).to_be_visible()
    expect(page.get_by_role("heading", name="Learning curves")).to_be_visible()

    page.get_by_role("combobox", name="Curve").click()
    died = home.submit(SweepRequest(dataset="farm", steps=60000))
    died.process().kill()
    page.wait_for_timeout(2500)
    expect(page.get_by_role("option").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".st-key-tray-failure")).to_contain_text("failed")

    run = home.dataset("farm").train("red+nir", 1, steps=40)
    done = next(job for job in home.jobs() if job.made.run_id == run.id)
    entry = in_tray(page, died)
    expect(entry).to_contain_text("ended without finishing")
    settle(page)
    entry.get_by_role("button", name="Dismiss").click()
    expect(entry).to_have_count(0)
    entry = page.locator(f".st-key-tray-job-{done.id}")
    expect(entry).to_contain_text(re.compile(rf"red \+ nir at 20 m.*IoU {run.scores.iou:.1f}.*baseline", re.DOTALL))
    entry.get_by_role("link", name="See it on the map").click()
    expect(page).to_have_url(re.compile(rf"/explore\?bands=red&bands=nir&.*level=1&.*sweep={run.sweep.id}"))
    press(page, "40 m")
    expect(page).to_have_url(re.compile("level=2"))
    in_tray(page, done).get_by_role("button", name="See it on the map").click()
    expect(page).to_have_url(re.compile("level=1"))
