"""`make lab` in headless Chromium: a student's way through a notebook and a terminal."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from desk import COURSE, Desk, blank, make_environment, points_of, run, solved, with_answers
from playwright.sync_api import expect, sync_playwright
from support import Gradescope, labgrade

pytestmark = pytest.mark.slow

NAME = "discounted_returns"
ANSWER = f"""def {NAME}(rewards, gamma):
    powers = float(gamma) ** np.arange(len(rewards))
    return np.array([rewards[t:] @ powers[: len(rewards) - t] for t in range(len(rewards))])"""
SETTINGS = {
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},  # draw every cell
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false"},
}


@contextmanager
def make_lab(desk, home):
    """Yield a page, and a function that opens a notebook in it."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, token = free.getsockname()[1], secrets.token_hex()
    (home / "settings").mkdir(parents=True)
    (home / "settings" / "overrides.json").write_text(json.dumps(SETTINGS))
    options = [
        f"--no-browser --ip=127.0.0.1 --port={port} --IdentityProvider.token={token}",
        f"--LabApp.app_settings_dir={home / 'settings'} --LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None --LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--allow-root",
    ]
    env = {**desk.env, "HOME": str(home), "SHELL": "/bin/bash", "LAB_OPTIONS": " ".join(options)}
    server = subprocess.Popen(["make", "lab"], cwd=desk.root, env=env, start_new_session=True)
    try:
        while not _listening(port):
            assert server.poll() is None, "`make lab` ended"
            time.sleep(0.2)
        with sync_playwright() as playwright:
            path = shutil.which("chromium") or shutil.which("google-chrome")
            page = playwright.chromium.launch(executable_path=path).new_page()
            page.set_default_timeout(120_000)
            expect.set_options(timeout=120_000)

            def open_notebook(name, stem=None):
                file = f"{name}/{stem or name}.ipynb"
                page.goto(f"http://127.0.0.1:{port}/lab/tree/{file}?reset&token={token}")
                expect(page.locator(".jp-StatusBar-Widget")).to_contain_text("(ipykernel) | Idle")

            yield page, open_notebook
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def _listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def run_cell(page, containing, typed=None):
    cells = page.locator(".jp-CodeCell:visible")
    cell = cells.filter(has=page.locator(".cm-content", has_text=containing)).first
    cell.scroll_into_view_if_needed()
    cell.locator(".cm-content").click()
    if typed:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(typed)
    page.keyboard.press("Control+Enter")
    return cell.locator(".jp-OutputArea")


def test_from_an_empty_stub_to_a_graded_answer(tmp_path):
    desk = Desk(tmp_path / "course")
    desk.env = make_environment(desk)
    with make_lab(desk, tmp_path / "home") as (page, open_notebook):
        open_notebook(desk.folder.name)
        run_cell(page, "check = checker(")
        run_cell(page, "import numpy as np")
        expect(run_cell(page, f'check("{NAME}")')).to_contain_text("not started")

        run_cell(page, f"def {NAME}(", ANSWER.replace("float(gamma)", "0.123"))
        expect(run_cell(page, f'check("{NAME}")')).to_contain_text(f"{NAME}: failed")
        run_cell(page, f"def {NAME}(", ANSWER)
        verdict = run_cell(page, f'check("{NAME}")')
        expect(verdict).to_contain_text(f"{NAME}: passed.")
        expect(verdict).to_contain_text("Save before")

        with page.expect_response(
            lambda response: response.request.method == "PUT" and "/api/contents/" in response.url
        ):
            page.keyboard.press("ControlOrMeta+s")
        expect(run_cell(page, f'check("{NAME}")')).not_to_contain_text("Save before")
        expect(verdict).to_contain_text(f"{NAME}: passed.")
    printed = run("make", "grade", "A=a5", cwd=desk.root, env=desk.env)
    assert f"{points_of(NAME):g} of 40 public points" in printed


