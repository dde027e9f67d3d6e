from contextlib import suppress

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from highlight_model.errors import InputError
from media import counting_tone, second_heard, timeline
from stream_worker import RecordOptions
from stream_worker.audio import RATE
from stream_worker.service.backlog import Arrival, Backlog
from stream_worker.service.chunks import Chunk, Converter

names = st.sampled_from(["position", "rate", "channels", "end", "options", "other"])
values = st.none() | st.binary(max_size=8) | st.integers(-1, 50_000).map(lambda n: str(n).encode())


@given(st.none() | st.binary(max_size=16), st.lists(st.tuples(names, values), max_size=3))
def test_any_message_is_a_usable_chunk_or_is_refused(pcm, changes):
    with suppress(InputError):
        chunk = Chunk.parse(pcm, [*Chunk(0).headers(), *changes])
        assert all(audio.position >= 0 and audio.samples.dtype == np.int16 for audio in Converter()(chunk))


@given(st.integers(0, 2**40), st.dictionaries(st.text(max_size=5), st.text(max_size=20), max_size=3))
def test_a_chunk_reads_back(position, meta):
    chunk = Chunk(position, b"\1\0\2\0", 44_100, 2, "结束", RecordOptions(meta=meta, language="zh-TW"))
    assert Chunk.parse(chunk.pcm, chunk.headers()) == chunk


@pytest.mark.parametrize("rate", [8000, 44_100, 48_000])
def test_other_rates_keep_their_times_through_repeats_and_gaps(rate):
    stereo = np.repeat(soxr.resample(counting_tone(0, 30), RATE, rate), 2)
    size, convert = 7001, Converter()
    pieces = [Chunk(at, stereo[2 * at : 2 * (at + size)].tobytes(), rate, 2) for at in range(0, 30 * rate, size)]
    sent = pieces[:10] + pieces[3:12] + pieces[20:]
    whole = timeline([audio for chunk in sent for audio in convert(chunk)] + convert.flush())
    assert len(whole) == pytest.approx(30 * RATE, abs=2)
    assert [second_heard(whole, at) for at in (0.5, 29.02, 29.75)] == [0, 29, 29]


def test_a_backlog_keeps_its_order_when_it_spills():
    backlog, taken = Backlog(), []
    for offset in range(100):
        backlog.append(Arrival(Chunk(offset, bytes(32_000)), offset, 0))
        while backlog.first and offset % 33 == 0:
            taken.append(backlog.first.offset)
            backlog.pop()
    assert (taken, backlog.size) == (list(range(100)), 0)
