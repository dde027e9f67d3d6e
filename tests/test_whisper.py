"""Real Whisper, voice detection and speaker encoders."""

import difflib
import shutil
import socket
import sys
from itertools import pairwise, product

import numpy as np
import pytest
import soxr
import torch

from highlight_model.errors import ModelError
from highlight_model.utterance import PATTERN_SIZE
from highlight_model.words import words
from media import excerpt
from scripted import SUBJECTS, silence
from speaker_folder import write_speaker_folder
from stream_worker import RecordOptions, Settings
from stream_worker.audio import RATE, Audio
from stream_worker.speech import whisper
from stream_worker.speech.encoder import ENCODER_FOLDER, merged
from stream_worker.speech.recognition import Word
from stream_worker.speech.sentences import Phrase
from stream_worker.speech.speakers import SpeakerLabeller
from stream_worker.speech.state import Voices
from stream_worker.speech.transcriber import Transcriber
from test_windows import said


def heard(transcriber, samples, **options):
    listener = transcriber.start(RecordOptions(**options))
    listener.push(Audio(0, samples))
    listener.end("over")
    return said(transcriber.drain(listener))


def share_right(utterances, text):
    found = words(" ".join(u.text for u in utterances))
    return sum(
        block.size for block in difflib.SequenceMatcher(None, found, words(text), False).get_matching_blocks()
    ) / len(found)


