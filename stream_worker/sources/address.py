"""How a source is named to FFmpeg, and to people."""

import logging
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from urllib.request import urlopen

import av
import certifi
from av.container import InputContainer

from highlight_model.errors import InputError
from stream_worker.sources.streams import open_file, open_media

SCHEMES = ("http", "https", "rtmp", "rtmps", "rtsp", "rtsps", "udp", "tcp")
PAGES = ("twitch.tv", "youtube.com", "youtu.be")
NETWORK = "http,https,tcp,tls,crypto,httpproxy"  # no "file": a remote playlist must not reach this machine's disk

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Address:
    source: str
    listen: bool = False  # wait for an RTMP publisher, such as OBS

    def __post_init__(self) -> None:
        if self.remote and self._scheme not in SCHEMES:
            raise InputError(f"cannot read {self._scheme}:// sources; use one of {', '.join(SCHEMES)}")
        if self.listen and self._scheme != "rtmp":
            raise InputError("--listen needs an address such as rtmp://127.0.0.1:1935/live")
        if self.file and not self.file.exists():
            raise InputError(f"cannot read {self}: no such file")

    def __str__(self) -> str:
        """Without a URL's user, path and query, any of which may hold a credential."""
        if self.remote:
            return f"{self._scheme}://{self._host}"
        return "standard input" if self.source == "-" else self.source

    @property
    def remote(self) -> bool:
        return "://" in self.source

    @property
    def file(self) -> Path | None:
        return None if self.remote or self.source == "-" else Path(self.source)

    @property
    def _scheme(self) -> str:
        return self.source.partition("://")[0].lower()

    @property
    def _host(self) -> str:
        authority = re.split(r"[/?#]", self.source.partition("://")[2])[0].rpartition("@")[2]
        return authority if re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?", authority) else "..."  # a stray password

    def open(self, timeout_s: float, wait_s: float | None = None) -> InputContainer:
        """`wait_s` bounds the wait for a publisher, when listening."""
        if not self.remote:
            return open_file(self.file) if self.file else open_media("pipe:0", "pipe")
        own = "" if self._scheme.startswith("http") else ",rtmp,rtmps,rtsp,rtp,udp"
        options = {"tls_verify": "1", "ca_file": os.environ.get("SSL_CERT_FILE", certifi.where())}
        options |= {"reconnect": "1", "reconnect_delay_max": "3", "seg_max_retry": "2", "analyzeduration": "1000000"}
        options |= {"extension_picky": "0"}  # that check guards local files, and refuses many a server's segments
        options |= {"listen": "1"} if self.listen else {}
        return open_media(
            self._stream_url(), NETWORK + own, (wait_s if self.listen else timeout_s, timeout_s), **options
        )

    def aired_at(self, media_s: float, timeout_s: float) -> datetime | None:
        """When an HLS stream's timestamp went on air, by its playlist's dates."""
        import m3u8

        try:
            playlist = m3u8.load(self._stream_url(), timeout_s)
            if playlist.playlists and (variant := playlist.playlists[0].absolute_uri).startswith("http"):
                playlist = m3u8.load(variant, timeout_s)
            dated = [segment for segment in playlist.segments if segment.current_program_date_time]
            if not dated:
                return None
            segment = dated[0 if playlist.is_endlist else -1]
            parts = [part.absolute_uri for part in (segment.init_section, segment) if part]
            if not all(part.startswith("http") for part in parts):
                return None
            media = b"".join(urlopen(part, timeout=timeout_s).read(1 << 20) for part in parts)
            with open_media(BytesIO(media), "none") as opened:
                offset = timedelta(seconds=media_s - (opened.start_time or 0) / av.time_base)
            aired: datetime = segment.current_program_date_time + offset
            return aired.astimezone(UTC)
        except (OSError, ValueError, HTTPException, av.FFmpegError):
            log.warning("cannot read the dates in the playlist of %s", self)
            return None

    def _stream_url(self) -> str:
        if not f".{self._host}".endswith(tuple(f".{page}" for page in PAGES)):
            return self.source
        try:
            import streamlink
        except ImportError:
            raise InputError(f"{self} is a page, not a stream: install livepivot's `streamlink` extra") from None
        try:
            return str(streamlink.streams(self.source)["best"].to_url())
        except (KeyError, TypeError, streamlink.StreamlinkError) as error:
            raise ConnectionError("the page offers no stream") from error
