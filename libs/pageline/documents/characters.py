"""Clean Unicode: what a search index and a reader both expect."""

import re
import unicodedata

_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")
# Joiners (U+200C, U+200D) stay: they are spelling in Persian and the Indic scripts.
_UNWANTED = re.compile(
    "[\\s\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\uf8ff\ufeff\ufffd-\uffff]"
)


def clean_word(text: str) -> str:
    """Spell out ligatures, compose accents, and drop controls. "m²" and "½" stay as they are."""
    if text.isascii() and text.isalnum():
        return text
    text = _PRESENTATION_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", _UNWANTED.sub("", text).replace("\xad", "-"))


def is_right_to_left(text: str) -> bool:
    if text.isascii():
        return False
    classes = [unicodedata.bidirectional(character) for character in text]
    return classes.count("R") + classes.count("AL") > classes.count("L")
