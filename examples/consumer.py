"""Keeps a SQLite table of highlights right through repeats, revisions and deletions.

python examples/consumer.py BROKERS TOPIC FILE.sqlite
"""

import json
import sqlite3
import sys
from typing import Any

from confluent_kafka import Consumer

TABLES = """
CREATE TABLE IF NOT EXISTS records (id TEXT PRIMARY KEY, sequence INTEGER);
CREATE TABLE IF NOT EXISTS highlights (
    record TEXT, id TEXT, start REAL, end REAL, title TEXT, PRIMARY KEY (record, id)
);
"""


def apply(database: sqlite3.Connection, event: dict[str, Any]) -> None:
    record, kind, data = event["subject"], event["type"], event["data"]
    with database:  # one transaction, so that the sequence and the rows cannot disagree
        seen = database.execute("SELECT sequence FROM records WHERE id = ?", [record]).fetchone()
        if seen and data["sequence"] <= seen[0]:
            return
        database.execute("REPLACE INTO records VALUES (?, ?)", [record, data["sequence"]])
        if kind in ("livepivot.record.finalized", "livepivot.record.deleted"):
            database.execute("DELETE FROM highlights WHERE record = ?", [record])
        highlights = [data["highlight"]] if kind == "livepivot.highlight.closed" else data.get("highlights", [])
        rows = [(record, h["id"], h["start"], h["end"], h["title"]) for h in highlights]
        database.executemany("REPLACE INTO highlights VALUES (?, ?, ?, ?, ?)", rows)


if __name__ == "__main__":
    brokers, topic, path = sys.argv[1:]
    database = sqlite3.connect(path)
    database.executescript(TABLES)
    options = {"group.id": "highlights-table", "auto.offset.reset": "earliest", "enable.auto.offset.store": False}
    consumer = Consumer({"bootstrap.servers": brokers, **options})
    consumer.subscribe([topic])
    while True:
        if (message := consumer.poll(1)) is not None and not message.error():
            apply(database, json.loads(message.value()))
            consumer.store_offsets(message)
