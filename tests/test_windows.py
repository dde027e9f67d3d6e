"""The speech stage around a scripted recogniser."""

from itertools import pairwise

import numpy as np
import pytest

import scripted
from scripted import CODE_WORDS, SUBJECTS, silence, speech
from stream_worker import RecordOptions, Settings
from stream_worker.audio import RATE, Audio
from stream_worker.speech.recognition import Recognition, without_loops
from stream_worker.speech.state import SpeechState
from stream_worker.speech.transcriber import Transcriber
from stream_worker.steps import Gap, Heard


def steps_of(transcriber, pieces):
    listener, steps = transcriber.start(RecordOptions()), []
    for piece in pieces:
        listener.push(piece)
        steps += transcriber.drain(listener)
    listener.end("over")
    return steps + list(transcriber.drain(listener))


def said(steps):
    return [utterance for step in steps if isinstance(step, Heard) for utterance in step.utterances]


@pytest.mark.parametrize("batch", [1, 8])
def test_every_sentence_is_heard_whatever_the_pauses(batch):
    sentences = [f"Mostly by watching for {code}" for code in CODE_WORDS[:20]]
    audio = np.concatenate(
        [speech(text, pause) for text, pause in zip(sentences, np.linspace(0.2, 5, 20), strict=True)]
    )
    assert [u.text for u in said(steps_of(scripted.transcriber(Settings(batch=batch)), [Audio(0, audio)]))] == sentences


def test_ten_minutes_with_no_pause_or_punctuation_stay_bounded(settings):
    text = "the dough has not fermented long " * 320
    utterances = said(steps_of(scripted.transcriber(settings), [Audio(0, speech(text))]))
    assert " ".join(u.text for u in utterances) == text.strip()
    assert max(u.end - u.start for u in utterances) <= 15.5


def test_no_window_is_cut_inside_a_word_that_a_pause_follows(settings):
    text = " ".join(SUBJECTS[at] for at in np.random.default_rng(0).integers(0, 7, 60))
    assert " ".join(u.text for u in said(steps_of(scripted.transcriber(settings), [Audio(0, speech(text))]))) == text


def test_speech_waits_no_longer_than_the_setting():
    steps = steps_of(scripted.transcriber(Settings(max_wait=10)), [Audio(0, np.append(speech("code1."), silence(60)))])
    assert next(step.position for step in steps if said([step])) <= 11.1


def test_after_three_hours_times_are_as_exact_as_at_first(settings):
    period = np.append(speech("code1.", 0), silence(600))[: 600 * RATE]
    random = np.random.default_rng(0)

    def pieces():
        for turn in range(19):
            edges = [0, *sorted(random.integers(0, len(period), 30)), len(period)]
            yield from (Audio(turn * len(period) + a, period[a:b]) for a, b in pairwise(edges))

    ends = [u.end for u in said(steps_of(scripted.transcriber(settings), pieces()))]
    assert ends == pytest.approx([600 * turn + 0.288 for turn in range(19)], abs=0.002)


def test_missing_audio_is_a_gap_and_repeated_audio_is_ignored(settings):
    first, second = speech("code1."), speech("code2.")
    pieces = [Audio(0, first), Audio(0, first), Audio(40 * RATE, second), Audio(0, first), Audio(40 * RATE, second)]
    steps = steps_of(scripted.transcriber(settings), pieces)
    assert [(u.text, u.end) for u in said(steps)] == [("code1.", 0.288), ("code2.", 40.288)]
    assert [(step.start, step.position) for step in steps if isinstance(step, Gap)] == [(0.82, 40.0)]


def test_resuming_after_any_step_gives_the_same_steps():
    transcriber = scripted.transcriber(Settings(batch=1))
    audio = np.concatenate([speech(SUBJECTS[1]), silence(70), speech(SUBJECTS[3])])
    expected, listener, done = steps_of(transcriber, [Audio(0, audio)]), transcriber.start(RecordOptions()), 0
    for at in range(0, len(audio), RATE):
        listener.push(Audio(at, audio[at : at + RATE]))
        if new := list(transcriber.drain(listener)):
            done += len(new)
            resumed = transcriber.resume(SpeechState.model_validate_json(listener.state.model_dump_json()))
            resumed.push(Audio(0, audio))
            resumed.end("over")
            assert list(transcriber.drain(resumed)) == expected[done:]


def test_speech_that_the_recogniser_skips_is_decoded_again(settings):
    def stops_early(requests):
        return [Recognition(result.words[:50], "en", True) for result in scripted.recogniser(requests)]

    transcriber = Transcriber(settings, stops_early, scripted.detector, None, None)
    assert " ".join(u.text for u in said(steps_of(transcriber, [Audio(0, speech(SUBJECTS[1]))]))) == SUBJECTS[1]


def test_a_window_whose_words_jump_ahead_is_decoded_again_without_doubling_them(settings):
    def jumps(requests):
        results = scripted.recogniser(requests)
        for words in (result.words for result in results if len(result.words) > 60):
            words[10:] = [early._replace(text=late.text) for early, late in zip(words[10:], words[-5:], strict=False)]
        return results

    transcriber = Transcriber(settings, jumps, scripted.detector, None, None)
    assert " ".join(u.text for u in said(steps_of(transcriber, [Audio(0, speech(SUBJECTS[1]))]))) == SUBJECTS[1]


def test_loops_are_cut_and_real_repeats_stay():
    assert without_loops([1, 2, *[7] * 40, 3]) == [1, 2, 7, 3]
    assert without_loops([1, *[4, 5, 6] * 12]) == [1, 4, 5, 6]
    assert without_loops([1, 8, 9, 8, 9, 8, 2]) == [1, 8, 9, 8, 9, 8, 2]
    assert without_loops([]) == []
