"""The known ways to read a page, and the choice among them."""

from pageline.documents.model import Recipe

DEFAULT_LANGUAGES = ("eng",)

RECIPE_ENGINES = {"tesseract-1": "tesseract", "ppocr-1": "ppocr"}
"""Each recipe version that this build can run, with its engine. An engine's newest comes last."""

_LANGUAGE_CODES = """
    afr amh ara asm aze aze_cyrl bel ben bod bos bre bul cat ceb ces chi_sim chi_sim_vert chi_tra
    chi_tra_vert chr cos cym dan deu deu_latf div dzo ell eng enm epo est eus fao fas fil fin fra
    frk frm fry gla gle glg grc guj hat heb hin hrv hun hye iku ind isl ita ita_old jav jpn jpn_vert
    kan kat kat_old kaz khm kir kmr kor kor_vert lao lat lav lit ltz mal mar mkd mlt mon mri msa mya
    nep nld nor oci ori pan pol por pus que ron rus san sin slk slv snd spa spa_old sqi srp srp_latn
    sun swa swe syr tam tat tel tgk tha tir ton tur uig ukr urd uzb uzb_cyrl vie yid yor
"""
LANGUAGES = frozenset(_LANGUAGE_CODES.split())

HAN_LANGUAGES = frozenset({"chi_sim", "chi_tra", "jpn"})
# Tongan, Vietnamese and Yoruba are absent, since the model lacks some of their letters.
_LATIN_CODES = """
    afr aze bos bre cat ceb ces cos cym dan deu eng epo est eus fao fil fin fra fry gla gle glg hat
    hrv hun ind isl ita jav kmr lat lav lit ltz mlt mri msa nld nor oci pol por que ron slk slv spa
    sqi srp_latn sun swa swe tur uzb
"""
PPOCR_LANGUAGES = HAN_LANGUAGES | frozenset(_LATIN_CODES.split())


def choose_recipe(languages: tuple[str, ...], engine: str | None = None) -> Recipe:
    """Pick the newest recipe for these languages. The first language is the main one."""
    for code in languages:
        if code not in LANGUAGES:
            raise ValueError(
                f"unknown language code {code!r}: use Tesseract's codes, such as eng, deu or fra"
            )
    newest = {name: version for version, name in RECIPE_ENGINES.items()}
    lacking = [code for code in languages if code not in PPOCR_LANGUAGES]
    if engine is None:
        engine = "tesseract" if lacking else "ppocr"
    if engine == "ppocr" and lacking:
        raise ValueError(
            f"the ppocr engine cannot read {', '.join(lacking)}: choose tesseract, or no engine"
        )
    version = newest.get(engine)
    if version is None:
        raise ValueError(f"unknown engine {engine!r}: choose from {', '.join(newest)}")
    return Recipe(version, tuple(dict.fromkeys(languages)) or DEFAULT_LANGUAGES)
