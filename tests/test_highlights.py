import itertools
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st

from highlight_model.errors import InputError
from highlight_model.final import reconcile
from highlight_model.model import HighlightModel, Talk
from highlight_model.weights import Weights
from highlight_model.words import words
from media import spoken
from scripted import SUBJECTS, silence, speech
from stream_worker import RecordOptions, events
from stream_worker.records.folder import FolderRecord
from stream_worker.sources.transcripts import transcript_steps
from stream_worker.tracking.history import MemoryHistory, closed_highlights
from stream_worker.tracking.state import TrackState
from stream_worker.tracking.tracker import Tracker

GREETINGS, BREAD, SPACE, ADVERT, CYCLING, SLEEP, GOODBYES = SUBJECTS
SHOW = " ".join(SUBJECTS)
TEA = (
    "今天我们来聊一聊绿茶的冲泡方法。绿茶的水温不能太高，八十度左右最合适。水温太高的话，茶叶就会变得又苦又涩。"
    "冲泡绿茶最好用玻璃杯，可以看到茶叶慢慢展开。每杯放三克茶叶就足够了。第一泡大约等一分钟就可以喝。"
    "好的绿茶可以反复冲泡三次。绿茶要放在冰箱里密封保存，否则香气很快就没有了。春天采摘的绿茶味道最鲜。"
) * 2


def run(livepivot, utterances, **options):
    session = livepivot.session("show", RecordOptions(**options))
    return session.push_utterances(utterances) + session.end()


def kept_share(highlights, utterances, text):
    wanted = [u for u in utterances if u.text in text]
    return np.mean([any(h.start <= u.start < h.end for h in highlights) for u in wanted])


def check_promises(found):
    assert [event.data.sequence for event in found] == list(range(1, len(found) + 1))
    assert [event.data.position for event in found] == sorted(event.data.position for event in found)
    assert isinstance(found[0], events.Started)
    open_ids, used = set(), set()
    for event in found[1:-1]:
        id = event.data.highlight.id
        if isinstance(event, events.Opened):
            assert id not in used
            open_ids.add(id)
            used.add(id)
        else:
            open_ids.remove(id)
    assert not open_ids
    result, closed = found[-1].data, closed_highlights(found)
    for highlights in (closed, result.highlights):
        assert all(a.end <= b.start for a, b in itertools.pairwise(highlights))
        assert all(h.start <= h.moment.start < h.moment.end <= h.end and 0 <= h.score <= 1 for h in highlights)
    assert {h.id for h in closed} == {h.id for h in result.highlights if h.status != "added"} | set(result.retracted)
    assert [id for chapter in result.chapters for id in chapter.highlights] == [h.id for h in result.highlights]
    for chapter, h in itertools.product(result.chapters, result.highlights):
        assert (h.id in chapter.highlights) == (chapter.start <= h.start and h.end <= chapter.end)


@pytest.fixture(scope="module")
def show(real):
    return run(real, spoken(SHOW))


def test_subjects_are_found_live_and_filler_is_left_out(show):
    check_promises(show)
    utterances, result = spoken(SHOW), show[-1].data
    for highlights in (result.highlights, closed_highlights(show)):
        assert kept_share(highlights, utterances, BREAD + SPACE + CYCLING + SLEEP) > 0.8
        assert kept_share(highlights, utterances, GREETINGS + ADVERT + GOODBYES) < 0.15
        assert {h.start for h in highlights} <= {u.start for u in utterances}
        assert {h.end for h in highlights} <= {u.end for u in utterances}
        assert all(15 <= h.moment.end - h.moment.start <= 60 for h in highlights)
    assert (result.chapters[0].title, result.chapters[0].highlights) == ("Intro", [])
    assert next(e for e in show if isinstance(e, events.Closed)).data.position < result.duration / 2
    assert all(any(word in h.title.lower() for h in result.highlights) for word in ("dough", "planet", "sleep"))


def test_a_source_of_known_length_sizes_its_live_highlights_by_it(show_record):
    state = FolderRecord(show_record).state()
    assert state.search.expected_length == state.position


