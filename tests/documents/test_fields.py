"""Form fields whose drawing does not spell their value."""

import pikepdf
import pytest
from pikepdf import Dictionary, Name

from tests.documents.drawing import add_page, read, saved, text_of, typed


def read_form(folder, content, fields, **page_keys):
    with pikepdf.new() as pdf:
        keys = add_page(pdf, content, **page_keys)
        tick = pdf.make_stream(
            typed(["X"], x=0, y=0).encode(), BBox=[0, 0, 10, 10], Resources=keys.Resources
        )
        for number, field in enumerate(fields):
            field.Subtype, field.T, field.DA = Name.Widget, str(number), "/F 13 Tf 0 g"
            if "/AS" in field:
                field.AP = Dictionary(N=Dictionary(Yes=tick))
        keys.Annots = [pdf.make_indirect(field) for field in fields]
        pdf.Root.AcroForm = Dictionary(Fields=keys.Annots, DR=keys.Resources)
        return text_of(read(folder, saved(pdf))[0])


def box(x, state, **keys):
    return Dictionary(Parent=Dictionary(FT=Name.Btn), AS=state, Rect=[x, 107, x + 10, 117], **keys)


@pytest.mark.parametrize("rotate", [0, 90])
@pytest.mark.parametrize(
    ("urgent", "routine", "flags", "text"),
    [
        (Name.Yes, Name.Off, 4, "☑ Urgent ☐ Routine"),
        (Name.Off, Name.Yes, 4, "☐ Urgent ☑ Routine"),
        (Name.Off, Name.Off, 4, "Urgent Routine"),
        (Name.Yes, Name.Off, 2, "Urgent Routine"),
    ],
)
def test_the_text_shows_which_box_is_ticked(tmp_path, urgent, routine, flags, text, rotate):
    labels = typed(["Urgent"]) + typed(["Routine"], x=88)
    boxes = [box(22, urgent, F=flags), box(76.5, routine, F=flags)]
    assert read_form(tmp_path, labels, boxes, Rotate=rotate) == text


@pytest.mark.parametrize("value", ["9434765919", "WILL IVY"])
def test_letters_set_one_to_a_cell_make_words(tmp_path, value):
    comb = Dictionary(FT=Name.Tx, Ff=1 << 24, MaxLen=10, V=value, Rect=[100, 102, 300, 122])
    assert read_form(tmp_path, typed(["Patient A"]), [comb]) == f"Patient A {value}"
