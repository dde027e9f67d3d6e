"""Every setting, once. Each is a flag, a LIVEPIVOT_* variable and a key in a TOML file, in that order of precedence."""

import json
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from highlight_model.errors import LivepivotError, summary
from highlight_model.highlights import Search

MAX_META_BYTES = 16_384
MAX_HOTWORD_LETTERS = 400
LANGUAGES = """
    af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he hi hr ht hu hy
    id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl ps pt ro ru
    sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo zh
""".split()


class UsageError(LivepivotError):
    """A setting or an argument is wrong."""


def _whisper_language(tag: str) -> str:
    """Language tags as people write them: EN, en-US, zh_TW."""
    base, *rest = tag.strip().lower().replace("_", "-").split("-")
    if base not in LANGUAGES:
        raise ValueError(f"{tag!r} is not a language code that Whisper knows, such as en, de, zh or zh-Hant")
    traditional = base == "zh" and "hans" not in rest and {"hant", "tw", "hk", "mo"} & set(rest)
    return "zh-Hant" if traditional else base


def _small(meta: dict[str, str]) -> dict[str, str]:
    if len(json.dumps(meta, ensure_ascii=False).encode()) > MAX_META_BYTES:
        raise ValueError(f"metadata is limited to {MAX_META_BYTES} bytes")
    return meta


Language = Annotated[str, AfterValidator(_whisper_language)]
Hotwords = Annotated[str, Field(max_length=MAX_HOTWORD_LETTERS)]


class RecordOptions(BaseModel):
    """One record's own settings. What is left out follows the worker's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    started_at: AwareDatetime | None = None
    language: Language | None = None
    hotwords: Hotwords | None = None
    min_length: float | None = None
    max_length: float | None = None
    max_delay: float | None = None
    expected_length: float | None = None
    min_interest: float | None = None
    top: int | None = None
    adverts: Literal["drop", "keep"] | None = None
    meta: Annotated[dict[str, str], AfterValidator(_small)] = {}

    def search(self, defaults: Search) -> Search:
        fields = set(Search.model_fields)
        try:
            return Search(**defaults.model_dump(include=fields) | self.model_dump(include=fields, exclude_none=True))
        except ValidationError as error:
            raise UsageError(f"wrong setting: {summary(error)}") from None


class Settings(Search, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LIVEPIVOT_", env_ignore_empty=True, extra="forbid", frozen=True)

    language: Language | None = Field(None, description="Spoken language, such as en or zh-Hant. Default: detected.")
    hotwords: Hotwords | None = Field(None, description="Names and terms to spell right, separated by commas.")
    asr_model: str = Field("openai/whisper-base", description="Whisper: a hub name or a folder.")
    speaker_model: str | None = Field(
        None, description="A SpeechBrain hub name or folder, or 'builtin'. Default: ECAPA if it can be had."
    )
    model: Path | None = Field(None, description="Highlight weights. Default: the shipped ones.")
    threads: int = Field(0, ge=0, le=256, description="Processor threads for the models; 0 for one a core, up to 8.")
    device: Literal["cpu", "cuda"] = Field("cpu", description="Where Whisper, speakers and text vectors run.")
    batch: int = Field(8, ge=1, le=64, description="Windows that Whisper decodes together.")
    max_wait: float = Field(35.0, ge=5, le=120, description="Seconds that speech may wait for its window to fill.")

    reconnect: float = Field(60.0, ge=0, description="Seconds to keep trying a live source that has dropped.")
    source_timeout: float = Field(15.0, gt=0, description="Seconds without data after which a source has dropped.")

    kafka: str = Field("127.0.0.1:9092", description="Kafka brokers, separated by commas.")
    kafka_tls: bool = Field(False, description="Talk to Kafka over TLS.")
    kafka_ca: Path | None = Field(None, description="Certificates to trust for Kafka. Implies TLS.")
    kafka_user: str | None = Field(None, description="SASL user name.")
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field("SCRAM-SHA-512", description="SASL.")
    kafka_password: SecretStr | None = Field(None, description="SASL password.")
    redis_password: SecretStr | None = Field(None, description="Redis password, if it is not in the URL.")
    redis: SecretStr = Field(SecretStr("redis://127.0.0.1:6379"), description="Redis, as a URL or as host:port.")
    prefix: str = Field("livepivot", pattern=r"^[\w.-]{1,100}$", description="Starts each topic, group and key.")
    partitions: int = Field(12, ge=1, description="Of each topic that is created.")
    replication: int | None = Field(None, ge=1, description="Of each new topic. Default: one a broker, up to 3.")
    audio_retention: float = Field(24.0, gt=0, description="Hours for which a new audio topic keeps audio.")
    idle_end: float = Field(300.0, gt=0, description="Seconds without audio after which a worker ends a record.")
    rollover: float = Field(12 * 3600.0, ge=60, description="Seconds after which a record goes on as a linked one.")
    retention: float | None = Field(None, gt=0, description="Days after which ended records go. Default: never.")
    max_records: int = Field(2000, ge=1, description="Live records that one worker takes.")
    token: SecretStr | None = Field(None, min_length=16, description="Lets others open the review page.")

    @classmethod
    def load(cls, config: Path | None = None, **flags: Any) -> Self:
        config = config or (Path(name) if (name := os.environ.get("LIVEPIVOT_CONFIG")) else None)
        try:
            filed = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot read the settings file {config}: {summary(error)}") from error
        filed = {key.replace("-", "_"): value for key, value in filed.items()}
        try:
            secrets = os.environ.get("LIVEPIVOT_SECRETS")  # a folder with files such as livepivot_kafka_password
            return cls(
                _secrets_dir=secrets,
                **filed | EnvSettingsSource(cls)() | {k: v for k, v in flags.items() if v is not None},
            )
        except ValidationError as error:
            raise UsageError(f"wrong setting: {summary(error)}") from None

    @property
    def cores(self) -> int:
        from highlight_model.threads import usable_cores  # it loads NumPy

        return self.threads or usable_cores()

    def record_options(self, **more: Any) -> RecordOptions:
        """Only what was set explicitly, so that a worker's own defaults apply to the rest."""
        chosen = self.model_dump(include=self.model_fields_set & set(RecordOptions.model_fields))
        try:
            return RecordOptions(**chosen, **more)
        except ValidationError as error:
            raise UsageError(f"wrong setting: {summary(error)}") from None