def test_greetings_alone_give_an_explained_empty_result(real):
    found = run(real, spoken(" ".join([GREETINGS] * 5)))
    assert not closed_highlights(found)
    assert not found[-1].data.highlights
    assert "filler" in found[-1].data.note


def test_a_stream_joined_in_mid_show_has_no_intro(real):
    utterances = spoken(BREAD + " " + SPACE)[4:]
    assert run(real, utterances)[-1].data.highlights[0].start == utterances[0].start


def test_adverts_can_be_kept(real):
    utterances = spoken(SHOW)
    highlights = run(real, utterances, adverts="keep")[-1].data.highlights
    assert kept_share(highlights, utterances, ADVERT) > 0.7
    assert kept_share(highlights, utterances, GREETINGS) < 0.3


def test_lengths_hold_live_and_finally_and_still_cover_the_subject(real):
    utterances = spoken(" ".join([BREAD] * 3))
    found = run(real, utterances, min_length=20, max_length=45)
    check_promises(found)
    for highlights in (closed_highlights(found), found[-1].data.highlights):
        assert all(20 <= h.end - h.start <= 45 for h in highlights)
        assert kept_share(highlights, utterances, BREAD) > 0.6


def test_top_and_least_interest_select_by_interest(real, show):
    interests = sorted((h.interest for h in show[-1].data.highlights), reverse=True)
    for options in ({"top": 2}, {"min_interest": interests[1]}):
        found = run(real, spoken(SHOW), **options)
        check_promises(found)
        assert sorted((h.interest for h in found[-1].data.highlights), reverse=True) == interests[:2]
        assert all(h.interest >= options.get("min_interest", 0) for h in closed_highlights(found))


@budget(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([0, 10, 36, 300]), st.sampled_from([(0, 30), (20, 1200), (100, 110)]))
def test_the_promises_hold_for_any_talk_and_settings(real, seed, delay, lengths):
    random, utterances = np.random.default_rng(seed), []
    for subject in random.choice(SUBJECTS, 3):
        utterances += spoken(subject, (utterances[-1].end if utterances else 0) + random.choice([0, 5, 100]))
    check_promises(run(real, utterances, max_delay=delay, min_length=lengths[0], max_length=lengths[1]))


def test_chunk_sizes_change_no_event(fake):
    audio, results = np.concatenate([speech(BREAD), silence(50), speech(SPACE)]), []
    for sizes in ([len(audio)], [1600], np.random.default_rng(0).integers(1, 90_000, 500)):
        session, found, at = fake.session("show"), [], 0
        for size in itertools.takewhile(lambda _: at < len(audio), itertools.cycle(sizes)):  # noqa: B023
            found += session.push_audio(audio[at : at + size])
            at += size
        results.append([event.encode() for event in found + session.end()])
    assert results[0] == results[1] == results[2]
    assert len(results[0]) >= 6


def test_a_highlight_closes_during_silence_and_at_an_abrupt_end(fake):
    session = fake.session("show")
    found = session.push_audio(np.concatenate([speech(BREAD), silence(20 * 60)]))
    assert closed_highlights(found)[-1].end == pytest.approx(len(speech(BREAD)) / 16000, abs=8)
    found += session.push_audio(speech(SPACE, pause_s=0.3)[:-5400]) + session.end()
    check_promises(found)
    assert found[-1].data.highlights[-1].end == pytest.approx(found[-1].data.duration, abs=0.1)


def test_events_carry_air_time_and_metadata(real):
    start = datetime(2027, 1, 4, 18, tzinfo=UTC)
    found = run(real, spoken(BREAD), started_at="2027-01-04T19:00:00+01:00", meta={"channel": "七"})
    highlight = found[-1].data.highlights[0]
    assert highlight.aired_end == start + timedelta(seconds=highlight.end)
    assert json.loads(found[0].encode())["data"]["started_at"] == "2027-01-04T18:00:00Z"
    assert all(event.data.meta == {"channel": "七"} for event in found)


def test_a_chapter_names_each_of_its_subjects(show_record):
    result = FolderRecord(show_record).result()
    titles = {highlight.id: highlight.title for highlight in result.highlights}
    groups = [chapter for chapter in result.chapters if len(chapter.highlights) in (2, 3)]
    assert groups
    assert all(titles[id].split(", ")[0] in chapter.title for chapter in groups for id in chapter.highlights)


