"""The argument parser and its help texts."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from spectralreg._version import VERSION
from spectralreg.cli.ct_arguments import CT_EXAMPLES, CT_SUMMARY, add_ct_options

_SOURCE_HELP = "a file, a directory, or FILE:KEY to select an array"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="spectralreg", description="Learned spectral regularization for inverse problems."
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    add_ct_options(_add_command(commands, "ct", "reconstruct_scan", CT_SUMMARY, *CT_EXAMPLES))
    _add_learn_command(commands)
    _add_reconstruct_command(commands)
    _add_report_command(commands)
    _add_reproduce_command(commands)
    return parser


def _add_command(
    commands: Any, name: str, function_name: str, summary: str, *examples: str
) -> ArgumentParser:
    command = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="examples:" + "".join(f"\n  spectralreg {name} {line}" for line in examples),
        formatter_class=RawDescriptionHelpFormatter,
    )
    command.set_defaults(function=function_name)
    return command


def _add_reproduce_command(commands: Any) -> None:
    command = _add_command(
        commands,
        "reproduce",
        "reproduce_figures",
        "generate the paper figures and check their claims",
        "",
        "filters convergence --out figures",
        "--images slices.npy --out my_figures",
    )
    command.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="filters, training-data, statistics, oversmoothing, reconstructions, range-condition, "
        "convergence, generalization, resolution, mismatch, filter-network, learned-fbp, "
        "full-size or raw-scan (default: all)",
    )
    command.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="output directory (default: paper_figures, or figures with --images)",
    )
    command.add_argument(
        "--images", metavar="FILE", help=f"images on which to repeat the CT figures: {_SOURCE_HELP}"
    )
    command.add_argument(
        "--full",
        action="store_true",
        help="run more trials, on up to 10 million modes and 1024 detectors",
    )
    _add_stack_axis_option(command)


def _add_learn_command(commands: Any) -> None:
    command = _add_command(
        commands,
        "learn",
        "learn_from_files",
        "learn a reconstruction model and save it",
        "slices/ --views 180 --relative-noise 0.02 --out ct.npz",
        "dicom/ --views 720 --fbp --relative-noise 0.02 --out large.npz",
        "photos/ --blur 2 --noise 3 --out deblur.npz",
        "images.mat:u --matrix system.mtx --pairs images.mat:f --out model.npz",
        "--generate 200 --degrees scan.h5:theta --data sinograms.npy --out scan.npz",
    )
    command.add_argument(
        "images", nargs="?", metavar="IMAGES", help=f"clean images: {_SOURCE_HELP}"
    )
    _add_output_option(command, "output file for the model")
    _add_stack_axis_option(command)

    operator = command.add_argument_group("operator").add_mutually_exclusive_group(required=True)
    operator.add_argument("--views", type=int, metavar="N", help="CT with N evenly spaced views")
    operator.add_argument("--degrees", metavar="FILE", help="CT with these angles, in degrees")
    operator.add_argument("--radians", metavar="FILE", help="CT with these angles, in radians")
    operator.add_argument(
        "--blur", type=float, metavar="STD", help="Gaussian blur with STD in pixels"
    )
    operator.add_argument("--kernel", metavar="FILE", help="convolution with this kernel")
    operator.add_argument("--fourier-mask", metavar="FILE", help="MRI with this k-space mask")
    operator.add_argument("--inpainting-mask", metavar="FILE", help="mask of the observed pixels")
    operator.add_argument("--matrix", metavar="FILE", help="matrix acting on flattened images")
    operator.add_argument("--operator", metavar="FILE", help="a saved operator, or a model's")

    parameters = command.add_argument_group("operator parameters")
    parameters.add_argument(
        "--boundary",
        choices=("periodic", "reflect"),
        help="boundary condition of a blur (default: reflect for --blur, periodic for --kernel)",
    )
    parameters.add_argument(
        "--matrix-order",
        choices=("row", "column"),
        help="how --matrix flattens images and data (default: as --pairs show, or else "
        "column-major for MATLAB files and row-major for others)",
    )
    parameters.add_argument(
        "--size",
        type=int,
        metavar="N",
        help="width of the CT grid (default: that of IMAGES, or the detector count of --data). "
        "Data of finer images are simulated at their own resolution",
    )
    parameters.add_argument(
        "--detectors",
        type=int,
        metavar="N",
        help="detector count (default: that of the data, or enough to cover the grid)",
    )
    parameters.add_argument(
        "--pixel-size", type=float, metavar="L", help="pixel size of the CT grid (default: 1)"
    )
    parameters.add_argument(
        "--detector-size", type=float, metavar="L", help="detector size (default: the pixel size)"
    )
    parameters.add_argument(
        "--axis-offset",
        type=float,
        metavar="D",
        help="offset of the rotation axis, in detectors after --bin",
    )
    parameters.add_argument(
        "--fan",
        type=float,
        nargs=2,
        metavar=("SOURCE", "DETECTOR"),
        help="fan beam, with these distances from the rotation axis",
    )

    parameters.add_argument(
        "--fbp", action="store_true", help="learn the window of FBP, without an SVD, at any size"
    )
    parameters.add_argument(
        "--pixel-grid",
        action="store_true",
        help="factorize the pixel matrix, as for uneven angles. Without --size, IMAGES are reduced "
        "to at most 96 pixels",
    )

    noise = command.add_argument_group("noise (default: estimated from --pairs or --data)")
    noise = noise.add_mutually_exclusive_group()
    noise.add_argument(
        "--noise", type=float, metavar="STD", help="white noise, in units of the data"
    )
    noise.add_argument(
        "--relative-noise",
        type=float,
        metavar="FRACTION",
        help="white noise, relative to the RMS of the data",
    )
    noise.add_argument(
        "--photons", type=float, metavar="N", help="X-ray photons per unattenuated ray"
    )
    noise.add_argument("--counts", type=float, metavar="N", help="emitted counts per unit of data")
    noise.add_argument("--noise-samples", metavar="FILE", help="measurements of pure noise")

    training = command.add_argument_group("training")
    measurements = training.add_mutually_exclusive_group()
    measurements.add_argument("--pairs", metavar="FILE", help="the measurement of each image")
    measurements.add_argument(
        "--data",
        metavar="FILE",
        help="unpaired measurements, to estimate the noise and signal levels",
    )
    training.add_argument(
        "--generate",
        type=int,
        metavar="N",
        help="train on N images of ellipses, scaled to --data, and for CT on a finer grid. "
        "Without IMAGES the default is 0, which learns from --data alone. It is 16 with --fbp, "
        "and 200 for CT with a pixel grid or without --data",
    )
    training.add_argument(
        "--family",
        choices=("supervised", "bayes", "adversarial", "source-condition"),
        default="supervised",
        help="filter family (default: supervised)",
    )
    training.add_argument(
        "--alpha", type=float, help="α/β for adversarial and source-condition (default: 1)"
    )
    training.add_argument(
        "--subtract-mean", action="store_true", help="center the images on their mean"
    )
    training.add_argument(
        "--smoothing",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="relative half-width of a moving average of the power over the modes. "
        "Use 0.05 with few images (default: 0)",
    )
    training.add_argument(
        "--no-oversampling", action="store_true", help="simulate CT data on the reconstruction grid"
    )
    _add_raw_scan_options(command)


def _add_reconstruct_command(commands: Any) -> None:
    command = _add_command(
        commands,
        "reconstruct",
        "reconstruct_files",
        "apply a saved model or network to data",
        "ct.npz sinograms.npy --out images.npy",
        "scan.npz scan.h5:data --flat scan.h5:white --dark scan.h5:dark --bin 8 --out slices.tif",
    )
    command.add_argument(
        "model", metavar="MODEL", help="output of spectralreg learn, or a saved network"
    )
    command.add_argument("data", metavar="DATA", help=f"measurements: {_SOURCE_HELP}")
    _add_output_option(command, "output file for the images: .npy, .tif or .mat")
    command.add_argument(
        "--deviation", type=Path, metavar="FILE", help="output file for the RMS error of each pixel"
    )
    _add_adapt_option(command)
    _add_stack_axis_option(command)
    _add_raw_scan_options(command)


def _add_report_command(commands: Any) -> None:
    command = _add_command(
        commands,
        "report",
        "write_report",
        "evaluate a saved model on test images, and write an HTML report",
        "ct.npz other_patient/ --out report.html",
        "model.npz test.mat:u --pairs test.mat:f --out report.html",
    )
    command.add_argument("model", metavar="MODEL", help="output of spectralreg learn")
    command.add_argument("images", metavar="IMAGES", help=f"held-out test images: {_SOURCE_HELP}")
    _add_output_option(command, "output file for the report: .html")
    command.add_argument(
        "--pairs", metavar="FILE", help="measurements of IMAGES (default: simulated as in training)"
    )
    command.add_argument(
        "--seed", type=int, default=0, help="seed of the simulated noise (default: 0)"
    )
    command.add_argument(
        "--tv-count",
        type=int,
        metavar="N",
        help="run total variation on N images, or omit it with 0 (default: by their size)",
    )
    _add_adapt_option(command)
    _add_stack_axis_option(command)
    _add_raw_scan_options(command)


def _add_output_option(command: ArgumentParser, help_text: str) -> None:
    command.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help=help_text)


def _add_adapt_option(command: ArgumentParser) -> None:
    command.add_argument(
        "--no-adapt",
        dest="adapt",
        action="store_false",
        help="apply the saved filter unchanged, whatever the noise level and scale of the data",
    )


def _add_stack_axis_option(command: ArgumentParser) -> None:
    command.add_argument(
        "--stack-axis",
        choices=("first", "last"),
        help="the axis that indexes the images or measurements. In MATLAB it is often the last",
    )


def _add_raw_scan_options(command: ArgumentParser) -> None:
    raw_scan = command.add_argument_group("raw CT scans, of shape (view, row, detector)")
    raw_scan.add_argument("--flat", metavar="FILE", help="flat fields: frames without the object")
    raw_scan.add_argument("--dark", metavar="FILE", help="dark fields: frames without the beam")
    raw_scan.add_argument("--bin", type=int, metavar="N", help="average groups of N detectors")
