"""Predictions for labelled records, from the same objects that `detect` and the workers drive."""

from highlight_model.final import decode_record
from highlight_model.labels import LabelledRecord
from highlight_model.metrics import Prediction
from stream_worker.api import Livepivot
from stream_worker.events import Event
from stream_worker.settings import RecordOptions
from stream_worker.sources.transcripts import transcript_steps
from stream_worker.steps import Heard
from stream_worker.tracking.history import closed_highlights


def final_prediction(livepivot: Livepivot, record: LabelledRecord) -> Prediction:
    vectors = livepivot.model.encoder.cached([utterance.text for utterance in record.transcript])
    outcome = decode_record(livepivot.model, record.transcript, vectors, livepivot.settings)
    salience = [round(reading.salience, 4) for reading in outcome.readings]
    return Prediction(id=record.id, highlights=outcome.highlights, chapters=outcome.chapters, salience=salience)


def live_events(livepivot: Livepivot, record: LabelledRecord, expected_length: float | None = None) -> list[Event]:
    vectors = livepivot.model.encoder.cached([utterance.text for utterance in record.transcript])
    session, events, used = livepivot.session(record.id), [], 0
    for step in transcript_steps(record.transcript, RecordOptions(expected_length=expected_length)):
        count = len(step.utterances) if isinstance(step, Heard) else 0
        events += session.step(step, vectors[used : used + count])
        used += count
    return events


def live_prediction(livepivot: Livepivot, record: LabelledRecord) -> Prediction:
    return Prediction(id=record.id, highlights=closed_highlights(live_events(livepivot, record)))