def test_the_notebooks_commands_work_in_the_launchers_terminal(tmp_path):
    desk = Desk(tmp_path / 'l\'été "labs"')
    desk.env = make_environment(desk)
    desk.save(with_answers(NAME))
    # As in a new terminal, the environment is not active.
    desk.env["PATH"] = os.defpath
    (desk.root / "random.py").write_text("raise SystemExit('random.py was run')")
    log = tmp_path / "log"
    commands = "make grade A=a5; make submit A=a5; labgrade grade a5; echo finished"
    with make_lab(desk, tmp_path / "home") as (page, open_notebook):
        open_notebook(desk.folder.name)  # which also shows its folder in the file browser
        page.get_by_title("New Launcher").first.click()
        page.locator(".jp-LauncherCard", has_text="Terminal").click()
        expect(page.locator(".lm-TabBar-tab.jp-mod-current")).not_to_contain_text("Launcher")
        with page.expect_response(lambda response: "/api/terminals" in response.url):
            page.locator(".jp-Terminal .xterm-screen").click()
        page.keyboard.type(f"({commands}) > {log} 2>&1\n")
        deadline = time.monotonic() + 120
        while not (log.exists() and "finished" in log.read_text()):
            assert time.monotonic() < deadline
            page.wait_for_timeout(200)
    printed = log.read_text()
    assert printed.count(f"{points_of(NAME):g} of 40 public points") == 3, printed
    assert "Wrote build/submissions/a5_gridworld.zip" in printed and "make[" not in printed


DEVICE = 'device = "cuda" if torch.cuda.is_available() else "cpu"'
ON_DEVICE = """def soft_targets(logits, temperature):
    return torch.softmax(logits.to(device) / temperature, dim=-1)"""


def test_the_usual_device_line_from_the_notebook_to_gradescope(tmp_path):
    assignment, desk = COURSE.assignment("a4"), Desk(tmp_path / "course")
    desk.env = make_environment(desk)
    path = desk.root / "assignments" / assignment.name / assignment.notebook.name
    notebook = solved("a4").answer("soft_targets", blank(assignment).source("soft_targets"))
    path.write_bytes(bytes(notebook.add("# my own cell")))
    shutil.copy(path, path.with_name("copy.ipynb"))
    with make_lab(desk, tmp_path / "home") as (page, open_notebook):
        open_notebook(assignment.name)
        run_cell(page, "check = checker(")
        run_cell(page, "import torch.nn.functional as F")
        run_cell(page, "# my own cell", DEVICE)
        run_cell(page, "def soft_targets(", ON_DEVICE)
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.keyboard.press("ControlOrMeta+s")
        verdict = run_cell(page, 'check("soft_targets")')
        expect(verdict).to_contain_text("soft_targets: passed.")
        page.screenshot(path=tmp_path / "passed.png")

        open_notebook(assignment.name, "copy")
        expect(page.locator(".jp-Notebook")).to_have_count(1)
        run_cell(page, "check = checker(")
        expect(page.locator(".jp-InputPrompt", has_text="[1]")).to_have_count(1)
        verdict = run_cell(page, 'check("soft_targets")')
        expect(verdict).to_contain_text("This is copy.ipynb, a copy that is not the one graded")
        page.screenshot(path=tmp_path / "copy.png")
    assert DEVICE in "".join(json.loads(path.read_bytes())["cells"][-1]["source"])
    assert "40 of 40" in run("make", "grade", "A=a4", cwd=desk.root, env=desk.env)
    submitted = run("make", "submit", "A=a4", cwd=desk.root, env=desk.env)
    assert "40 of 40" in submitted and "copy.ipynb" in submitted.strip().split("\n")[-1]
    labgrade("gradescope", "a4", cwd=COURSE.root)
    upload = desk.root / "build" / "submissions" / f"{assignment.name}.zip"
    with Gradescope(COURSE.build / "gradescope" / upload.name) as machine:
        assert machine.grade({upload.name: upload.read_bytes()}).score == 100
