"""On real Kafka and Redis."""

import asyncio
import json
import signal
import urllib.error
import urllib.request

import av
import numpy as np
import pytest
from aiokafka.admin import RecordsToDelete

from conftest import cli
from deploy import stack
from deployment import chunks, interleaved, undisturbed, until
from media import excerpt, write_media
from scripted import CODE_WORDS, POISON, SUBJECTS, silence, speech
from stream_worker import RecordOptions, events
from stream_worker.audio import RATE
from stream_worker.service import kafka
from stream_worker.service.chunks import Chunk

TALK = speech(" ".join(SUBJECTS[1:3]))
SHORT = speech(SUBJECTS[5])[: 40 * RATE]


def text_of(site, id):
    return " ".join(utterance.text for utterance in site.store.record(id).utterances())


def fetch(port, path):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}{path}").read().decode()
    except urllib.error.URLError as error:
        return str(getattr(error, "code", "refused"))


async def test_real_speech_through_the_service_equals_detect(site, real, tmp_path):
    file = write_media(tmp_path / "show.flac", excerpt(0, 290), codec="flac")
    site.worker(real=True)
    assert cli("attach", file, "--id", "show", "--meta", "room=7", env=site.env).stdout == "show\n"
    lines = cli("events", "--id", "show", "--json", env=site.env).stdout.splitlines()
    served, local = [events.EVENT.validate_json(line) for line in lines], list(real.detect(file))
    assert [event.type for event in served] == [event.type for event in local]
    assert next(event for event in served if isinstance(event, events.Closed)).data.position < 280
    for ours, theirs in zip(served[-1].data.highlights, local[-1].data.highlights, strict=True):
        assert (ours.start, ours.end) == pytest.approx((theirs.start, theirs.end), abs=6)

    assert json.loads(cli("records", "--json", env=site.env).stdout)["meta"] == {"room": "7"}
    assert "has ended" in cli("attach", file, "--id", "show", env=site.env, status=1).stderr
    printed = json.loads(cli("decode", "show", "--top", 1, "--json", env=site.env).stdout)
    assert (len(printed["data"]["highlights"]), site.store.record("show").state().revision) == (1, 1)
    cli("decode", "show", "--top", 1, "--publish", env=site.env)
    assert (await site.events("show"))[-1].data.revision == 2
    assert len(json.loads(cli("records", "show", "show", "--json", env=site.env).stdout)["highlights"]) == 1

    cli("records", "delete", "show", env=site.env)
    await site.send(*chunks("show", excerpt(0, 10)))
    assert isinstance((await site.events("show"))[-1], events.Deleted)
    assert site.store.redis.keys(f"{site.settings.prefix}:record:*") == [site.store.key("show").encode()]
    assert "deleted" in cli("export", "show", env=site.env, status=1).stderr


async def test_records_do_not_mix_and_a_backlog_starves_nobody(site, fake):
    audio = {f"r{n}": np.concatenate([speech(CODE_WORDS[n]), SHORT, speech(CODE_WORDS[n])]) for n in range(15)}
    audio["r0"], port = TALK, stack.free_port()
    await site.send(
        *chunks("behind", np.tile(TALK, 15), 20), *interleaved(*(chunks(*item, 5) for item in audio.items()))
    )
    worker = site.worker(metrics_port=port)
    await site.events("behind")
    order = [message.key for message in sorted(await site.messages(site.topics.events), key=lambda m: m.timestamp)]
    assert order[-1] == b"behind"
    published = await site.distinct_events()
    for id, samples in audio.items():
        assert published[id] == undisturbed(fake, id, samples)
        assert {word for word in text_of(site, id).split() if word in CODE_WORDS} <= {f"code{id[1:]}."}

    assert (fetch(port, "/healthz"), fetch(port, "/readyz")) == ("ok\n", "ok\n")
    assert 'livepivot_events_total{type="livepivot.record.finalized"} 16.0' in fetch(port, "/metrics")
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 0
    assert [path.name for path in site.folder.iterdir()] == ["workers.log"]


async def test_bad_messages_and_a_poisoned_record_harm_no_other(site, fake):
    good = Chunk(0).headers()
    bad = {
        "position": (b"a", b"", [("rate", b"16000"), ("channels", b"1")]),
        "rate": (b"a", b"", [*good, ("rate", b"5")]),
        "whole 16-bit samples": (b"a", b"\0", good),
        "limited to": (b"a", bytes(990_000), good),
        "no record id": (b"a b/", b"", good),
        "is no record id": (None, b"", good),
        "options": (b"a", b"", [*good, ("options", b'{"colour": 1}')]),
        "min_length": (b"a", b"", [*good, ("options", b'{"min_length": 5000}')]),
        "jumps": (b"a", b"", [*good, ("position", b"9" * 14)]),
    }
    poisoned = np.concatenate([SHORT, speech(POISON)])
    await site.send(
        *bad.values(), *interleaved(chunks("a", TALK), chunks("p", poisoned)), ("a", Chunk(len(TALK), b"\1\0" * 99))
    )
    site.worker()
    assert [event.encode() for event in await site.events("a")] == undisturbed(fake, "a", TALK)
    assert "the model threw" in (await site.events("p"))[-1].data.reason
    assert "failed" in cli("events", "--id", "p", env=site.env, status=1).stderr
    reasons = [dict(message.headers)["reason"].decode() for message in await site.messages(site.topics.dead)]
    assert len(reasons) == len(bad) + 2
    assert all(any(part in reason for reason in reasons) for part in (*bad, "has ended", "the model threw"))


