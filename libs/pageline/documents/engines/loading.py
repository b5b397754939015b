"""Start the engine that a recipe names. Each engine's libraries load only when it is asked for."""

import functools

from pageline.documents.engines.protocol import Engine
from pageline.documents.model import Recipe
from pageline.documents.recipes import RECIPE_ENGINES
from pageline.errors import Reason, RetryError


@functools.lru_cache(maxsize=8)
def load_engine(recipe: Recipe) -> Engine:
    """Return the recipe's engine, or raise a RetryError that says what to install."""
    match RECIPE_ENGINES.get(recipe.version):
        case "ppocr":
            from pageline.documents.engines.ppocr.engine import PPOCR

            return PPOCR(recipe.languages)
        case "tesseract":
            from pageline.documents.engines.tesseract import Tesseract

            return Tesseract(recipe.languages)
    raise RetryError(
        Reason.ENGINE_UNAVAILABLE, "this worker does not know the job's recipe: upgrade it"
    )
