"""Redis holds the truth. One script stores a step's result, its cursor and its outbox, or nothing."""

import logging
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import redis
from redis.backoff import NoBackoff
from redis.exceptions import MasterDownError, OutOfMemoryError
from redis.retry import Retry

from highlight_model.errors import InputError, ServiceError, summary
from stream_worker.audio import RATE
from stream_worker.records.record import Record
from stream_worker.service.part import Part
from stream_worker.settings import Settings
from stream_worker.tracking.state import TrackState, Update

Role = Literal["speech", "track"]  # each owns a state, a version and an outbox in a record's hash
Command = tuple[str | bytes | float, ...]

LOGS = ("utterances", "vectors", "events", "curves")
PASSING = (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError, MasterDownError, OutOfMemoryError)
PASSING_CODES = ("MISCONF", "NOREPLICAS", "BUSY")  # redis-py has no class for these, and leaves the code in the text

# ARGV: a field and the value that it must still have, then commands, each after its length.
_COMMIT = """
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
local at = 3
while at <= #ARGV do
    local length = tonumber(ARGV[at])
    redis.call(unpack(ARGV, at + 1, at + length))
    at = at + length + 1
end
return 1
"""

log = logging.getLogger(__name__)


class Fenced(Exception):
    """Somebody else has written the record since it was read."""


@dataclass(frozen=True)
class Stored:
    """One role's part of a record."""

    state: bytes | None = None
    version: bytes = b""
    outbox: Sequence[bytes] = ()
    deleted: bool = False
    lost: bool = False  # the record is listed, and nothing of it is left


