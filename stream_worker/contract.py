"""The AsyncAPI document and the JSON Schemas, made from the event types: python -m stream_worker.contract DIR"""

import json
import sys
from pathlib import Path
from typing import Any, get_args

from stream_worker.events import Event
from stream_worker.service.chunks import MAX_BYTES, Headers
from stream_worker.settings import RecordOptions


def documents() -> dict[str, Any]:
    """By file name."""
    kinds = {kind.model_fields["type"].default: kind for kind in get_args(Event)}
    schemas = {f"{name}.schema.json": kind.model_json_schema() for name, kind in kinds.items()}
    schemas["record-options.schema.json"] = RecordOptions.model_json_schema()
    messages = {
        name: {
            "summary": kind.__doc__,
            "contentType": "application/cloudevents+json",
            "payload": {"$ref": f"{name}.schema.json"},
        }
        for name, kind in kinds.items()
    }
    headers = {
        name: {"type": "string", "description": field.description} for name, field in Headers.model_fields.items()
    }
    chunk = {
        "contentType": "application/octet-stream",
        "headers": {"type": "object", "properties": headers, "required": ["position", "rate", "channels"]},
        "payload": {"type": "string", "format": "binary", "maxLength": MAX_BYTES},
    }
    keyed = "Keyed by record id, placed by murmur2."
    asyncapi = {
        "asyncapi": "3.0.0",
        "info": {"title": "livepivot", "version": "1"},
        "channels": {
            "audio": {"address": "livepivot.audio", "description": keyed, "messages": {"chunk": chunk}},
            "highlights": {"address": "livepivot.highlights", "description": keyed, "messages": messages},
        },
        "operations": {
            "hearAudio": {"action": "receive", "channel": {"$ref": "#/channels/audio"}},
            "publishEvents": {"action": "send", "channel": {"$ref": "#/channels/highlights"}},
        },
    }
    return {"asyncapi.json": asyncapi, **schemas}


if __name__ == "__main__":
    for name, document in documents().items():
        Path(sys.argv[1], name).write_text(json.dumps(document, indent=1) + "\n", "utf-8")
