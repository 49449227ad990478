"""A small drawn screen that remembers where its words are."""

import io

from PIL import Image, ImageChops, ImageDraw, ImageFont


class Sheet:
    def __init__(self, size=(420, 120), paper="white", colour="#333333", em=16):
        self.image = Image.new("RGB", size, paper)
        self.pen = ImageDraw.Draw(self.image)
        self.font, self.colour = ImageFont.load_default(em), colour
        self.boxes = {}

    def write(self, x, y, *parts):
        for part in parts:
            self.pen.text((x, y), part, self.colour, self.font)
            self.boxes[part] = self.pen.textbbox((x, y), part, self.font)
            x += round(self.font.getlength(part))
        return self

    def hidden(self, png, part):
        return Image.open(io.BytesIO(png)).crop(self.boxes[part]).getbbox() is None

    def untouched(self, png, part):
        changes = ImageChops.difference(Image.open(io.BytesIO(png)), self.image)
        return changes.crop(self.boxes[part]).getbbox() is None
