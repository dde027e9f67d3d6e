"""Sends a 16-bit WAV file as one record, with confluent-kafka and nothing of livepivot.

python examples/producer.py BROKERS TOPIC RECORD_ID FILE.wav
"""

import json
import sys
import wave

from confluent_kafka import KafkaError, Message, Producer


def delivered(error: KafkaError | None, message: Message) -> None:
    if error:
        sys.exit(str(error))


brokers, topic, record_id, path = sys.argv[1:]
# librdkafka's own default places keys by CRC32, and so on another partition than Java and livepivot do.
producer = Producer({"bootstrap.servers": brokers, "partitioner": "murmur2_random", "enable.idempotence": True})

with wave.open(path) as sound:
    form = {"rate": str(sound.getframerate()), "channels": str(sound.getnchannels())}
    first = {"options": json.dumps({"meta": {"file": path}})}
    while True:
        position, pcm = sound.tell(), sound.readframes(sound.getframerate())
        headers = {
            "position": str(position),
            **form,
            **(first if position == 0 else {}),
            **({} if pcm else {"end": "1"}),
        }
        producer.produce(topic, pcm, record_id, headers=headers, on_delivery=delivered)
        producer.flush()
        if not pcm:
            break
