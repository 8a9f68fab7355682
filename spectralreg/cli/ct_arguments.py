"""The arguments of `spectralreg ct`."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

CT_SUMMARY = "reconstruct the slices of a CT scan, without training images"
CT_EXAMPLES = (
    "scan.h5 --out slices.tif",
    "scan.nxs --rows 900:1100 --bin 2 --out slices.tif --report report.html",
    "projections/ --degrees 0:360 --flat flats/ --dark 100 --out slices.tif",
    "data.mat:sinogram --radians data.mat:angles --out slice.npy",
)


def add_ct_options(command: ArgumentParser) -> None:
    command.add_argument(
        "scan",
        metavar="SCAN",
        help="a Data Exchange or NXtomo file, or projections or sinograms in a file, a directory "
        "or FILE:KEY",
    )
    command.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="output file for the slices: .tif, .npy or .mat",
    )
    command.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="output file for a page that compares with FBP: .html",
    )

    scan = command.add_argument_group("the scan (default: as its file says)")
    scan.add_argument(
        "--degrees",
        metavar="ANGLES",
        help="a file of angles, or an even range: 0:180 excludes the end, and 0..180 includes it. "
        "Write a negative start as --degrees=-90:90",
    )
    scan.add_argument("--radians", metavar="ANGLES", help="the same in radians")
    scan.add_argument(
        "--flat", metavar="FILE", help="frames without the object, a blank scan, or a number"
    )
    scan.add_argument("--dark", metavar="FILE", help="frames without the beam, or a number")
    scan.add_argument(
        "--log",
        action=BooleanOptionalAction,
        help="whether SCAN holds intensities, instead of line integrals (default: detected)",
    )
    scan.add_argument(
        "--order",
        metavar="AXES",
        help="the stored axes, such as view,row,detector or detector,view (default: detected)",
    )
    scan.add_argument("--rows", metavar="ROWS", help="one row, or START:STOP:STEP (default: all)")
    scan.add_argument(
        "--bin", type=int, default=1, metavar="N", help="average groups of N detectors"
    )

    geometry = command.add_argument_group("geometry")
    geometry.add_argument(
        "--center",
        type=float,
        metavar="COLUMN",
        help="the rotation axis, as a column of SCAN from 0 (default: found)",
    )
    geometry.add_argument(
        "--axis-offset",
        type=float,
        metavar="D",
        help="the same as an offset from the middle, in detectors after --bin",
    )
    geometry.add_argument(
        "--detector-size",
        type=float,
        metavar="L",
        help="the width of a detector before --bin, which sets the unit of attenuation",
    )
    geometry.add_argument(
        "--fan",
        type=float,
        nargs=2,
        metavar=("SOURCE", "DETECTOR"),
        help="fan beam, with these distances from the axis, in the unit of --detector-size "
        "or else in detector widths",
    )
    geometry.add_argument(
        "--size",
        type=int,
        metavar="N",
        help="pixels across a slice, each one detector wide (default: the detector count)",
    )

    corrections = command.add_argument_group("corrections")
    corrections.add_argument(
        "--no-repair",
        dest="repair",
        action="store_false",
        help="do not search for dead detectors and zingers",
    )
    corrections.add_argument(
        "--no-ring-filter", dest="ring_filter", action="store_false", help="do not suppress rings"
    )
    corrections.add_argument(
        "--pad",
        action=BooleanOptionalAction,
        help="whether to extrapolate the views beyond the detector (default: if truncated)",
    )

    method = command.add_argument_group("method")
    method.add_argument(
        "--method",
        choices=("auto", "spectral", "gaussian", "wiener", "fbp", "tv"),
        default="auto",
        help="default: spectral for evenly spaced views, wiener if their SVD exceeds the memory, "
        "and gaussian for all other views",
    )
    method.add_argument(
        "--noise",
        type=float,
        metavar="STD",
        help="the noise of a line integral after --bin (default: estimated)",
    )
    method.add_argument(
        "--window",
        choices=("ramp", "shepp-logan", "cosine", "hann"),
        help="for fbp (default: ramp)",
    )
    method.add_argument(
        "--cutoff",
        type=float,
        metavar="FRACTION",
        help="for fbp, of the Nyquist frequency (default: 1)",
    )
    method.add_argument("--alpha", type=float, help="for tv, its weight (default: from the noise)")
