"""Online speaker labels: each window's phrases are clustered together with the voices heard before."""

import logging
from collections.abc import Sequence

import numpy as np

from highlight_model.errors import ModelError
from stream_worker.audio import RATE
from stream_worker.settings import Settings
from stream_worker.speech.cepstral import Cepstral
from stream_worker.speech.clustering import Prints, VoiceEncoder, cluster
from stream_worker.speech.ecapa import Ecapa
from stream_worker.speech.sentences import Phrase
from stream_worker.speech.state import Voices

ECAPA = "speechbrain/spkrec-ecapa-voxceleb"
FOUNDING_S = 4.0  # of speech in one window, for a new speaker
MEMORY_S = 120.0  # a speaker's mean weighs no more than this, so it can drift with the voice
STAY = 0.1  # how much worse the previous speaker may fit a phrase that follows without a pause
FOLLOWS = RATE // 2

log = logging.getLogger(__name__)


class SpeakerLabeller:
    def __init__(self, settings: Settings) -> None:
        self._device = settings.device
        self._encoders: dict[str, VoiceEncoder] = {Cepstral.name: Cepstral()}
        try:
            self._default = self._encoder(settings.speaker_model or ECAPA)
        except ModelError:
            if settings.speaker_model:
                raise
            log.info("%s cannot be had here; the built-in encoder labels speakers", ECAPA)
            self._default = self._encoder(Cepstral.name)

    def no_voices(self) -> Voices:
        return Voices(encoder=self._default.name)

    def __call__(self, voices: Voices, phrases: Sequence[Phrase]) -> tuple[Voices, list[str]]:
        encoder = self._encoder(voices.encoder)  # a record keeps the one that it started with
        heard = encoder.embed([phrase.speech for phrase in phrases])
        known = np.frombuffer(voices.means, np.float32).reshape(-1, heard.vectors.shape[1])
        speakers = cluster(encoder, Prints(known, np.array(voices.seconds)), heard, FOUNDING_S)
        chosen: list[int] = []
        for at, row in enumerate(encoder.mismatch(heard, speakers)):
            if at and phrases[at].start - phrases[at - 1].end < FOLLOWS:
                row[chosen[-1]] -= STAY
            chosen.append(int(row.argmin()))
        order = list(dict.fromkeys([*range(len(known)), *chosen]))  # numbered as they first speak
        seconds = tuple(np.minimum(speakers.seconds[order], MEMORY_S).tolist())
        voices = Voices(encoder=encoder.name, means=speakers.vectors[order].tobytes(), seconds=seconds)
        return voices, [f"S{order.index(speaker) + 1}" for speaker in chosen]

    def _encoder(self, name: str) -> VoiceEncoder:
        if name not in self._encoders:
            self._encoders[name] = Ecapa(name, self._device)
        return self._encoders[name]
