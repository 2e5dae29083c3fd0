"""PDFs, videos and pictures of text, made on the spot."""

import itertools
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FILLER = "This line is here so that the page has enough words to count as text."


def write_pdf(path, pages, *, size=(300, 400), trailer="", info="", under="", annotations=(), form=True, damaged=()):
    """Each page is some lines of text. The file has no table of offsets, which readers make up for.

    ``under`` is drawn first on each page, where /Scan is an image and /Framed a form that holds it.
    """
    font = b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
    extra = 4 + 2 * len(pages)
    listed = " ".join(f"{extra + 2 + number} 0 R" for number in range(len(annotations)))
    fields = f"/AcroForm << /Fields [{listed}] >>" if listed and form else ""
    objects = [f"<< /Type /Catalog /Pages 2 0 R {fields} >>".encode(), b"", font]
    for text in pages:
        lines = " ".join(f"<{line.encode('cp1252').hex()}> '" for line in text.splitlines())
        drawing = f"{under} BT /F 8 Tf 12 TL 10 {size[1] - 10} Td {lines} ET"
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream".encode())
        page = f"/Parent 2 0 R /MediaBox [0 0 {size[0]} {size[1]}] /Contents {len(objects)} 0 R"
        resources = f"/Font << /F 3 0 R >> /XObject << /Scan {extra} 0 R /Framed {extra + 1} 0 R >>"
        whole = f"<< /Type /Page {page} /Annots [{listed}] /Resources << {resources} >> >>"
        objects.append(b"null" if len(objects) // 2 - 1 in damaged else whole.encode())
    scan = b"/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8"
    objects.append(b"<< %s /Length 1 >>\nstream\n\xee\nendstream" % scan)
    objects.append(b"<< /Subtype /Form /BBox [0 0 1 1] /Length 8 >>\nstream\n/Scan Do\nendstream")
    objects += [f"<< /Type /Annot {one} >>".encode() for one in annotations]
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects[1] = f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>".encode()
    if info:
        objects.append(f"<< {info} >>".encode())
        trailer += f"/Info {len(objects)} 0 R"
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % one for one in enumerate(objects, 1))
    path.write_bytes(b"%PDF-1.4\n" + body + f"trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF\n".encode())
    return path


def write_video(path, scenes, *, start=0, rate=5, codec="libx264", size=(64, 48), rotation=0, options=None, **tags):
    """Each scene is a picture and its seconds."""
    with av.open(str(path), "w", options=options or {}) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=Fraction(rate), width=size[0], height=size[1], pix_fmt="yuv420p")
        if rotation:
            stream.set_display_rotation(rotation)
        ticks = itertools.count(start * rate)
        for image, seconds in scenes:
            pixels = np.asarray(image.convert("RGB").resize(size))
            for _ in range(round(seconds * rate)):
                frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
                frame.pts = next(ticks)
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def printed(lines, width=420):
    """A line is its words, or a label and an amount."""
    image, font = Image.new("RGB", (width, 60 + 34 * len(lines)), "white"), ImageFont.load_default(22)
    for number, line in enumerate(lines):
        left, right = (line, "") if isinstance(line, str) else line
        ImageDraw.Draw(image).text((20, 30 + 34 * number), left, "black", font)
        ImageDraw.Draw(image).text((width - 20, 30 + 34 * number), right, "black", font, anchor="ra")
    return image
