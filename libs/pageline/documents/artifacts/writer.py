"""Write all of a job's artifacts."""

from pathlib import Path

from pageline.documents.artifacts import read_pages
from pageline.documents.artifacts.pdf import write_pdf
from pageline.documents.artifacts.text import write_text
from pageline.documents.artifacts.words import write_words


def write_artifacts(source: Path, pages_file: Path, folder: Path) -> None:
    """Write one file in `folder` for each name in MEDIA_TYPES. This parses the source."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(read_pages(pages_file), folder / "text")
    write_words(read_pages(pages_file), folder / "words")
    write_pdf(source, pages_file, folder / "pdf")
