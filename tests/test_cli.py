import json
import re
import signal
import subprocess
import sys

import pytest

from conftest import ROOT, cli
from highlight_model.errors import InputError
from media import excerpt, write_media
from scripted import speech
from stream_worker import Settings, events
from stream_worker.records.folder import FolderRecord
from stream_worker.settings import UsageError


def test_detect_saves_a_record_that_decodes_to_the_same_result(show_srt, tmp_path):
    lines = cli("detect", show_srt, "--out", tmp_path / "show", "--json").stdout.splitlines()
    assert (tmp_path / "show" / "events.jsonl").read_text().splitlines() == lines
    again = json.loads(cli("decode", tmp_path / "show", "--json").stdout)
    assert again["data"]["highlights"] == json.loads(lines[-1])["data"]["highlights"]
    assert "--overwrite" in cli("detect", show_srt, "--out", tmp_path / "show", status=1).stderr
    assert "Best moment" in cli("records", "show", tmp_path / "show").stdout


def test_transcribe_reads_standard_input(tmp_path):
    sound = write_media(tmp_path / "a.mp3", excerpt(0, 8), codec="libmp3lame").read_bytes()
    first = json.loads(cli("transcribe", "-", "--json", "--no-speakers", input=sound).stdout.splitlines()[0])
    assert set(first) == {"start", "end", "text", "speaker", "language"}
    assert (first["text"][:5], first["speaker"], first["language"]) == ("Hello", None, "en")


def test_ctrl_c_ends_the_record_cleanly(tmp_path):
    file = write_media(tmp_path / "a.flac", excerpt(0, 120), codec="flac")
    command = [
        sys.executable,
        "-m",
        "stream_worker",
        "detect",
        file,
        "--realtime",
        "--json",
        "--speaker-model",
        "builtin",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        last = events.EVENT.validate_json(process.stdout.readlines()[-1])
    assert (process.returncode, last.data.reason) == (0, "it was stopped by the user")
    assert 0 < last.data.duration < 120


def test_each_failure_is_one_clear_line(tmp_path):
    sound = write_media(tmp_path / "a.wav", excerpt(0, 2), codec="pcm_s16le")
    (tmp_path / "notes.mp3").write_text("no media")
    for arguments, status, cause in [
        ([tmp_path / "missing.mp3"], 1, "no such file"),
        ([write_media(tmp_path / "mute.mp4", None, fps=5)], 1, "has no audio"),
        ([tmp_path / "notes.mp3"], 1, "cannot read"),
        ([sound, "--asr-model", tmp_path / "nowhere"], 1, "cannot load the speech model"),
        ([sound, "--model", tmp_path / "notes.mp3"], 1, "cannot load the highlight weights"),
        ([sound, "--min-length", 50, "--max-length", 40], 2, "must be below"),
        ([sound, "--language", "klingon"], 2, "not a language code"),
    ]:
        done = cli(
            "detect", *arguments, "--json", "--speaker-model", "builtin", "--out", tmp_path / "out", status=status
        )
        assert (done.stdout, done.stderr.count("\n"), cause in done.stderr) == ("", 1, True), done.stderr
    assert not (tmp_path / "out").exists()


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "livepivot.toml"
    file.write_bytes(b'\xef\xbb\xbfmin-length = 1\r\nmax_length = 100\r\ntop = 3\r\nlanguage = "zh_TW"\r\n')
    monkeypatch.setenv("LIVEPIVOT_MAX_LENGTH", "200")
    monkeypatch.setenv("LIVEPIVOT_TOP", "4")
    settings = Settings.load(file, top="5")
    assert (settings.min_length, settings.max_length, settings.top, settings.language) == (1, 200, 5, "zh-Hant")
    file.write_text("mim_length = 1")
    with pytest.raises(UsageError, match="mim_length"):
        Settings.load(file)


def test_commands_that_need_no_model_load_none(show_record):
    for arguments in (["--help"], ["export", show_record], ["records", "show", show_record]):
        imports = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert not re.search(r"\| +(torch|ctranslate2|onnxruntime|librosa)$", imports, re.MULTILINE)
    script = (
        "import stream_worker.service.attach, stream_worker.web.server, sys; print({'torch', 'scipy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_folder_that_a_crash_left_opens_at_its_last_whole_step(real, tmp_path, show_srt):
    found = real.detect(show_srt, out=tmp_path / "show")
    next(event for event in found if isinstance(event, events.Closed))
    record = FolderRecord(tmp_path / "show")
    before = record.utterances(), record.events()
    for name in ("utterances.jsonl", "events.jsonl", "vectors.f16"):
        with (tmp_path / "show" / name).open("a") as log:
            log.write('{"half a')
    assert (record.utterances(), record.events()) == before
    assert len(record.talk(0, len(before[0]))[1]) == len(before[0])
    with pytest.raises(InputError, match="not an empty folder"):
        next(real.detect(show_srt, out=tmp_path))


def test_the_python_examples_in_the_docs_run(site, tmp_path, monkeypatch, show_srt):
    (tmp_path / "show.srt").write_bytes(show_srt.read_bytes())
    write_media(tmp_path / "show.wav", excerpt(40, 75), codec="pcm_s16le")
    site.worker()
    cli(
        "attach", write_media(tmp_path / "coded.wav", speech("code1."), codec="pcm_s16le"), "--id", "show", env=site.env
    )
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    printed = subprocess.check_output([sys.executable, "-c", "\n".join(examples)], text=True)
    assert printed.count("livepivot.record.finalized") == 3
    assert "ourdough" in printed
