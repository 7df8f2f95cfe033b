"""Reading a report's page: its data, and the page itself in a browser."""

import base64
import gzip
import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest


def overview_of(path):
    return json.loads(re.search(r'id="overview">(.*?)</script>', Path(path).read_text(encoding="utf-8"))[1])


def blocks_of(path):
    """What the page unpacks for each system or audit, by its id."""
    found = re.findall(r'id="block-(.+?)">(.*?)</script>', Path(path).read_text(encoding="utf-8"))
    return {name: json.loads(gzip.decompress(base64.b64decode(block))) for name, block in found}


@contextmanager
def chromium():
    """The one that is installed, since Playwright's own would be a download."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("DIALOGLUE_REQUIRE_BROWSER") == "1" else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
