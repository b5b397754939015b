"""Files through which the harness asks a service to fail at an exact point, and learns of it.

A point is a line such as `ocr create jobs/…/work/e1-page-1` or `ledger sent pageline.ready`.
"""

import json
import re
import secrets
from contextlib import suppress
from typing import NamedTuple


class Sprung(NamedTuple):
    replica: str
    point: str


class Traps:
    def __init__(self, folder):
        self._folder = folder
        self._armed = folder / "armed"
        self._armed.mkdir(parents=True, exist_ok=True)
        self.full_volume = folder / "full-volume"

    def arm(self, pattern, action):
        """The first replica that passes a matching point takes the action, once."""
        name = secrets.token_hex(8)
        draft = self._folder / name
        draft.write_text(json.dumps([pattern, action]))
        draft.rename(self._armed / name)
        return name

    def disarm(self, name):
        (self._armed / name).unlink(missing_ok=True)

    def spring(self, replica, point):
        """The action that this replica must take at this point, if any."""
        for trap in self._armed.iterdir():
            with suppress(FileNotFoundError):  # Another replica was quicker.
                pattern, action = json.loads(trap.read_text())
                if re.match(pattern, point):
                    trap.unlink()
                    self.note(trap.name, f"{replica} {point}")
                    return action
        return None

    def sprung(self, name):
        return next((Sprung(*line.split(" ", 1)) for line in self.notes(name)), None)

    def note(self, journal, line):
        with (self._folder / f"{journal}.log").open("a") as file:
            file.write(f"{line}\n")

    def notes(self, journal):
        file = self._folder / f"{journal}.log"
        return file.read_text().splitlines() if file.exists() else []
