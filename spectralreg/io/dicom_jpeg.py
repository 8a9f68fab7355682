"""A pydicom plugin that decodes JPEG and JPEG-LS with imagecodecs."""

from typing import Any

from spectralreg.io.arrays import import_optional_dependency

# JPEG Extended, JPEG Lossless (two), and JPEG-LS (two).
CODECS = {
    **dict.fromkeys((f"1.2.840.10008.1.2.4.{n}" for n in (51, 57, 70)), "jpeg_decode"),
    **dict.fromkeys((f"1.2.840.10008.1.2.4.{n}" for n in (80, 81)), "jpegls_decode"),
}


def is_available(uid: str) -> bool:
    return uid in CODECS


def decode_frame(codestream: bytes, runner: Any) -> bytes:
    decode = getattr(import_optional_dependency("imagecodecs"), CODECS[runner.transfer_syntax])
    values = decode(codestream)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
        runner.set_option("photometric_interpretation", "RGB")
    # pydicom extends the sign of values that have fewer bits than are allocated.
    runner.set_option("correct_unused_bits", True)
    runner.set_option("jls_precision", runner.bits_stored)
    return values.astype(f"<u{runner.bits_allocated // 8}").tobytes()
