"""Whisper through faster-whisper and CTranslate2: each window is encoded once, decoded greedily, and aligned."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import opencc
import regex
import scipy.fft
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens
from numpy.typing import NDArray

from highlight_model.cache import converted
from highlight_model.errors import InputError, ModelError, summary
from highlight_model.words import UNSPACED
from stream_worker.audio import FRAME, FRAMES_PER_S, RATE, WINDOW_S, Samples, wave
from stream_worker.speech.encoder import ENCODER_FOLDER, STATES, FastEncoder
from stream_worker.speech.levels import levelled
from stream_worker.speech.recognition import Recognition, Request, Word, without_loops

HOP, FFT = 160, 400  # of Whisper's spectrogram
STATE_SAMPLES = 2 * HOP  # for each encoder state
SURE_CHANCE, SURE_FRAMES = 0.7, 4 * FRAMES_PER_S  # to keep a detected language for the record
MAX_TOKENS = 220  # of one window; with the longest prompt, that fills the decoder
LANES = 2  # a batch is split, since threads do more on windows of their own than together on one
SCRIPTS = {"zh": "t2s", "zh-Hant": "s2t"}

_STARTS_WORD = regex.compile(rf"\s|[{UNSPACED}]")
_AFTER_WORD = regex.compile(rf"[{UNSPACED}，。？！、]$")


class Whisper:
    def __init__(self, name: str, *, threads: int, device: str = "cpu") -> None:
        folder = whisper_folder(name)
        self._lanes = min(threads, LANES) if device == "cpu" else 1
        self._pool, threads = ThreadPoolExecutor(self._lanes), threads // self._lanes
        try:
            compute_type = "int8" if device == "cpu" else "auto"
            self._whisper = WhisperModel(
                str(folder), device, compute_type=compute_type, cpu_threads=threads, num_workers=self._lanes
            )
        except Exception as error:  # it fetches a missing tokenizer from the hub
            raise ModelError(f"cannot load the speech model {name!r}: {summary(error)}") from error
        self._model = self._whisper.model
        self._whisper.hf_tokenizer.encode_special_tokens = True  # a hotword is text, whatever it looks like
        self._fast = FastEncoder(folder, threads) if device == "cpu" and (folder / ENCODER_FOLDER).exists() else None
        self._tokenizer = cache(self._new_tokenizer)
        self._suppressed = get_suppressed_tokens(self._tokenizer("en"), [-1])

    def __call__(self, requests: Sequence[Request]) -> list[Recognition]:
        states, times = zip(*self._pool.map(self._encode, [request.samples for request in requests]), strict=True)
        languages = self._languages(requests, states)
        groups: dict[tuple[str, str | None, int], list[int]] = {}  # CTranslate2 needs prompts of one form in a batch
        for at, (request, (language, _)) in enumerate(zip(requests, languages, strict=True)):
            groups.setdefault((language, request.hotwords, at % self._lanes), []).append(at)
        jobs = [
            self._pool.submit(
                self._decode, np.stack([states[at] for at in group]), [times[at] for at in group], language, hotwords
            )
            for (language, hotwords, _), group in groups.items()
        ]
        heard = dict(zip(chain(*groups.values()), chain(*(job.result() for job in jobs)), strict=True))
        return [replace(heard[at], sure=sure) for at, (_, sure) in enumerate(languages)]

    def _new_tokenizer(self, language: str) -> Tokenizer:
        code = language.removesuffix("-Hant")
        return Tokenizer(self._whisper.hf_tokenizer, self._model.is_multilingual, "transcribe", code)

    def _encode(self, samples: Samples) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Encoder states [state, width], and the sample at which each begins, as far as the audio goes."""
        spectrogram = self._spectrogram(samples)
        if self._fast:
            states, steps = self._fast(spectrogram)
        else:
            encoded = self._model.encode(ctranslate2.StorageView.from_array(spectrogram[None]), to_cpu=True)
            states, steps = np.array(encoded.to(ctranslate2.DataType.float32))[0], np.arange(STATES)
        times = steps * STATE_SAMPLES
        return states, times[times < len(samples)]

    def _spectrogram(self, samples: Samples) -> NDArray[np.float32]:
        """faster-whisper's, in single precision throughout, which is several times quicker."""
        padded = np.pad(levelled(wave(samples)), (0, WINDOW_S * RATE - len(samples)))
        padded = np.pad(padded, FFT // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, FFT)[:-1:HOP]
        spectrum = scipy.fft.rfft(frames * np.hanning(FFT + 1)[:-1].astype(np.float32))
        power = self._whisper.feature_extractor.mel_filters @ (spectrum.real**2 + spectrum.imag**2).T
        levels = np.log10(np.maximum(power, 1e-10))
        return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)

    def _languages(self, requests: Sequence[Request], states: Sequence[NDArray[np.float32]]) -> list[tuple[str, bool]]:
        known: dict[object, str] = {}
        languages = []
        for request, state in zip(requests, states, strict=True):
            if not self._model.is_multilingual and request.language not in (None, "en"):
                raise InputError(f"this speech model knows only English, and the language is {request.language}")
            language = request.language or known.get(request.record) if self._model.is_multilingual else "en"
            if language:
                languages.append((language, True))
                continue
            token, chance = self._model.detect_language(ctranslate2.StorageView.from_array(state[None]))[0][0]
            sure = bool(chance >= SURE_CHANCE and request.voiced.sum() >= SURE_FRAMES)
            languages.append((token[2:-2], sure))
            if sure:
                known[request.record] = token[2:-2]
        return languages

    def _decode(
        self, states: NDArray[np.float32], times: Sequence[NDArray[np.int64]], language: str, hotwords: str | None
    ) -> list[Recognition]:
        tokenizer = self._tokenizer(language)
        prompt = self._whisper.get_prompt(tokenizer, [], without_timestamps=True, hotwords=hotwords)
        results = self._model.generate(
            ctranslate2.StorageView.from_array(states),
            [prompt] * len(states),
            beam_size=1,
            max_length=max(2 * MAX_TOKENS, MAX_TOKENS + len(prompt)),  # CTranslate2 gives half, less a long prompt
            suppress_tokens=self._suppressed,
            return_no_speech_prob=True,
        )
        return [self._align(language, *window) for window in zip(results, states, times, strict=True)]

    def _align(self, language: str, result: Any, states: NDArray[np.float32], times: NDArray[np.int64]) -> Recognition:
        """One window at a time: a batch would be padded, and would hold every token's logits at once."""
        tokenizer, nothing = self._tokenizer(language), Recognition([], language, sure=False)
        if not (tokens := without_loops([token for token in result.sequences_ids[0] if token < tokenizer.eot])):
            return nothing
        encoded, frames = ctranslate2.StorageView.from_array(states[None]), 2 * max(len(times), 2)
        (alignment,) = self._model.align(encoded, tokenizer.sot_sequence, [tokens], frames, median_filter_width=1)
        if _imagined(alignment.text_token_probs, result.no_speech_prob):
            return nothing
        token_at, state_at = np.array(alignment.alignments).T
        starts = times[state_at[np.searchsorted(token_at, np.arange(len(tokens) + 1))].clip(0, len(times) - 1)]
        words = _words(tokenizer, tokens, (starts / FRAME).round().astype(int).tolist())
        return replace(nothing, words=_in_script(words, language), cut_short=len(tokens) >= MAX_TOKENS)


