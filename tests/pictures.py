"""Retake the README's pictures from the demo: `make pictures`."""

import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin

from playwright.sync_api import sync_playwright

from replaylog.demo.agent import script
from tests.demo_server import running_demo

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"


def main():
    chromium = shutil.which("chromium") or sys.exit("The pictures need chromium on PATH.")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_demo([sys.executable, "-m", "replaylog"], Path(folder)) as link,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        page = browser.new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=1.5)
        page.goto(link)
        page.goto(urljoin(link, f"/evals/{script()['runs']['support-v2']['id']}/?show=failing"))
        page.screenshot(path=IMAGES / "results.png")
        page.goto(urljoin(link, page.get_by_role("link", name="Exchange a helmet").first.get_attribute("href")))
        page.screenshot(path=IMAGES / "conversation.png")


if __name__ == "__main__":
    main()
