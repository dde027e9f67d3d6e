"""Edits, and the page in a real browser."""

import os
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from itertools import pairwise

import pytest
from playwright.sync_api import expect, sync_playwright

from conftest import cli, or_skip
from deploy import stack
from highlight_model.errors import InputError
from media import spoken, write_media
from scripted import SUBJECTS, speech
from stream_worker.records.folder import FolderRecord
from stream_worker.records.review import Edit, apply_edit, reviewed

MARKUP = "<img src=x onerror=document.title='broken'></script> is text."


@pytest.fixture
def record(show_record, tmp_path):
    return FolderRecord(shutil.copytree(show_record, tmp_path / "show"))


@contextmanager
def serving(*arguments, **env):
    port = stack.free_port()
    command = [sys.executable, "-m", "stream_worker", "serve", *arguments, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | env) as server:
        try:
            assert b"The page is at" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def status(url, data=None, **headers):
    try:
        return urllib.request.urlopen(
            urllib.request.Request(url, data, {k.replace("_", "-"): v for k, v in headers.items()})
        ).status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.fixture
def page():
    with or_skip():
        chromium = stack.program("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def test_edits_leave_the_output_alone_and_survive_a_new_decode(record):
    original = record.result()
    first, second, third, *_ = original.highlights
    apply_edit(record, Edit(id=first.id, title="Bread", end=second.start + 20))
    apply_edit(record, Edit(id=third.id, verdict="rejected"))
    assert record.result() == original
    for _ in range(2):
        highlights = reviewed(record).highlights
        assert next(h.end for h in highlights if h.title == "Bread") == pytest.approx(second.start + 15, abs=5)
        assert all(a.end <= b.start for a, b in pairwise(highlights))
        assert not any(h.start < third.end and h.end > third.start for h in highlights)
        assert all(h.start <= h.moment.start < h.moment.end <= h.end for h in highlights)
        if record.result().revision == 1:
            cli("decode", record.path, "--max-length", 45, "--publish")
    assert record.result().revision == 2


def test_an_edit_can_be_taken_back_and_must_hold_a_sentence(record):
    before = reviewed(record)
    apply_edit(record, Edit(id=before.highlights[0].id, verdict="rejected"))
    apply_edit(record, Edit(id=before.highlights[0].id, verdict=None))
    assert reviewed(record) == before
    with pytest.raises(InputError, match="no sentence"):
        apply_edit(record, Edit(id="new", start=50, end=40))


def test_other_sites_and_strangers_are_kept_out(record):
    edit = b'{"id": "h1", "title": "x"}'
    with serving(record.path) as url:
        api = f"{url}/api/records/show"
        assert status(api) == 200
        assert status(api, Host="attacker.example") == 403
        assert status(api, Sec_Fetch_Site="cross-site") == 403
        assert status(f"{api}/edits", edit, Content_Type="application/json", Origin="http://127.0.0.1:1") == 403
        assert status(f"{api}/edits", edit, Content_Type="text/plain") == 415
        assert status(f"{url}/api/records/..%2Fshow") == 404
    assert record.document("edits") is None
    assert "needs a token" in cli("serve", record.path, "--host", "0.0.0.0", status=2).stderr
    with serving(record.path, LIVEPIVOT_TOKEN="s" * 16) as url:
        assert [status(f"{url}/api/records", Authorization=f"Bearer {letter * 16}") for letter in "xs"] == [401, 200]


def test_an_editor_works_from_the_keyboard(fake, page, tmp_path):
    video = write_media(tmp_path / "show.mkv", speech(" ".join(SUBJECTS)), fps=2, codec="flac")
    list(fake.detect(video, out=tmp_path / "records" / "show"))
    record = FolderRecord(tmp_path / "records" / "show")
    best, second = sorted(record.result().highlights, key=lambda highlight: -highlight.interest)[:2]
    with serving(tmp_path / "records") as url:
        page.goto(url)
        page.get_by_role("link", name="show").click()
        expect(page.locator("#highlights h3").first).to_have_text(best.title)
        page.keyboard.press("j")
        expect(page.locator("#transcript .cursor")).to_be_in_viewport()
        page.locator("#transcript p").nth(40).click()
        deadline = time.monotonic() + 20
        while not 0.2 < page.evaluate("page.playhead") - record.utterances()[40].start < 15:  # it plays from there
            assert time.monotonic() < deadline
        for key in " ]],":
            page.keyboard.press(key)
        page.keyboard.press("t")
        page.keyboard.type("My title\n")
        for key in "jr":
            page.keyboard.press(key)
        expect(page.locator("#highlights .rejected")).to_have_count(1)
        page.locator("#transcript p").first.click()
        page.keyboard.press("n")
        expect(page.locator("#highlights .accepted")).to_have_count(2)
        with page.expect_download() as download:
            page.get_by_role("link", name="Moment").click()
        assert download.value.suggested_filename.endswith(".mp4")
        with page.expect_download() as download:
            page.get_by_label("Export").select_option("csv")
        assert "My title" in download.value.path().read_text("utf-8")
    highlights = {highlight.id: highlight for highlight in reviewed(record).highlights}
    inside = [utterance for utterance in record.utterances() if best.start <= utterance.start < best.end]
    assert (highlights[best.id].start, highlights[best.id].end) == (inside[2].start, inside[-2].end)
    assert second.id not in highlights
    assert min(highlight.start for highlight in highlights.values()) == 0


def test_the_page_follows_a_live_record_and_text_stays_text(real, page, tmp_path):
    utterances = spoken(" ".join(SUBJECTS[1:3]))
    utterances[1] = utterances[1].model_copy(update={"text": MARKUP})
    session = real.session("live")
    session.folder = FolderRecord.create(tmp_path / "live", "live", None)
    session.push_utterances(utterances[:18])
    with serving(tmp_path) as url:
        page.goto(f"{url}/records/live")
        expect(page.locator("#highlights .open")).to_have_count(1)
        session.push_utterances(utterances[18:])
        session.end()
        expect(page.locator("#status")).to_have_text("finalized")
        expect(page.locator("#transcript p")).to_have_count(len(utterances))
        expect(page.locator("#transcript span").nth(1)).to_have_text(MARKUP)

    cli("export", tmp_path / "live", "--format", "html", "--out", tmp_path / "report.html")
    requests = []
    page.goto("about:blank")
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#transcript span").nth(1)).to_have_text(MARKUP)
    assert (page.title(), len(requests)) == ("live · livepivot", 1)