async def test_gaps_time_outs_and_rollovers_lose_no_audio(site):
    site.worker(idle_end=3, rollover=200)
    whole = chunks("gap", TALK[: 150 * RATE])
    await site.send(*whole[:20], *whole[10:20], *whole[35:])
    result = (await site.events("gap"))[-1].data
    assert ([(gap.start, gap.end) for gap in result.gaps], result.duration) == ([(40, 70)], 150)

    first, second = speech("code1. code2."), speech("code3.")
    options = RecordOptions(started_at="2027-01-04T18:00:00Z", meta={"room": "7"})
    await site.send(*chunks("quiet", first, end=None, options=options))
    assert "no audio arrived" in (await site.events("quiet"))[-1].data.reason
    await site.send(*chunks("quiet", second, start=600 * RATE))
    started = (await site.events("quiet~2"))[0].data
    assert (started.previous, started.started_at.minute, started.meta) == ("quiet", 10, {"room": "7"})
    assert (text_of(site, "quiet"), text_of(site, "quiet~2")) == ("code1. code2.", "code3.")

    endless = np.concatenate([np.append(speech(code), silence(10))[: 10 * RATE] for code in CODE_WORDS[:50]])
    await site.send(*chunks("channel", endless))
    durations = [(await site.events(id))[-1].data.duration for id in ("channel", "channel~2", "channel~3")]
    assert durations == [200, 200, 100]
    assert " ".join(text_of(site, id) for id in ("channel", "channel~2", "channel~3")).split() == CODE_WORDS[:50]


async def test_audio_that_expired_unread_is_a_reported_gap(site):
    await site.send(*chunks("late", SHORT))
    async with kafka.admin(site.settings) as admin:
        await admin.delete_records({kafka.partition_of(site.topics.audio, "late", 2): RecordsToDelete(5)})
    site.worker()
    finalized = (await site.events("late"))[-1]
    assert [(gap.start, gap.end) for gap in finalized.data.gaps] == [(0, 10)]


async def test_ended_records_go_after_the_retention(site):
    worker = site.worker()
    await site.send(*chunks("old", SHORT), *chunks("going", SHORT, end=None))
    await site.events("old")
    await until(lambda: "going" in site.store.ids())
    worker.terminate()
    site.worker("detect", retention=1e-9)
    await until(lambda: site.store.ids() == ["going"])


async def test_a_live_record_whose_last_audio_expired_still_ends(site):
    worker = site.worker()
    sent = chunks("stranded", TALK[: 50 * RATE], end=None)
    await site.send(*sent)
    await until(lambda: "stranded" in site.store.ids() and site.store.record("stranded").state().utterances)
    worker.terminate()
    worker.wait()
    async with kafka.admin(site.settings) as admin:
        await admin.delete_records({kafka.partition_of(site.topics.audio, "stranded", 2): RecordsToDelete(len(sent))})
    site.worker(idle_end=1)
    assert "expired" in (await site.events("stranded"))[-1].data.reason


async def test_a_linked_record_is_cut_from_its_own_part_of_the_media(site, tmp_path):
    sound = np.concatenate([silence(130), speech(SUBJECTS[1])[: 125 * RATE]])
    site.worker(rollover=130)
    cli("attach", write_media(tmp_path / "a.wav", sound, codec="pcm_s16le"), "--id", "long", env=site.env)
    await site.events("long~2")
    clip = json.loads(cli("clips", "long~2", "--out", tmp_path / "clips", "--top", 1, "--json", env=site.env).stdout)
    assert clip["end"] < 126
    with av.open(clip["file"]) as container:
        assert max(abs(frame.to_ndarray()).max() for frame in container.decode(audio=0)) > 0.001


async def test_an_attach_that_died_resumes_its_record(site, tmp_path):
    file = write_media(tmp_path / "talk.wav", TALK, codec="pcm_s16le")
    await site.send(*chunks("again", TALK[: 70 * RATE], end=None))
    site.worker()
    assert "resuming" in cli("attach", file, "--id", "again", env=site.env).stderr
    assert not (await site.events("again"))[-1].data.gaps
    assert text_of(site, "again") == " ".join(SUBJECTS[1:3])


async def test_a_record_that_redis_lost_fails_and_its_audio_goes_on(site):
    site.worker()
    messages = chunks("lost", TALK)
    await site.send(*messages[:70])
    await until(lambda: "lost" in site.store.ids() and site.store.record("lost").state().utterances > 25)
    await asyncio.sleep(3)
    site.store.redis.delete(*site.store.redis.keys(f"{site.settings.prefix}:*"))
    await site.send(*messages[70:])
    found = await site.events("lost")
    assert isinstance(found[-1], events.Failed)
    assert "lost" in found[-1].data.reason
    assert (await site.events("lost~2"))[0].data.previous == "lost"
    assert text_of(site, "lost~2").endswith("Now we know thousands.")
    assert "error: Redis has lost" in site.log()


def test_unreachable_servers_get_one_clear_message(site, tmp_path):
    file, nowhere = write_media(tmp_path / "a.wav", SHORT, codec="pcm_s16le"), f"127.0.0.1:{stack.free_port()}"
    for command in (["attach", file], ["worker"], ["events"]):
        (line,) = cli(*command, "--kafka", nowhere, status=1).stderr.splitlines()
        assert line.startswith(f"error: cannot reach Kafka at {nowhere}")
    (line,) = cli("records", "--redis", f"redis://:hunter2@{nowhere}", status=1).stderr.splitlines()
    assert line.startswith(f"error: cannot use Redis at {nowhere}")
    assert "hunter2" not in line
