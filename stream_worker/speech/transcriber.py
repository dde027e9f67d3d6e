"""The speech stage. A `Listener` holds one record; the `Transcriber` holds the models, and batches across records."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, zip_longest

import numpy as np

from highlight_model.threads import one_numpy_thread
from highlight_model.utterance import Utterance
from stream_worker.audio import RATE, Audio, Samples, seconds
from stream_worker.devices import check_device
from stream_worker.settings import RecordOptions, Settings
from stream_worker.speech.pattern import mel_pattern
from stream_worker.speech.recognition import Recogniser, Recognition, Request, recognise
from stream_worker.speech.sentences import sentences
from stream_worker.speech.speakers import SpeakerLabeller
from stream_worker.speech.state import Scan, SpeechState
from stream_worker.speech.voice import Silero, VoiceDetector
from stream_worker.speech.windows import Cut, Window, WindowCutter
from stream_worker.steps import End, Failure, Gap, Heard, Start, Step

LEAD_IN = RATE // 5  # voice detection is late on soft onsets, and a clip must not cut into its first word


@dataclass(frozen=True)
class _Waiting:
    """A step that still lacks its index, or a window that lacks its words."""

    item: Step | Window
    scan: Scan


class Listener:
    def __init__(self, state: SpeechState, cutter: WindowCutter) -> None:
        self.state = state
        self.waiting: deque[_Waiting] = deque()
        self._cutter = cutter

    @property
    def received(self) -> int:
        return self._cutter.received

    @property
    def windows(self) -> list[Window]:
        return [waiting.item for waiting in self.waiting if isinstance(waiting.item, Window)]

    def push(self, audio: Audio) -> None:
        """Repeated audio is ignored, and missing audio becomes a gap."""
        if audio.position > self.received:
            self.flush()
            start = seconds(self.received)
            self._cutter.skip_to(audio.position)
            self.add(Gap(index=0, position=seconds(audio.position), start=start))
        self._queue(self._cutter.push(audio))

    def flush(self) -> None:
        self._queue(self._cutter.flush())

    def end(self, reason: str) -> None:
        self.flush()
        self.add(End(index=0, position=seconds(self.received), reason=reason))

    def fail(self, reason: str) -> None:
        """Drop the windows that wait, and end."""
        self.waiting = deque(waiting for waiting in self.waiting if isinstance(waiting.item, Start))
        self._cutter.skip_to(self.received)
        self.add(Failure(index=0, position=seconds(self.received), reason=reason))

    def add(self, step: Step) -> None:
        self.waiting.append(_Waiting(step, self._cutter.scan))

    def _queue(self, cuts: Iterable[Cut]) -> None:
        self.waiting.extend(_Waiting(cut.window or _heard(cut.scan, []), cut.scan) for cut in cuts)


class Transcriber:
    def __init__(
        self,
        settings: Settings,
        recogniser: Recogniser,
        detector: VoiceDetector,
        speakers: SpeakerLabeller | None,
        pattern: Callable[[Samples], bytes] | None = mel_pattern,
    ) -> None:
        self._settings = settings
        self._recogniser, self._detector, self._speakers, self._pattern = recogniser, detector, speakers, pattern

    @classmethod
    def load(cls, settings: Settings, *, speakers: bool = True, patterns: bool = True) -> "Transcriber":
        from stream_worker.speech.whisper import Whisper

        check_device(settings.device)
        whisper = Whisper(settings.asr_model, threads=settings.cores, device=settings.device)
        labeller = SpeakerLabeller(settings) if speakers else None
        return cls(settings, whisper, Silero(), labeller, mel_pattern if patterns else None)

    def start(self, options: RecordOptions, previous: str | None = None) -> Listener:
        language, hotwords = options.language or self._settings.language, options.hotwords or self._settings.hotwords
        voices = self._speakers.no_voices() if self._speakers else None
        listener = self.resume(SpeechState(language=language, hotwords=hotwords, voices=voices))
        listener.add(Start(index=0, position=0, options=options, previous=previous))
        return listener

    def resume(self, state: SpeechState) -> Listener:
        return Listener(state, WindowCutter(self._detector, self._settings.max_wait, state.scan))

    @one_numpy_thread
    def advance(self, listeners: Sequence[Listener]) -> list[list[Step]]:
        """Decode one batch, taking windows from the records in turn. Gives each record's steps that are now ready.

        Each listener's `state` moves to just after its last step. If a model fails, nothing has moved.
        """
        turns = zip_longest(*([(one, window) for window in one.windows] for one in listeners))
        batch = list(islice(filter(None, chain.from_iterable(turns)), self._settings.batch))
        requests = [Request(one, w.samples, w.voiced, one.state.language, one.state.hotwords) for one, w in batch]
        results = recognise(self._recogniser, requests)
        heard = {id(window): result for (_, window), result in zip(batch, results, strict=True)}
        ready = [self._ready(listener, heard) for listener in listeners]
        for listener, (state, steps) in zip(listeners, ready, strict=True):
            listener.state = state
            for _ in steps:
                listener.waiting.popleft()
        return [steps for _, steps in ready]

    def drain(self, listener: Listener) -> Iterator[Step]:
        while listener.waiting:
            yield from self.advance([listener])[0]

    def _ready(self, listener: Listener, heard: dict[int, Recognition]) -> tuple[SpeechState, list[Step]]:
        state, steps = listener.state, []
        for waiting in listener.waiting:
            step = waiting.item
            if isinstance(step, Window):
                if id(step) not in heard:
                    break
                state, utterances = self._utterances(state, step, heard[id(step)])
                step = _heard(waiting.scan, utterances)
            steps.append(step.model_copy(update={"index": state.steps}))
            ended = step.reason if isinstance(step, End | Failure) else None
            state = state.model_copy(update={"steps": state.steps + 1, "scan": waiting.scan, "ended": ended})
        return state, steps

    def _utterances(
        self, state: SpeechState, window: Window, heard: Recognition
    ) -> tuple[SpeechState, list[Utterance]]:
        """A sentence is one utterance, or several if the voice changes inside it."""
        found = sentences(window, heard.words)
        phrases = [(number, phrase) for number, sentence in enumerate(found) for phrase in sentence]
        voices = state.voices
        labels: Sequence[str | None] = [None] * len(phrases)
        if self._speakers and voices and phrases:
            voices, labels = self._speakers(voices, [phrase for _, phrase in phrases])
        utterances: list[Utterance] = []
        for (_, speaker), run in groupby(zip(phrases, labels, strict=True), lambda pair: (pair[0][0], pair[1])):
            parts = [phrase for (_, phrase), _ in run]
            utterances.append(
                Utterance(
                    start=max(
                        seconds(parts[0].start - LEAD_IN),
                        utterances[-1].end if utterances else seconds(state.scan.start),
                    ),
                    end=seconds(parts[-1].end),
                    text="".join(part.text for part in parts).strip(),
                    speaker=speaker,
                    language=heard.language,
                    pattern=self._pattern(np.concatenate([part.speech for part in parts])) if self._pattern else None,
                )
            )
        language = state.language or (heard.language if heard.sure else None)
        return state.model_copy(update={"voices": voices, "language": language}), utterances


def _heard(scan: Scan, utterances: list[Utterance]) -> Heard:
    return Heard(index=0, position=seconds(scan.position), through=seconds(scan.start), utterances=utterances)
