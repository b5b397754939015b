"""Run the wanted checks, on the settings or on a data folder of `pageline up`."""

import stat
from collections.abc import Collection
from pathlib import Path

from pydantic import SecretStr

from pageline.doctor import programs
from pageline.doctor.broker import check_broker
from pageline.doctor.findings import Finding, Level
from pageline.doctor.store import check_disk, check_store
from pageline.doctor.topics import check_topics
from pageline.errors import SetupError
from pageline.local.broker import last_address
from pageline.local.data_folder import DataFolder
from pageline.local.prerequisites import check_broker_programs
from pageline.local.stopped import is_running
from pageline.settings import Settings


async def check_up(
    settings: Settings, data: Path | None, wanted: Collection[str], languages: tuple[str, ...]
) -> list[Finding]:
    findings, folder, vault = [], data and DataFolder(data), None
    if folder:
        settings = _settings_of(folder, settings)
        findings += _check_privacy(folder)
    if {"store", "keys", "topics"} & set(wanted):
        on_store, vault = await check_store(settings)
        findings += [*on_store, check_disk("store", settings.state_dir, settings)]
    if {"broker", "topics"} & set(wanted):
        if folder and not is_running(folder):
            on_broker = [_check_stopped_broker()]
        else:
            on_broker = [finding async for finding in check_broker(settings)]
        findings += on_broker
        if any(finding.level is Level.OK for finding in on_broker):
            findings += [finding async for finding in check_topics(settings, vault)]
        else:
            findings.append(Finding("topics", Level.SKIPPED, "They need the broker."))
    if "engines" in wanted:
        findings += programs.check_engines(settings, languages)
    if "fonts" in wanted:
        findings.append(programs.check_fonts())
    # A fault that kept a wanted check from running must not pass for health.
    return [one for one in findings if one.check in wanted or one.level is Level.FAULT]


def _settings_of(folder: DataFolder, configured: Settings) -> Settings:
    """As `pageline up` would have them."""

    def kept(name: str) -> str:
        try:
            return (folder.path / name).read_text(encoding="utf-8").strip()
        except (OSError, UnicodeError):
            raise SetupError(
                f"{folder.path / name} cannot be read. Name a folder that `pageline up` has used, "
                "as its owner, or restore a backup."
            ) from None

    own = {
        "master_key": SecretStr(kept("master.key")),
        "store": kept("store") if kept("store").startswith("s3://") else str(folder.objects),
        "state_dir": folder.state,
        "kafka": last_address(folder.kafka),
    }
    return configured.model_copy(update=own)


def _check_privacy(folder: DataFolder) -> list[Finding]:
    return [
        Finding("keys", Level.FAULT, f"Other users have access to {path}.", f"chmod go= {path}")
        for path in (folder.path, folder.path / "master.key")
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    ]


def _check_stopped_broker() -> Finding:
    try:
        check_broker_programs()
    except SetupError as error:
        return Finding("broker", Level.FAULT, "Kafka cannot start.", str(error))
    fix = "Start `pageline up` to check the broker and the topics."
    return Finding("broker", Level.SKIPPED, "The stack is not running.", fix)
