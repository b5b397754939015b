"""What recognition asks of an engine."""

from typing import Protocol

from PIL import Image

from pageline.documents.model import Line


class Engine(Protocol):
    def read(self, grey: Image.Image) -> list[Line]:
        """Read level text from an 8-bit grey image. Blocks, and uses one core.

        Quads are in the image's pixels, and confidence runs from 0 to 1. Lines may come in any
        order. An empty list means that there was no text: any failure raises a JobError.
        """

    def warm_up(self) -> None:
        """Do now what would slow the first pages."""
