"""A timed transcript as utterances and steps."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, pairwise
from pathlib import Path

import regex

from highlight_model.highlights import PAUSE_S
from highlight_model.utterance import Utterance
from highlight_model.words import ends_sentence, joined, spelled
from stream_worker.settings import RecordOptions
from stream_worker.sources.cues import Cue, read_cues
from stream_worker.steps import End, Heard, Start, Step

SUFFIXES = (".srt", ".vtt", ".json", ".jsonl")
BREAK_S = 1.5  # cues further apart than this are not one sentence
JOINED_S = 12.0  # the longest utterance that cues are joined into
LONGEST_S, LONGEST_WORDS = 30.0, 120  # a longer sentence is cut
STEP_UTTERANCES, STEP_S = 3, 15.0

_SOUND = regex.compile(r"\[[^\[\]]{0,60}\]|[♪♫]|^\([^()]{0,60}\)$|^(?:>>|-) ")
_SPEAKER = regex.compile(r"\[?(\p{L}[\w .'-]{0,39}?)\]?(?:: |：)")


def is_transcript(source: str) -> bool:
    return "://" not in source and Path(source).suffix.lower() in SUFFIXES


def read_transcript(path: Path) -> list[Utterance]:
    """Subtitles are cut for the screen, so their cues are split and joined into sentences."""
    cues = _with_speakers(read_cues(path))
    for cue, following in pairwise(cues):
        cue.end = min(cue.end, following.start)
    return _joined(part for cue in cues for part in _sentences(cue))


def transcript_steps(utterances: Sequence[Utterance], options: RecordOptions) -> Iterator[Step]:
    """As if they were heard live, a few utterances at a time."""
    index = count()
    yield Start(index=next(index), position=0, options=options)
    waiting: list[Utterance] = []
    for utterance, following in zip(utterances, [*(u.start for u in utterances[1:]), math.inf], strict=False):
        waiting.append(utterance)
        if len(waiting) == STEP_UTTERANCES or following - waiting[0].start >= STEP_S:
            yield Heard(index=next(index), position=utterance.end, through=utterance.end, utterances=waiting)
            waiting = []
        if (silent := utterance.end + PAUSE_S + 1) <= following < math.inf:
            yield Heard(index=next(index), position=silent, through=silent)
    yield End(index=next(index), position=utterances[-1].end if utterances else 0, reason="the transcript ended")


def _with_speakers(cues: list[Cue]) -> list[Cue]:
    """Take a recurring "Name:" for a speaker who goes on until the next one, and drop sounds such as [Music]."""
    named = [None if cue.speaker else _SPEAKER.match(cue.text.lstrip()) for cue in cues]
    uses = Counter(match[1] for match in named if match)
    speaker = None
    for cue, match in zip(cues, named, strict=True):
        if match and uses[match[1]] > 1:
            speaker, cue.text = match[1], cue.text.lstrip()[match.end() :]
        cue.speaker = cue.speaker or speaker
        cue.text = joined(
            filter(None, (" ".join(_SOUND.sub("", line.strip()).split()) for line in cue.text.splitlines()))
        )
    return [cue for cue in cues if any(map(str.isalnum, cue.text))]


def _sentences(cue: Cue) -> Iterator[Utterance]:
    """Times inside a cue go by the share of its letters."""
    words = spelled(cue.text)
    pace = (cue.end - cue.start) / len(cue.text)
    start, text, length = cue.start, "", 0
    for at, word in enumerate(words, 1):
        text, length = text + word, length + 1
        if at == len(words) or ends_sentence(word) or len(text) * pace >= LONGEST_S or length >= LONGEST_WORDS:
            end = cue.end if at == len(words) else min(round(start + len(text) * pace, 3), cue.end)
            yield Utterance(start=start, end=end, text=text.strip(), speaker=cue.speaker, language=cue.language)
            start, text, length = end, "", 0


def _joined(parts: Iterable[Utterance]) -> list[Utterance]:
    utterances: list[Utterance] = []
    for part in parts:
        last = utterances[-1] if utterances else None
        if (
            last
            and not ends_sentence(last.text)
            and last.speaker == part.speaker
            and part.start - last.end < BREAK_S
            and part.end - last.start <= JOINED_S
            and len(last.text) < 300
        ):
            utterances[-1] = last.model_copy(update={"end": part.end, "text": joined([last.text, part.text])})
        else:
            utterances.append(part)
    return utterances
