import io
import random
import subprocess
import sys

import pytest
from PIL import Image, ImageChops, PngImagePlugin

from handraise.redaction import models, ocr, prepare_screenshot
from handraise.redaction.places import Place
from handraise.util import limits
from handraise.util.problem import Problem
from tests.redaction.sheet import Sheet


def opened(prepared):
    return Image.open(io.BytesIO(prepared.png))


def refusal(source, **options):
    with pytest.raises(Problem) as caught:
        prepare_screenshot(source, **options)
    return caught.value


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    monkeypatch.setattr(models, "load", models.Models)


def test_a_mask_is_solid_exact_and_leaves_the_callers_image_alone():
    image = Image.new("RGB", (40, 30), "white")
    prepared = prepare_screenshot(image, mask=[(5, 6, 10, 4)], redact=False)
    assert not prepared.scanned
    assert ImageChops.difference(opened(prepared), image).getbbox() == (5, 6, 15, 10)
    assert sorted(opened(prepared).getcolors()) == [(40, (0, 0, 0)), (1160, (255, 255, 255))]


@pytest.mark.parametrize("redact", [False, True])
def test_metadata_and_what_transparency_hides_are_dropped(tmp_path, redact):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Author", "mei@example.com")
    path = tmp_path / "shot.png"
    Image.new("RGBA", (20, 20), (200, 0, 0, 0)).save(path, pnginfo=notes)
    for source in (path, str(path), path.read_bytes(), Image.open(io.BytesIO(path.read_bytes()))):
        result = opened(prepare_screenshot(source, redact=redact))
        assert result.info == {}
        assert result.getcolors() == [(400, (255, 255, 255))]


def test_bad_input_is_refused_with_its_cause(tmp_path):
    image = Image.new("RGB", (40, 30))
    huge = tmp_path / "huge.png"
    huge.write_bytes(bytes(limits.SCREENSHOT_BYTES + 1))
    assert (refusal(huge).status, refusal(Image.new("1", (8000, 5001))).status) == (413, 413)
    assert "not an image" in str(refusal(b"GIF89a"))
    assert "No such file" in str(refusal(tmp_path / "gone.png"))
    assert "not int" in str(refusal(7))
    assert "covers nothing of the 40 x 30" in str(refusal(image, mask=[(40, 0, 5, 5)]))
    assert "four numbers" in str(refusal(image, mask=(1, 2, 3, 4)))
    assert "not a regular expression" in str(refusal(image, patterns=["("]))
    assert "not one string" in str(refusal(image, patterns="EMP"))


def test_a_photo_that_outgrows_the_limit_as_a_png_still_goes(monkeypatch):
    monkeypatch.setattr(limits, "SCREENSHOT_BYTES", 20_000)
    photo = Image.frombytes("RGB", (100, 100), random.Random(1).randbytes(30_000))
    prepared = prepare_screenshot(photo, redact=False)
    assert len(prepared.png) <= 20_000
    assert opened(prepared).size == (100, 100)


def test_without_the_extra_it_is_unscanned_or_refused(no_ocr):
    image = Image.new("RGB", (40, 30))
    assert not prepare_screenshot(image).scanned
    assert "the ocr extra of handraise-client" in str(refusal(image, redact=True))
    assert refusal(image, patterns=["EMP-1"]).code == "redaction_unavailable"


def test_masks_alone_load_no_ocr():
    script = (
        "import sys; from PIL import Image\n"
        "from handraise.redaction import prepare_screenshot\n"
        "prepare_screenshot(Image.new('RGB', (9, 9)), mask=[(0, 0, 2, 2)], redact=False)\n"
        "print({'cv2', 'onnxruntime', 'rapidocr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(("paper", "colour"), [("white", "#333333"), ("#1e1e1e", "#9a9a9a")])
def test_personal_values_are_covered_and_the_amount_is_not(paper, colour):
    sheet = Sheet(paper=paper, colour=colour)
    sheet.write(10, 10, "Refund ", "$1,200.00", " to ", "138 0013 8000", " on ", "2025-03-14")
    sheet.write(10, 45, "Password").write(140, 45, "hunter22").write(10, 80, "Badge ", "EMP-20417")
    prepared = prepare_screenshot(sheet.image, patterns=[r"EMP-\d+"])
    assert prepared.scanned
    assert all(sheet.hidden(prepared.png, part) for part in ("138 0013 8000", "hunter22", "EMP-20417"))
    assert all(sheet.untouched(prepared.png, part) for part in ("$1,200.00", "2025-03-14", "Password"))


def test_a_wrapped_cell_is_covered_to_its_last_character_and_not_past_its_border():
    sheet = Sheet().write(14, 20, "11010519491231002").write(14, 43, "X")
    border = sheet.boxes["11010519491231002"][2] + 5
    sheet.pen.line((border, 0, border, 120), "#cccccc")
    sheet.write(border + 5, 20, "15000")
    png = prepare_screenshot(sheet.image).png
    assert sheet.hidden(png, "11010519491231002") and sheet.hidden(png, "X")
    assert sheet.untouched(png, "15000")


def test_small_print_on_a_4k_screen_is_found_across_tiles():
    sheet = Sheet((3840, 2160), em=12).write(2840, 1912, "mei.li@example.com")
    assert sheet.hidden(prepare_screenshot(sheet.image).png, "mei.li@example.com")


def test_a_slanted_card_on_a_gradient_is_covered():
    sheet = Sheet(em=22, colour="white")
    sheet.image.paste(Image.linear_gradient("L").rotate(90).resize((420, 120)).point(lambda v: 30 + v // 2))
    sheet.write(60, 45, "4242 4242 4242 4242")
    photo = sheet.image.rotate(6, Image.Resampling.BICUBIC)
    assert photo.convert("L").getextrema()[1] > 240
    assert opened(prepare_screenshot(photo)).convert("L").getextrema()[1] < 180


def test_a_second_capture_reads_only_what_changed_and_reads_it_right(monkeypatch):
    def screen(total):
        return Sheet((700, 120)).write(10, 10, "Customer Li Mei").write(600, 80, total).image

    ocr.forget()
    ocr.read_text(screen("10000"))
    networks, work = models.load(), []
    for name in ("text_map", "read"):
        real = getattr(networks, name)
        monkeypatch.setattr(networks, name, lambda crop, n=name, real=real: work.append(n) or real(crop))
    again = ocr.read_text(screen("12000"))
    assert [line.text for line in again] == ["Customer Li Mei", "12000"]
    assert work == ["text_map", "read"]
    ocr.forget()
    assert ocr.read_text(screen("12000")) == again


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (500, 3), (200, 150)])
def test_noise_of_any_shape_is_scanned(size):
    noise = Image.frombytes("L", size, random.Random(1).randbytes(size[0] * size[1]))
    prepared = prepare_screenshot(noise)
    assert prepared.scanned and opened(prepared).size == size


def test_a_line_across_a_whole_wide_screen_is_read_without_a_gap():
    text = " ".join(str(number) for number in range(12_345_678, 12_345_678 + 30 * 9_137, 9_137))
    lines = ocr.read_text(Sheet((2600, 40)).write(10, 10, text).image)
    assert [line.text.replace(" ", "") for line in lines] == [text.replace(" ", "")]


def test_two_cells_that_are_read_without_a_space_get_one():
    centres = (0.05, 0.1, 0.15, 0.2, 0.7, 0.75, 0.8)
    line = ocr._line(Place((0, 0, 100, 20), None, None), models.Reading("9.00mei", centres, 1))
    assert (line.text, line.centres[4]) == ("9.00 mei", 45)
