"""Whether this machine can read pages and lay out reports."""

import os
from collections.abc import Iterator

from pageline.doctor.findings import Finding, Level
from pageline.documents.engines.loading import load_engine
from pageline.documents.recipes import choose_recipe
from pageline.errors import JobError, SetupError
from pageline.local import prerequisites
from pageline.settings import Settings


def check_engines(settings: Settings, languages: tuple[str, ...]) -> Iterator[Finding]:
    if settings.model_dir:
        os.environ["PAGELINE_MODEL_DIR"] = str(settings.model_dir)
    needed = {choose_recipe((language,)) for language in ("eng", *languages)}
    spare = choose_recipe(("eng",), "tesseract")
    for recipe in (*sorted(needed, key=repr), spare):
        name = f"{recipe.version} for {recipe.languages[0]}"
        try:
            load_engine(recipe)
        except JobError as error:
            level = Level.WARNING if recipe is spare else Level.FAULT
            yield Finding("engines", level, f"{name} does not load.", error.detail)
        else:
            yield Finding("engines", Level.OK, f"{name} loads.")


def check_fonts() -> Finding:
    try:
        prerequisites.check_fonts()
    except SetupError as error:
        return Finding("fonts", Level.FAULT, "Reports cannot be made.", str(error))
    return Finding("fonts", Level.OK, "Pango and the Noto fonts are installed.")