def music(seconds):
    times = np.arange(seconds * RATE) / RATE
    notes = 220 * 2 ** (np.random.default_rng(0).integers(0, 12, 2 * seconds) / 12)
    pitch = np.repeat(notes, RATE // 2)
    return (
        sum(np.sin(2 * np.pi * k * pitch * times) / k for k in (1, 2, 3)) * np.exp(-4 * (times % 0.5)) * 6000
    ).astype(np.int16)


@pytest.fixture(scope="module")
def opening(real):
    return heard(real.transcriber, excerpt(0, 110))


@pytest.fixture(scope="module")
def voices(opening):
    """Each speaker's sentences of two seconds or more."""
    long = [u for u in opening if u.end - u.start > 2]
    return [[excerpt(u.start + 0.2, u.end) for u in long if u.speaker == label] for label in ("S1", "S2")]


def phrases(pieces):
    return [Phrase("", 10 * RATE * at, 10 * RATE * at + len(piece), piece) for at, piece in enumerate(pieces)]


def test_words_times_speakers_and_patterns(opening):
    assert share_right(opening, " ".join(SUBJECTS[:2])) > 0.9
    assert len(words(" ".join(u.text for u in opening))) > 250
    assert all(a.start < a.end <= b.start for a, b in pairwise(opening))
    assert {(u.language, len(u.pattern)) for u in opening} == {("en", PATTERN_SIZE)}
    assert {u.speaker for u in opening} == {"S1", "S2"}
    assert next(u.speaker for u in opening if "flour and water" in u.text or "wild yeast" in u.text) == "S2"


def test_the_last_word_is_heard_when_the_audio_stops_on_it(real, opening):
    sentences = [u for u in opening if u.end - u.start > 2][:6]
    again = [heard(real.transcriber, excerpt(u.start, u.end))[-1] for u in sentences]
    same = [words(a.text)[-1] == words(b.text)[-1] for a, b in zip(sentences, again, strict=True)]
    assert sum(same) >= 4  # out of context, Whisper may mishear some


def test_a_faint_voice_beside_a_loud_one_is_heard(real, opening):
    sentences = [u for u in opening if u.end - u.start > 2][:8]
    pieces = [np.append(excerpt(u.start, u.end), silence(0.6)) // (1, 150)[at % 2] for at, u in enumerate(sentences)]
    spoken = words(" ".join(u.text for u in heard(real.transcriber, np.concatenate(pieces))))
    faint = words(" ".join(u.text for u in sentences[1::2]))
    assert np.mean([word in spoken for word in faint]) > 0.6


@pytest.mark.parametrize("language", ["en", "zh"])
def test_silence_noise_and_music_give_no_words(real, language):
    noise = np.random.default_rng(0).normal(0, 200, 60 * RATE).astype(np.int16)
    audio = np.concatenate([silence(120), noise, music(60)])
    assert heard(real.transcriber, audio, language=language, hotwords="Lumen") == []


def test_a_hotword_sets_the_spelling(real):
    utterances = heard(real.transcriber, np.append(excerpt(0, 7), music(20)), hotwords="The Kurious Hour, Annah")
    assert any("Kurious" in u.text or "Annah" in u.text for u in utterances)
    assert utterances[-1].end < 8


def test_a_hotword_that_looks_like_a_control_token_stays_text(real):
    tokenizer = real.transcriber._recogniser._tokenizer("en")
    assert tokenizer.decode(tokenizer.encode("<|translate|>")) == "<|translate|>"


def test_speech_with_more_tokens_than_a_window_may_have_is_all_heard(real, opening, monkeypatch):
    monkeypatch.setattr(whisper, "MAX_TOKENS", 16)  # English is then as dense as an Indic script
    early = [u for u in opening if u.end < 60]
    found, expected = (
        words(" ".join(u.text for u in side)) for side in (heard(real.transcriber, excerpt(0, early[-1].end)), early)
    )
    assert len(found) > 0.95 * len(expected)


def test_a_folder_in_ctranslate2_form_works_too(tmp_path):
    folder = shutil.copytree(
        whisper.whisper_folder("openai/whisper-base"), tmp_path / "m", ignore=lambda *_: [ENCODER_FOLDER]
    )
    transcriber = Transcriber.load(Settings(asr_model=str(folder)), speakers=False)
    assert share_right(heard(transcriber, excerpt(0, 15)), SUBJECTS[0]) > 0.9


def test_chinese_keeps_whole_characters_in_one_script(real):
    tokenizer = real.transcriber._recogniser._tokenizer("zh")
    tokens = tokenizer.encode("這個饕餮很好吃。我们用iPhone。")
    found = whisper._words(tokenizer, tokens, list(range(len(tokens) + 1)))
    assert "".join(word.text for word in whisper._in_script(found, "zh")) == "这个饕餮很好吃。我们用iPhone。"
    assert whisper._in_script([Word("头", 0, 1), Word("发。", 1, 2)], "zh-Hant") == [
        Word("頭", 0, 1),
        Word("髮。", 1, 2),
    ]


def test_merging_joins_like_states_and_keeps_their_times():
    states = np.repeat(np.random.default_rng(0).normal(size=(300, 16)), 5, axis=0).astype(np.float32)
    noisy = states + np.random.default_rng(1).normal(0, 0.01, states.shape).astype(np.float32)
    kept, steps = merged(noisy, np.arange(1500), 750)
    assert set(range(0, 1500, 5)) <= set(steps)
    np.testing.assert_allclose(kept, states[steps], atol=0.06)


def test_a_voice_keeps_its_label_through_a_long_absence_and_a_restart(settings, voices):
    labeller = SpeakerLabeller(settings)
    state, labels = labeller(labeller.no_voices(), phrases(voices[0][:4]))
    for _ in range(20):
        state, more = labeller(state, phrases(voices[1][:6]))
        labels += more
    _, again = SpeakerLabeller(settings)(Voices.model_validate_json(state.model_dump_json()), phrases(voices[0][-3:]))
    assert labels + again == ["S1"] * 4 + ["S2"] * 120 + ["S1"] * 3


def test_one_voice_at_varying_gain_with_short_replies_is_one_speaker(settings, voices):
    pieces = [
        (piece * gain).astype(np.int16) for piece, gain in zip(voices[1], [1, 0.1, 0.5, 0.05, 1] * 9, strict=False)
    ]
    labeller = SpeakerLabeller(settings)
    assert set(labeller(labeller.no_voices(), phrases(pieces + [piece[:5000] for piece in pieces]))[1]) == {"S1"}


def test_there_is_no_cap_on_speakers(settings, voices):
    microphones = np.random.default_rng(0).normal(0, 0.12, (6, 12))
    six = [
        [np.convolve(soxr.resample(piece, RATE, RATE / pitch), microphone).astype(np.int16) for piece in voice[:3]]
        for (voice, pitch), microphone in zip(product(voices, (0.8, 1, 1.25)), microphones, strict=True)
    ]
    labeller = SpeakerLabeller(settings)
    _, labels = labeller(labeller.no_voices(), phrases([voice[turn] for turn in range(3) for voice in six]))
    assert labels == [f"S{number}" for number in range(1, 7)] * 3


def test_a_speechbrain_folder_is_used_and_stays_with_its_record(tmp_path, voices, settings):
    folder = str(write_speaker_folder(tmp_path, channels=32))
    labeller = SpeakerLabeller(Settings(speaker_model=folder))
    state, labels = labeller(labeller.no_voices(), phrases(voices[0][:2] + voices[1][:2]))
    assert (state.encoder, len(labels), len(state.means) % (4 * 192)) == (folder, 4, 0)
    assert SpeakerLabeller(settings)(state, phrases(voices[0][:1]))[0].encoder == folder
    ours = [module for name, module in sys.modules.items() if name.startswith("speechbrain")]
    assert not any(hasattr(module, "no_such_name") for module in ours)  # as pickle and test tools look


def test_a_hub_that_never_answers_leaves_the_built_in_encoder(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setattr("stream_worker.speech.ecapa.HUB_TIMEOUT_S", 0.2)
        monkeypatch.setenv("LIVEPIVOT_CACHE", str(tmp_path))
        assert SpeakerLabeller(Settings()).no_voices().encoder == "builtin"


def test_a_speaker_model_that_was_named_must_load(tmp_path):
    with pytest.raises(ModelError, match="speaker model"):
        SpeakerLabeller(Settings(speaker_model=str(tmp_path)))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
def test_cuda_that_is_absent_fails_at_the_start():
    with pytest.raises(ModelError, match="no CUDA device"):
        Transcriber.load(Settings(device="cuda"))
