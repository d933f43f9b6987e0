"""Render docs/report.png, the README's picture, from the reference run. It needs chromium on PATH.

python docs/render_picture.py [RUN]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from crossberg.report.html import render_html
from crossberg.results import runfile

DOCS_DIRECTORY = Path(__file__).parent
FRAGMENT = "#answer?engines=spark,trino"


def render_picture(run_path: Path, picture_path: Path) -> None:
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        report_path = Path(directory, "report.html")
        report_path.write_text(render_html(runfile.read(run_path)), encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(report_path.as_uri() + FRAGMENT)
        page.wait_for_selector("main .headline")
        page.screenshot(path=picture_path)


if __name__ == "__main__":
    run_path = Path(sys.argv[1]) if sys.argv[1:] else DOCS_DIRECTORY.parent / "reports"
    render_picture(run_path, DOCS_DIRECTORY / "report.png")
