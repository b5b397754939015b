"""Typed settings, from PAGELINE_* variables or the TOML file that PAGELINE_CONFIG names."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from pageline.documents.model import Limits
from pageline.errors import SetupError
from pageline.jobs.model import Lane

MIB = 1024 * 1024
_BY_COMMAS = BeforeValidator(
    lambda given: given.replace(",", " ").split() if isinstance(given, str) else given
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PAGELINE_", frozen=True, env_ignore_empty=True)

    kafka: str = "127.0.0.1:9092"
    kafka_tls: bool = False
    kafka_ca: FilePath | None = None
    kafka_certificate: FilePath | None = None
    kafka_key: FilePath | None = None
    kafka_key_password: SecretStr | None = None
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    topic_prefix: str = Field(default="pageline.", pattern=r"^[A-Za-z0-9._-]{1,99}[._-]$")
    partitions: int = Field(default=6, ge=1)
    spread: int | None = Field(default=None, ge=1)
    replication: int | None = Field(default=None, ge=1)
    min_in_sync: int | None = Field(default=None, ge=1)
    session_timeout_seconds: float = Field(default=10, ge=2)
    schema_registry: HttpUrl | None = None
    schema_registry_user: SecretStr | None = None
    schema_registry_password: SecretStr | None = None

    store: str | None = None
    s3_endpoint: str | None = None
    s3_region: str = "us-east-1"
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None
    master_key: SecretStr | None = None
    old_master_keys: Annotated[tuple[SecretStr, ...], NoDecode, _BY_COMMAS] = ()
    state_dir: Path = Path("~/.local/state/pageline").expanduser()

    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    ready_file: Path | None = None
    metrics_port: int = Field(default=0, ge=0, le=65535)
    otlp_endpoint: HttpUrl | None = None
    trace_share: float = Field(default=1, ge=0, le=1)

    max_upload_bytes: int = Field(default=256 * MIB, ge=1)
    max_referral_bytes: int = Field(default=10 * MIB, ge=1)
    target_pages_per_minute: float = Field(default=120, gt=0)
    oldest_interactive_seconds: float = Field(default=60, gt=0)
    oldest_batch_seconds: float = Field(default=900, gt=0)
    freshness_seconds: float = Field(default=1800, gt=0)
    freshness_target: float = Field(default=0.99, gt=0, lt=1)
    interactive_pages: int = Field(default=20, ge=1)

    min_free_bytes: int = Field(default=512 * MIB, ge=0)
    max_pages: int = Field(default=Limits().max_pages, ge=1)
    max_page_megapixels: int = Field(default=Limits().max_page_megapixels, ge=1)

    workers: int = Field(default=os.cpu_count() or 1, ge=1)
    reserved_workers: int = Field(default=1, ge=0)
    memory_budget_bytes: int = Field(default=4096 * MIB, ge=1)
    renderer_recycle_bytes: int = Field(default=512 * MIB, ge=1)
    model_dir: DirectoryPath | None = None
    worker_timeout_seconds: float = Field(default=300, gt=0)
    worker_memory_bytes: int = Field(default=4096 * MIB, ge=256 * MIB)

    pause_retention: bool = False
    temporary_seconds: float = Field(default=900, gt=0)
    job_scratch_bytes: int = Field(default=4096 * MIB, ge=1)
    merchant_scratch_bytes: int = Field(default=8192 * MIB, ge=1)
    link_seconds: int = Field(default=120, ge=1)
    webhook_networks: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _BY_COMMAS] = ()

    max_attempts: int = Field(default=5, ge=1)
    retry_seconds: float = Field(default=2, gt=0)
    max_retry_seconds: float = Field(default=300, gt=0)
    silence_seconds: float = Field(default=600, gt=0)
    deadline_seconds: float = Field(default=7200, gt=0)
    max_redrives: int = Field(default=3, ge=1)
    spike_dead_letters: int = Field(default=20, ge=1)
    spike_merchants: int = Field(default=3, ge=1)
    spike_seconds: float = Field(default=120, gt=0)
    megapixels_per_worker: int = Field(default=32, ge=1)

    @field_validator("schema_registry")
    @classmethod
    def _without_credentials(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and (url.username or url.password):
            raise ValueError("put credentials in schema_registry_user and schema_registry_password")
        return url

    @property
    def limits(self) -> Limits:
        return Limits(self.max_pages, self.max_page_megapixels)

    def oldest_seconds(self, lane: Lane) -> float:
        interactive = lane is Lane.INTERACTIVE
        return self.oldest_interactive_seconds if interactive else self.oldest_batch_seconds

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        file = TomlConfigSettingsSource(settings_cls, os.environ.get("PAGELINE_CONFIG") or None)
        mounted = InitSettingsSource(settings_cls, _secrets_from_files())
        return init_settings, env_settings, mounted, file


def _secrets_from_files() -> dict[str, Any]:
    """Each secret may stand in the file that its variable plus _FILE names."""
    secrets = {}
    for name, field in Settings.model_fields.items():
        variable = f"PAGELINE_{name.upper()}_FILE"
        if SecretStr in get_args(field.annotation) and (file := os.environ.get(variable)):
            try:
                secrets[name] = Path(file).read_text(encoding="utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError):
                raise SetupError(f"{variable} does not name a text file to read.") from None
            if not secrets[name]:
                raise SetupError(f"The file that {variable} names is empty.")
    return secrets


def load_settings() -> Settings:
    """Read the settings. An error names the setting and never its value, which may be secret."""
    file = os.environ.get("PAGELINE_CONFIG")
    if file and not Path(file).is_file():
        raise SetupError(f"PAGELINE_CONFIG names {file}, which is not a file.")
    try:
        return Settings()
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise SetupError(f"Bad settings. {faults}.") from None
    except ValueError as error:
        raise SetupError(f"{file} is not valid TOML: {error}") from None
