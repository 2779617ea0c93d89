"""Reads a picture with PaddleOCR's saved models, and teaches its recogniser upside-down digits.

    python examples/ocr MODELS [PICTURE]

MODELS holds a folder for each inference model, with "det", "rec" or "cls" in its name; cls is
optional. It needs Pillow, and no Paddle. It writes found.png, the tuned rec.pdparams, and a copy of
rec's folder with the tuned model, which PaddleOCR takes in place of the original.
"""

import argparse
import shutil
from pathlib import Path

import drawing
import reading
import torch
import tuning
from PIL import Image, ImageOps

import paddle_compat


def only(folder: Path, pattern: str) -> Path:
    found = sorted(folder.glob(pattern))
    if len(found) != 1:
        raise ValueError(f"{folder} must hold one {pattern}, but it holds {len(found)}")
    return found[0]


def save_for_paddle(rec: torch.nn.Module, original: Path, folder: Path) -> None:
    """PaddleOCR also reads the files beside the model, such as inference.yml."""
    folder.mkdir(exist_ok=True)
    for path in original.iterdir():
        if path.is_file():
            shutil.copyfile(path, folder / path.name)
    paddle_compat.save_model(rec, folder)  # the graph is the whole original's, with its softmax


def run(options: argparse.Namespace) -> None:
    def load(kind: str, outputs: str | None = None) -> torch.nn.Module:
        path = only(options.models, f"*{kind}*/")
        return paddle_compat.load_model(path, outputs=outputs).to(options.device)

    det = paddle_compat.optimize(load("det"))
    cls = paddle_compat.optimize(load("cls")) if any(options.models.glob("*cls*/")) else None
    # The saved model ends in a softmax, and the CTC loss takes what comes before that.
    rec = load("rec", options.logits if options.steps else None)
    alphabet = reading.alphabet(options.dictionary or only(options.models, "**/*.txt"))
    picture = drawing.sample_page() if options.picture is None else Image.open(options.picture)
    picture = (ImageOps.exif_transpose(picture) or picture).convert("RGB")

    lines = reading.read_page(picture, det, cls, paddle_compat.optimize(rec), alphabet)
    print(f"Found {len(lines)} lines of text:", *(f"  {line.text}" for line in lines), sep="\n")
    options.output.mkdir(parents=True, exist_ok=True)
    drawing.findings(picture, lines, options.font).save(options.output / "found.png")
    print(f"Drew them in {options.output / 'found.png'}")

    if options.steps:
        print("\nFine-tuning rec on upside-down digits")
        print(f"  before: {tuning.accuracy(rec, alphabet)}")
        tuning.fine_tune(rec, alphabet, options.steps)
        print(f"  after:  {tuning.accuracy(rec, alphabet)}")
        paddle_compat.save_weights(rec, options.output / "rec.pdparams")
        print(f"Saved the weights in {options.output / 'rec.pdparams'}")
        original = only(options.models, "*rec*/")
        save_for_paddle(rec, original, options.output / original.name)
        print(f"Saved the model for PaddleOCR in {options.output / original.name}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path, help="a folder of PP-OCR models")
    parser.add_argument("picture", type=Path, nargs="?", help="by default, one is made")
    parser.add_argument("--dictionary", type=Path, help="rec's; by default the .txt in MODELS")
    parser.add_argument("--font", type=Path, help="for the labels; Pillow's own has no Chinese")
    parser.add_argument("--steps", type=int, default=60, help="of fine-tuning; 0 for none")
    parser.add_argument(
        "--logits",
        default="linear_170.tmp_1",
        help="the input of rec's last softmax, as `inspect --values` shows; PP-OCRv4's by default",
    )
    parser.add_argument("--device", default="cpu", help="such as cuda")
    parser.add_argument("--output", type=Path, default=Path("build/ocr"), help="a folder")
    options = parser.parse_args()
    if options.steps < 0:
        parser.error("--steps must not be negative")
    try:
        run(options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
