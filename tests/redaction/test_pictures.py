"""QR codes and faces."""

import io
from pathlib import Path

import pytest
import segno
from PIL import Image, ImageOps

from handraise.model.images import open_picture
from handraise.redaction import prepare_screenshot
from handraise.util.problem import Problem
from tests.redaction.sheet import Sheet

# Eileen Collins, by NASA: in the public domain.
PORTRAIT = Image.open(Path(__file__).with_name("portrait.jpg"))


def qr_code(scale):
    file = io.BytesIO()
    segno.make_qr("https://example.com/pay/8812").save(file, kind="png", scale=scale)
    return Image.open(file).convert("RGB")


def is_black(image, x, y, side):
    return image.crop((x, y, x + side, y + side)).getbbox() is None


@pytest.mark.parametrize("keep", [[], ["faces"], ["qr_codes"]])
def test_codes_and_faces_are_covered_unless_kept(keep):
    sheet = Sheet((640, 260)).write(20, 225, "Total ", "1,200.00")
    sheet.image.paste(qr_code(2), (10, 10))
    sheet.image.paste(ImageOps.invert(qr_code(4)), (100, 10))
    sheet.image.paste(PORTRAIT.resize((48, 48), Image.LANCZOS), (300, 20))
    sheet.image.paste(PORTRAIT, (400, 20))
    png = prepare_screenshot(sheet.image, keep=keep).png
    after = open_picture(png)
    assert [is_black(after, 18, 18, 50), is_black(after, 116, 26, 100)] == ["qr_codes" not in keep] * 2
    assert [is_black(after, 318, 38, 12), is_black(after, 475, 95, 50)] == ["faces" not in keep] * 2
    assert sheet.untouched(png, "1,200.00")


def test_a_mistyped_kind_is_refused():
    with pytest.raises(Problem, match="did you mean 'faces'"):
        prepare_screenshot(Sheet().image, keep=["face"])


def test_a_contact_list_loses_its_avatars_and_the_names_close_beside_them():
    sheet, names = Sheet((420, 200)), ["Sarah Connor", "Priya Raghavan", "Omar Haddad"]
    for row, name in enumerate(names):
        # Upside down, the network sees no face in the last.
        sheet.image.paste(
            PORTRAIT.resize((32, 32), Image.LANCZOS).rotate(180 * (row == 2)), (20, 20 + 50 * row)
        )
        sheet.write(58, 26 + 50 * row, name).write(280, 26 + 50 * row, f"{row + 1},200.00")
    png = prepare_screenshot(sheet.image).png
    assert all(is_black(open_picture(png), 26, 26 + 50 * row, 20) for row in range(3))
    assert all(sheet.hidden(png, name) for name in names)
    assert sheet.untouched(png, "2,200.00")
