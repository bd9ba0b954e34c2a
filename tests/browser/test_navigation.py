import shutil
import subprocess

from playwright.sync_api import expect

from tests.browser.driving import map_frame, running_app, select, settle
from tests.files import add_farm, start_bandwise, write_farm


def visit(page, title):
    page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
    settle(page)


def test_the_dataset_run_and_target_follow_the_user_while_two_sweeps_write(swept, workspace, page, tmp_path):
    shutil.copytree(swept[0].root, workspace.root, dirs_exist_ok=True)
    add_farm(workspace, write_farm(tmp_path / "other"), "acre")
    asked = "sweep", "acre", "--steps=8", "--levels=0", "--bands=red,nir,green"
    sweeps = [start_bandwise(workspace, *asked, f"--seed={seed}", stdout=subprocess.DEVNULL) for seed in (0, 1)]
    with running_app(workspace) as app:
        page.goto(f"{app}/sweeps")
        select(page, "Dataset", "farm")
        page.get_by_role("link", name="Next: Explore").click()
        map_frame(page)
        page.get_by_role("button", name="green", exact=True).click()
        settle(page)
        page.get_by_role("radio", name="1", exact=True).click()
        expect(page.get_by_role("heading", name="farm · red+nir at level 1")).to_be_visible()
        visit(page, "Errors")
        expect(page.get_by_role("heading", name="Errors of red+nir at level 1 on farm")).to_be_visible()
        visit(page, "Iso-IoU")
        page.get_by_role("spinbutton", name="Target").fill("61")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Ways to reach IoU 61 on farm")).to_be_visible()
        visit(page, "Plan")
        expect(page.get_by_role("heading", name="Plan for IoU 61 or more on farm")).to_be_visible()
        visit(page, "Predict")
        expect(page.get_by_text("With lite, red+nir at level 1")).to_be_visible()
        visit(page, "Sweeps")
        select(page, "Dataset", "acre")
        visit(page, "Iso-IoU")
        expect(page.get_by_text("acre has no sweep with two numbers of bands")).to_be_visible()
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
    assert [each.wait(120) for each in sweeps] == [0, 0]
