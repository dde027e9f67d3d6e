"""What a worker tells Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

BEHIND = Gauge("livepivot_behind_seconds", "Age of the oldest message that waits for its turn.", ["role"])
RECORDS = Gauge("livepivot_live_records", "Records that the transcribe role holds.")
AUDIO = Counter("livepivot_audio_seconds", "Audio that has been processed.")
STAGE = Histogram("livepivot_stage_seconds", "Time in each stage.", ["stage"])
EVENTS = Counter("livepivot_events", "Events that were stored.", ["type"])
GAPS = Counter("livepivot_gaps", "Stretches of audio that never arrived.")
DEAD_LETTERS = Counter("livepivot_dead_letters", "Messages that were refused.")
