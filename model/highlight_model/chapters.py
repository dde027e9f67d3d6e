"""The level above highlights: groups of neighbouring ones, and the stretches of filler between the groups."""

from collections.abc import Container, Mapping, Sequence

from highlight_model.calibration import Calibration, Reading, sigmoid
from highlight_model.decoder import NEVER, Lengths, Scores, Span, decode
from highlight_model.highlights import Chapter, Highlight, chapter_contents
from highlight_model.model import Talk
from highlight_model.utterance import Utterance

FILLER_S = 15.0  # less between two groups is in no chapter


def chapter_spans(
    utterances: Sequence[Utterance], readings: Sequence[Reading], spans: Sequence[Span], calibration: Calibration
) -> list[tuple[Span, Sequence[Span]]]:
    """Each chapter, and its highlights. It is the same search one level up, over highlights, so the two nest."""
    items = []  # two for each highlight: a chapter may start at the first and end at the second
    for first, last in spans:
        start_s, end_s = utterances[first].start, utterances[last].end
        cut = readings[first].chapter + calibration.chapter_bias
        items.append(Scores(start_s, start_s, cut, 0.0, NEVER, NEVER, NEVER))
        items.append(Scores(end_s, end_s, NEVER, 0.0, 0.0, NEVER, NEVER))
    lengths = Lengths(typical_s=calibration.chapter_s, stiffness=calibration.stiffness / 2)
    groups = [spans[first // 2 : last // 2 + 1] for first, last in decode(items, lengths)]
    chapters = [((group[0][0], group[-1][1]), group) for group in groups]
    edges = [-1, *(edge for span, _ in chapters for edge in span), len(utterances)]
    for before, after in zip(edges[::2], edges[1::2], strict=True):
        if after - before > 1 and utterances[after - 1].end - utterances[before + 1].start >= FILLER_S:
            chapters.append(((before + 1, after - 1), []))
    return sorted(chapters)


def describe_chapters(
    talk: Talk, found: Mapping[Span, Highlight], kept: Container[str], calibration: Calibration
) -> list[Chapter]:
    """A group goes if none of its highlights is among those `kept`."""
    chapters = []
    for (first, last), group in chapter_spans(talk.utterances, talk.readings, list(found), calibration):
        if inside := [found[span] for span in group if found[span].id in kept]:
            contents = chapter_contents(inside)
        elif group:
            continue
        else:
            title = "Intro" if first == 0 else "Break" if last + 1 < len(talk.utterances) else "Outro"
            contents = {"highlights": [], "title": title, "keywords": []}
        start, end = talk.utterances[first].start, talk.utterances[last].end
        score = round(float(sigmoid(talk.readings[first].chapter + calibration.chapter_bias)), 4)
        chapters.append(Chapter(id=f"c{first}", start=start, end=end, score=score, **contents))
    return chapters