def _imagined(token_chances: Sequence[float], no_speech_chance: float) -> bool:
    """Whisper's own test for words that it made up from noise."""
    return no_speech_chance > 0.6 and float(np.log(np.maximum(token_chances, 1e-9)).mean()) < -1.0


def _words(tokenizer: Tokenizer, tokens: list[int], starts: list[int]) -> list[Word]:
    """Join tokens into whole characters, and those into words. Punctuation adds no time to its word."""
    words: list[Word] = []
    first = 0
    for stop in range(1, len(tokens) + 1):
        text = tokenizer.decode(tokens[first:stop])
        if text.endswith("\ufffd") and stop - first < 4:
            continue
        text = text.replace("\ufffd", "")
        spoken = any(map(str.isalnum, text))
        if not words or _STARTS_WORD.match(text) or (spoken and _AFTER_WORD.search(words[-1].text)):
            words.append(Word(text, starts[first], starts[stop]))
        else:
            words[-1] = Word(words[-1].text + text, words[-1].first, starts[stop] if spoken else words[-1].stop)
        first = stop
    return words


def _in_script(words: list[Word], language: str) -> list[Word]:
    """Whisper mixes Simplified and Traditional characters. Converted in context, the text keeps its length."""
    if language not in SCRIPTS:
        return words
    text = _converter(language).convert("".join(word.text for word in words))
    edges = [0, *np.cumsum([len(word.text) for word in words[:-1]]), len(text)]
    return [word._replace(text=text[a:b]) for word, (a, b) in zip(words, pairwise(edges), strict=False)]


@cache
def _converter(language: str) -> opencc.OpenCC:
    return opencc.OpenCC(SCRIPTS[language])


def whisper_folder(name: str) -> Path:
    """A CTranslate2 folder for a hub name or a folder. One in Transformers form is converted once."""
    if (Path(name) / "model.bin").exists():
        return Path(name)
    return converted("speech", name, lambda target: _convert(name, target))


def _convert(name: str, target: Path) -> None:
    from huggingface_hub import snapshot_download

    patterns = ["*.json", "*.txt", "model*.safetensors", "model.bin"]
    source = Path(
        name if Path(name).is_dir() else snapshot_download(name, allow_patterns=patterns, ignore_patterns="*fp32*")
    )
    if (source / "model.bin").exists():
        shutil.copytree(source, target)
        return
    from transformers import AutoProcessor, WhisperForConditionalGeneration

    from stream_worker.speech.encoder_graph import export_encoder

    original = str(source) if any(source.glob("*.safetensors")) else name
    ctranslate2.converters.TransformersConverter(original).convert(str(target), quantization="int8")
    processor = AutoProcessor.from_pretrained(original)
    processor.tokenizer.backend_tokenizer.save(str(target / "tokenizer.json"))
    processor.feature_extractor.to_json_file(target / "preprocessor_config.json")
    model = WhisperForConditionalGeneration.from_pretrained(original, dtype="float32")
    export_encoder(model.model.encoder, target / ENCODER_FOLDER)
