"""An editor's corrections. They are stored apart from the model's output, and laid over whichever decode is current."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from highlight_model.errors import InputError
from highlight_model.highlights import MOMENT_S, Chapter, Highlight, Moment, Search, chapter_contents
from highlight_model.utterance import Utterance
from highlight_model.words import joined
from stream_worker.events import Result
from stream_worker.records.record import Record

EDGE_S = 0.002


class Edit(BaseModel):
    """What the page sends: a highlight as the editor wants it. An unknown id adds one."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: str = Field(pattern=r"^\w{1,40}$")
    verdict: Literal["accepted", "rejected"] | None = "accepted"  # None takes the edit back
    start: float | None = None
    end: float | None = None
    title: str | None = Field(None, min_length=1, max_length=200)


class Edits(BaseModel):
    format: Literal[1] = 1
    highlights: list[Highlight] = []  # whole copies, so that they do not depend on any one decode


def read_edits(record: Record) -> list[Highlight]:
    stored = record.document("edits")
    return record.parse(Edits, stored).highlights if stored else []


def reviewed(record: Record, *, with_rejected: bool = False) -> Result:
    """The newest decode, or what has closed so far, with the edits applied. Exports and clips use this."""
    state = record.state()
    result = record.result() or Result(
        **state.stamp()[1],
        revision=0,
        reason=state.reason or "it has not ended",
        duration=state.position,
        highlights=record.closed(),
        chapters=[],
        retracted=[],
        gaps=state.gaps,
        note="none has closed" if state.status == "live" else state.reason,
    )
    if edits := read_edits(record):
        utterances = record.utterances()
        rest = [part for found in result.highlights if (part := _beside(found, edits, utterances))]
        shown = [edit for edit in edits if with_rejected or edit.review == "accepted"]
        result.highlights = sorted([*rest, *shown], key=lambda highlight: highlight.start)
        result.chapters = _regrouped(result.chapters, [h for h in result.highlights if h.review != "rejected"])
        result.note = "the editor rejected them all"
    for passage in (*result.highlights, *result.chapters):
        passage.aired_start, passage.aired_end = state.aired(passage.start), state.aired(passage.end)
    result.note = None if result.highlights else result.note
    return result


def apply_edit(record: Record, edit: Edit) -> None:
    while True:  # until no other editor has written in between
        stored = record.document("edits")
        others = [highlight for highlight in read_edits(record) if highlight.id != edit.id]
        if edit.verdict:
            utterances = record.utterances()
            old = next((h for h in reviewed(record, with_rejected=True).highlights if h.id == edit.id), None)
            new = _edited(old, edit, utterances)
            if edit.verdict == "accepted":  # its neighbours give way
                others = [part for other in others if (part := _outside(other, [new], utterances))]
            others.append(new)
        if record.replace("edits", stored, Edits(highlights=others).model_dump_json(exclude_none=True).encode()):
            return


def _edited(old: Highlight | None, edit: Edit, utterances: Sequence[Utterance]) -> Highlight:
    if old is None:
        if edit.start is None or edit.end is None:
            raise InputError(f"there is no highlight {edit.id}; a new one needs a start and an end")
        empty = Moment(start=-1, end=-1, text="")
        old = Highlight(
            id=edit.id, start=0, end=0, score=1, interest=1, title="", keywords=[], speakers=[], moment=empty
        )
    start, end = old.start if edit.start is None else edit.start, old.end if edit.end is None else edit.end
    if not (new := _moved(old, start, end, utterances)):
        raise InputError(f"no sentence lies between {start:g} and {end:g} s")
    return new.model_copy(update={"review": edit.verdict, "title": edit.title or new.title or new.moment.text[:60]})


def _moved(highlight: Highlight, start: float, end: float, utterances: Sequence[Utterance]) -> Highlight | None:
    """With the whole sentences between those times, and a moment that lies among them."""
    first = bisect_left(utterances, start - EDGE_S, key=lambda utterance: utterance.start)
    inside = utterances[first : bisect_right(utterances, end + EDGE_S, key=lambda utterance: utterance.end)]
    if not inside:
        return None
    start, end, moment = inside[0].start, inside[-1].end, highlight.moment
    if moment.start < start or moment.end > end:
        anchor = min(max(moment.start, start), max(end - MOMENT_S[1], start))
        later = [u for u in inside if u.start >= anchor] or inside[-1:]
        said = [u for u in later if u.end - later[0].start <= MOMENT_S[1]] or later[:1]
        moment = Moment(start=said[0].start, end=said[-1].end, text=joined(u.text for u in said))
    speakers = list(dict.fromkeys(utterance.speaker for utterance in inside if utterance.speaker))
    return highlight.model_copy(update={"start": start, "end": end, "moment": moment, "speakers": speakers})


def _beside(found: Highlight, edits: Sequence[Highlight], utterances: Sequence[Utterance]) -> Highlight | None:
    """What is left of a model's highlight. It goes if it is one that was edited, or lies mostly in rejected time."""
    overlaps = [(edit, min(edit.end, found.end) - max(edit.start, found.start)) for edit in edits]
    rejected_s = sum(shared for edit, shared in overlaps if shared > 0 and edit.review == "rejected")
    if any(edit.id == found.id for edit in edits) or 2 * rejected_s > found.end - found.start:
        return None
    return _outside(found, edits, utterances)


def _outside(highlight: Highlight, edits: Sequence[Highlight], utterances: Sequence[Utterance]) -> Highlight | None:
    """Its longest part that no edit covers."""
    covering = sorted((e.start, e.end) for e in edits if e.start < highlight.end and e.end > highlight.start)
    if not covering:
        return highlight
    edges = [highlight.start, *(edge for span in covering for edge in span), highlight.end]
    start, end = max(zip(edges[::2], edges[1::2], strict=True), key=lambda span: span[1] - span[0])
    return _moved(highlight, start, end, utterances) if end > start else None


def _regrouped(chapters: Sequence[Chapter], highlights: Sequence[Highlight]) -> list[Chapter]:
    """Each highlight joins the chapter in which its middle lies, or else the one before. Filler stays if it is free."""
    filler = [chapter for chapter in chapters if not chapter.highlights]
    chapters = [chapter for chapter in chapters if chapter.highlights]
    members: dict[int, list[Highlight]] = {}
    for highlight in highlights if chapters else ():
        at = bisect_right(chapters, (highlight.start + highlight.end) / 2, key=lambda chapter: chapter.start)
        members.setdefault(max(at - 1, 0), []).append(highlight)
    groups = [
        chapters[at].model_copy(update={"start": inside[0].start, "end": inside[-1].end} | chapter_contents(inside))
        for at, inside in members.items()
    ]
    free = [c for c in filler if not any(group.start < c.end and group.end > c.start for group in groups)]
    return sorted([*groups, *free], key=lambda chapter: chapter.start) if groups else []


def selected(result: Result, search: Search) -> Result:
    """With only the highlights that `top` and `min_interest` ask for."""
    wanted = sorted((h for h in result.highlights if h.interest >= search.min_interest), key=lambda h: -h.interest)
    if len(wanted[: search.top]) == len(result.highlights):
        return result
    kept = sorted(wanted[: search.top], key=lambda highlight: highlight.start)
    return result.model_copy(update={"highlights": kept, "chapters": _regrouped(result.chapters, kept)})