def test_hesitations_stay_out_of_titles(model):
    utterances = spoken("Uh so uh the um remote. Yep. Mm-hmm. Uh the uh remote needs uh batteries. Yep uh batteries.")
    title, keywords = model.title(Talk(utterances, model.encoder([u.text for u in utterances]), []), (0, 4))
    assert {word for phrase in (title, *keywords) for word in words(phrase)} <= {"remote", "needs", "batteries"}


def test_chinese_gets_a_title_of_its_own_words_and_no_added_spaces(real):
    highlight = run(real, spoken(TEA))[-1].data.highlights[0]
    assert "茶" in highlight.title
    assert all(keyword in TEA for keyword in highlight.keywords)
    assert highlight.moment.text in TEA


def resumed_at_every_step(models, utterances):
    history, state, found = MemoryHistory(), TrackState(id="show"), []
    for step in transcript_steps(utterances, RecordOptions()):
        tracker = Tracker(models(step.index), TrackState.model_validate_json(state.model_dump_json()), history)
        update = tracker.step(step)
        history.add(update)
        state, found = tracker.state, found + update.events
    return found


def test_saving_and_resuming_changes_no_event(model, show):
    found = resumed_at_every_step(lambda index: model, spoken(SHOW))
    assert found[:-1] == show[:-1]
    assert found[-1].data.highlights == show[-1].data.highlights


def test_other_weights_take_over_and_keep_what_was_closed(model):
    weights = Weights.load()
    weights.network.heads[3].bias.data += 1.5
    other = HighlightModel(weights, model.encoder)
    found = resumed_at_every_step(lambda index: (model, other)[index // 7 % 2], spoken(SHOW))
    check_promises(found)
    assert len({event.data.model for event in found}) == 2


def test_the_saved_state_does_not_grow_with_the_record(model):
    once = spoken(SHOW)
    vectors, history, sizes = model.encoder([u.text for u in once]), MemoryHistory(), []
    known = dict(zip((u.text for u in once), vectors, strict=True))
    tracker = Tracker(model, TrackState(id="long"), history)
    for step in list(transcript_steps(spoken(" ".join([SHOW] * 8)), RecordOptions()))[:-1]:
        tracker.step(step, np.array([known[u.text] for u in getattr(step, "utterances", [])]).reshape(-1, 384))
        sizes.append(len(tracker.state.model_dump_json()))
    assert max(sizes[-80:]) < 1.2 * max(sizes[:80])


def test_final_highlights_keep_the_ids_of_the_live_ones_that_they_match(show):
    def at(id, start, end):
        return show[-1].data.highlights[0].model_copy(update={"id": id, "start": start, "end": end})

    live = [at("h1", 0, 100), at("h2", 100, 300), at("h3", 500, 600)]
    final = reconcile([at("f0", 0, 100), at("f1", 100, 160), at("f2", 160, 300), at("f3", 590, 900)], live)
    assert [(h.id, h.status) for h in final] == [
        ("h1", "confirmed"),
        ("f1", "added"),
        ("h2", "adjusted"),
        ("f3", "added"),
    ]


def test_any_final_event_fits_kafka(show):
    event = show[-1].model_copy(deep=True)
    first = event.data.highlights[0]
    event.data.highlights = [first.model_copy(update={"id": f"h{n}", "interest": n / 9000}) for n in range(9000)]
    fitted = events.fitted(event)
    assert len(fitted.encode()) < 1_000_000
    assert fitted.data.abridged
    assert fitted.data.highlights[-1].id == "h8999"
    assert len(event.data.highlights) == 9000


def test_a_session_refuses_what_would_give_a_wrong_result(fake):
    session = fake.session("show")
    with pytest.raises(InputError, match="int16"):
        session.push_audio(np.zeros(100, np.float32))
    with pytest.raises(InputError, match="order of time"):
        session.push_utterances(spoken(BREAD)[::-1])
    assert session.end()[-1].data.note == "no speech was heard"
    with pytest.raises(InputError, match="has ended"):
        session.push_utterances(spoken(BREAD))