class Store:
    def __init__(self, settings: Settings, *, patient_until: threading.Event | None = None) -> None:
        """With `patient_until`, calls wait through an outage or a full server until that is set."""
        url = settings.redis.get_secret_value()
        password = settings.redis_password and settings.redis_password.get_secret_value()
        try:
            self.redis = redis.Redis.from_url(
                url if "://" in url else f"redis://{url}",
                password=password,
                socket_timeout=15,
                socket_connect_timeout=5,
                retry=Retry(NoBackoff(), 1),
            )
            self.redis.connection_pool.make_connection()  # only this checks the URL's options
        except (ValueError, TypeError):
            raise ServiceError("the Redis address is neither host:port nor a valid redis:// or rediss:// URL") from None
        self.address = url.split("://")[-1].rpartition("@")[2].split("?")[0]
        self._prefix, self._patient_until = settings.prefix, None
        self.call("PING")
        self._patient_until = patient_until

    def call(self, *command: str | bytes | float) -> Any:
        while True:
            try:
                return self.redis.execute_command(*command)  # type: ignore[no-untyped-call]
            except redis.RedisError as error:
                cause = "it is full" if isinstance(error, OutOfMemoryError) else summary(error)
                problem = f"cannot use Redis at {self.address}: {cause}"
                if not (self._patient_until and (isinstance(error, PASSING) or str(error).startswith(PASSING_CODES))):
                    raise ServiceError(problem) from error
                log.error("%s; nothing moves on until this is mended", problem)
                if self._patient_until.wait(1):
                    raise ServiceError(problem) from error

    def risks(self) -> list[str]:
        """The server's settings that could lose a record, each with its remedy."""
        wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        try:
            found = {name: self.redis.config_get(name).get(name) for name in wanted}
        except redis.ResponseError:
            return [f"Redis does not show its settings; make sure of {wanted}"]
        return [
            f"Redis has `{name} {found[name]}`, and could lose records; set `{name} {value}`"
            for name, value in wanted.items()
            if found[name] != value
        ]

    def key(self, id: str, part: str = "state") -> str:
        return f"{self._prefix}:record:{id}/{part}"

    def index(self, name: Literal["records", "live", "ended", "offsets"]) -> str:
        return f"{self._prefix}:{name}"

    def ids(self) -> list[str]:
        """Oldest first."""
        return [id.decode() for id in self.call("ZRANGE", self.index("records"), 0, -1)]

    def live_ids(self, partition: int) -> list[str]:
        """The records whose audio comes by this partition, and has not ended."""
        return [id.decode() for id in self.call("ZRANGEBYSCORE", self.index("live"), partition, partition)]

    def record(self, id: str) -> "RedisRecord":
        stored = self.load(id, "speech")
        if stored.deleted or not stored.state:
            state = "was deleted" if stored.deleted else "has been lost" if stored.lost else "is not"
            raise InputError(f"{id!r} is not a record folder, and {state} in Redis at {self.address}")
        return RedisRecord(self, id)

    def head(self, id: str) -> str:
        """The newest of the linked records that began with this id."""
        newest: bytes | None = self.call("HGET", self.key(id), "head")
        return newest.decode() if newest else id

    def load(self, id: str, role: Role) -> Stored:
        listed = self.call("ZSCORE", self.index("records"), id) is not None
        fields = (role, f"{role}.version", f"{role}.outbox", "deleted", "speech")
        state, version, outbox, deleted, any_state = self.call("HMGET", self.key(id), *fields)
        lost = listed and not (any_state or deleted)
        return Stored(state, version or b"", (outbox or b"").splitlines(), bool(deleted), lost)

    def commit(
        self,
        id: str,
        role: Role,
        read: bytes,
        state: bytes,
        outbox: Sequence[bytes],
        logs: Mapping[str, Sequence[bytes]] = {},
        also: Sequence[Command] = (),
    ) -> bytes:
        """Write all of it if the version is still `read`, and give the new version."""
        version = uuid.uuid4().hex.encode()  # not a count, which could recur after Redis has lost its last writes
        fields = (role, state, f"{role}.version", version, f"{role}.outbox", b"\n".join(outbox))
        commands: list[Command] = [("HSET", self.key(id), *fields)]
        for name, entries in logs.items():
            commands += [("RPUSH", self.key(id, name), *entries[at : at + 500]) for at in range(0, len(entries), 500)]
        written = self.write(id, f"{role}.version", read, [*commands, *also])
        # A write whose reply was lost is sent again, and then it is fenced by itself.
        if not written and self.call("HGET", self.key(id), f"{role}.version") != version:
            raise Fenced(id)
        return version

    def write(self, id: str, field: str, expected: bytes, commands: Sequence[Command]) -> bool:
        arguments = [part for command in commands for part in (len(command), *command)]
        return bool(self.call("EVAL", _COMMIT, 1, self.key(id), field, expected, *arguments))

    def erase(self, id: str, read: bytes, event: bytes) -> None:
        """Leave a tombstone, which fences both roles. Its outbox holds the event until `clear_outbox`."""
        tombstone = ("deleted", 1, "speech.version", "deleted", "track.version", "deleted", "track.outbox", event)
        commands: list[Command] = [
            ("DEL", *(self.key(id, name) for name in LOGS)),
            ("HDEL", self.key(id), "speech", "speech.outbox", "track", "result", "edits", "media"),
            ("HSET", self.key(id), *tombstone),
            ("ZREM", self.index("records"), id),
            ("ZREM", self.index("live"), id),
            ("ZREM", self.index("ended"), id),
        ]
        if not self.write(id, "track.version", read, commands):
            raise Fenced(id)

    def clear_outbox(self, id: str) -> None:
        self.call("HDEL", self.key(id), "track.outbox")

    def commit_update(self, read: bytes, state: TrackState, update: Update) -> tuple[bytes, list[bytes]]:
        """Store what the tracking stage made of a step. Gives the new version, and the outbox."""
        outbox = [event.encode() for event in update.events]
        logs = {"vectors": [vector.astype("<f2").tobytes() for vector in update.vectors], "events": outbox}
        also: list[Command] = []
        if update.result:
            also.append(("DEL", self.key(state.id, "curves")))
            also.append(("HSET", self.key(state.id), "result", update.result.model_dump_json(exclude_none=True)))
        if update.curves:
            also.append(("RPUSH", self.key(state.id, "curves"), update.curves))
        if state.status != "live":
            also.append(("ZADD", self.index("ended"), "NX", time.time(), state.id))
        return self.commit(state.id, "track", read, state.model_dump_json().encode(), outbox, logs, also), outbox


class RedisRecord(Record):
    def __init__(self, store: Store, id: str) -> None:
        self._store, self.id = store, id

    def document(self, name: str) -> bytes | None:
        stored: bytes | None = self._store.call("HGET", self._store.key(self.id), name)
        return stored

    def log(self, name: str, first: int = 0, stop: int | None = None) -> list[bytes]:
        if stop is not None and stop <= first:
            return []
        return list(self._store.call("LRANGE", self._store.key(self.id, name), first, (stop or 0) - 1))

    def origin_s(self) -> float:
        stored = self.document("speech")
        return self.parse(Part, stored).origin / RATE if stored else 0.0

    def replace(self, name: str, old: bytes | None, new: bytes) -> bool:
        self._store.record(self.id)  # refuses a deleted one
        return self._store.write(self.id, name, old or b"", [("HSET", self._store.key(self.id), name, new)])
