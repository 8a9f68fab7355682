"""Stacks in every layout give the same images, in memory that does not grow with them."""

import math
import tracemalloc
from pathlib import Path

import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile
from pydicom.data import get_testdata_file
from support import assert_close, import_or_skip, sample_normal

import spectralreg as sr
from spectralreg._batches import iterate_batches

# The operator is entrywise, so that these factors give the expected images by multiplication.
FACTORS = np.linspace(1, 2, 20).reshape(4, 5)
DATA = sample_normal(7, 4, 5)


def save_inverse(factors):
    sr.save("model.npz", sr.learn(sr.diagonal(factors), factors, sr.WhiteNoise(1e-30)))


def set_block_size(monkeypatch, entry_count):
    for module in ("io.stack", "io.workspace", "commands.reconstruct"):
        monkeypatch.setattr(f"spectralreg.{module}.BLOCK_ENTRIES", entry_count)


def write_hdf5(path, values):
    with import_or_skip("h5py").File(path, "w") as file:
        file.create_dataset("values", data=values, compression="gzip")


def write_dicom(path, values):
    Path(path).mkdir(exist_ok=True)
    dataset = pydicom.dcmread(get_testdata_file("MR_small.dcm"))
    for index, image in enumerate(values):
        dataset.set_pixel_data(image.astype(np.int16), "MONOCHROME2", 16)
        dataset.InstanceNumber, dataset.ImagePositionPatient = index + 1, [0, 0, index]
        dataset.save_as(f"{path}/{index}.dcm")


WRITERS = {
    "data.npy": np.save,
    "column_major.npy": lambda path, values: np.save(path, np.asfortranarray(values, ">f8")),
    "data.npz": np.savez_compressed,
    "data.h5": write_hdf5,
    "data.mat": lambda path, values: scipy.io.savemat(path, {"values": values}),
    "data.tif": lambda path, values: tifffile.imwrite(path, values, photometric="minisblack"),
    "dicom": write_dicom,
}


@pytest.mark.parametrize("block_size", [15, 70])
@pytest.mark.parametrize("axis", ["first", "last"])
@pytest.mark.parametrize(
    ("name", "out"),
    [(name, "out.npy") for name in list(WRITERS)[:4]] + [("data.mat", "out.mat")],
)
def test_streamed_layouts_give_the_same_images(name, out, axis, block_size, run, monkeypatch):
    set_block_size(monkeypatch, block_size)
    save_inverse(FACTORS)
    index = 0 if axis == "first" else -1
    WRITERS[name](name, np.moveaxis(DATA, 0, index))
    run(f"reconstruct model.npz {name} --stack-axis {axis} --no-adapt -o {out}")
    assert_close(sr.read_images(out), np.moveaxis(DATA / FACTORS, 0, index))
    assert {path.name for path in Path().iterdir()} == {"model.npz", name, out}


def test_batch_axes_are_kept(run, monkeypatch):
    set_block_size(monkeypatch, 50)
    save_inverse(FACTORS)
    np.save("data.npy", data := sample_normal(2, 7, 4, 5))
    run("reconstruct model.npz data.npy --no-adapt -o out.npy")
    assert_close(np.load("out.npy"), data / FACTORS)


def test_raw_scan_is_corrected_row_by_row(run, monkeypatch):
    set_block_size(monkeypatch, 50)
    save_inverse(FACTORS)
    integrals, flat = sample_normal(7, 4, 10), 100 + sample_normal(7, 10, seed=1)
    tifffile.imwrite(
        "counts.tif",
        3 + (flat - 3) * np.exp(-integrals.swapaxes(0, 1)),
        photometric="minisblack",
        compression="zlib",
    )
    np.savez("fields.npz", flat=np.stack([flat - 1, flat + 1]), dark=3.0)
    fields = "--flat fields.npz:flat --dark fields.npz:dark"
    run(f"reconstruct model.npz counts.tif {fields} --bin 2 --no-adapt -o out.npy")
    assert_close(np.load("out.npy"), (integrals[..., ::2] + integrals[..., 1::2]) / 2 / FACTORS)


def test_scan_is_corrected_with_the_fields_in_its_file(run):
    save_inverse(FACTORS)
    with import_or_skip("h5py").File("scan.h5", "w") as file:
        file["exchange/data"] = 3 + 97 * np.exp(-DATA.swapaxes(0, 1))
        file["exchange/data_white"] = np.full((2, 7, 5), 100)
        file["exchange/data_dark"] = np.full((2, 7, 5), 3)
    run("reconstruct model.npz scan.h5:exchange/data --no-adapt -o out.npy")
    assert_close(np.load("out.npy"), DATA / FACTORS)


@pytest.mark.parametrize("name", ["data.npy", "data.tif", "data.h5", "dicom"])
@pytest.mark.parametrize(
    "command_line",
    ["reconstruct model.npz {} -o out.tif", "learn {} --operator model.npz --noise 1 -o out.npz"],
    ids=["reconstruct", "learn"],
)
def test_memory_does_not_grow_with_the_stack(name, command_line, run, monkeypatch):
    shape = 128, 128
    set_block_size(monkeypatch, 4 * math.prod(shape))
    monkeypatch.setitem(iterate_batches.__kwdefaults__, "entries", 4 * math.prod(shape))
    values = np.round(500 + 100 * sample_normal(160, *shape))
    sr.save("model.npz", sr.learn(sr.inpainting(np.ones(shape)), values[:16], sr.WhiteNoise(1)))
    peaks = []
    for count in (16, 16, 160):
        WRITERS[name](name, values[:count])
        tracemalloc.start()
        run(command_line.format(name))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < values.nbytes / 10


@pytest.mark.parametrize("shape", [(4, 4), (4, 5)])
def test_single_matlab_image_has_no_stack_axis(shape, run):
    factors, image = FACTORS[:, : shape[1]], DATA[0, :, : shape[1]]
    scipy.io.savemat("one.mat", {"image": image})
    save_inverse(factors)
    run("reconstruct model.npz one.mat --stack-axis last --no-adapt -o out.mat")
    assert_close(sr.read_images("out.mat"), image / factors)

    run("learn one.mat --stack-axis last --blur 0.5 --noise 1 -o blur.npz")
    operator = sr.convolution(sr.gaussian_kernel(0.5), shape, "reflect")
    assert_close(sr.load("blur.npz").filter, sr.learn(operator, image, sr.WhiteNoise(1)).filter)


def test_tiff_has_one_float32_page_per_image(run):
    sr.save("model.npz", model := sr.learn(sr.diagonal(FACTORS), DATA, sr.WhiteNoise(0.1)))
    scipy.io.savemat("data.mat", {"data": np.moveaxis(DATA, 0, -1)})
    run("reconstruct model.npz data.mat --stack-axis last --no-adapt -o out.tif --deviation d.tif")
    with tifffile.TiffFile("out.tif") as file:
        pages = np.stack([page.asarray() for page in file.pages])
    assert pages.dtype == tifffile.imread("d.tif").dtype == np.float32
    assert_close(pages, model(DATA), np.finfo(np.float32).eps)


@pytest.mark.parametrize(
    ("data", "noise_std"),
    [(1e-50 * DATA, 0.1), (1e50 * DATA, 0.1), (1e6 + DATA, 0.1), (DATA, 1e-10)],
    ids=["underflow", "overflow", "background", "noise-free"],
)
def test_tiff_keeps_digits_that_float32_would_lose(data, noise_std, run):
    model = sr.learn(sr.diagonal(FACTORS), DATA, sr.WhiteNoise(noise_std))
    sr.save("model.npz", model)
    np.save("data.npy", data)
    assert "double precision" in run("reconstruct model.npz data.npy --no-adapt -o out.tif")
    assert_close(tifffile.imread("out.tif"), model(data))


@pytest.mark.parametrize(
    ("matrix_file", "pairs"),
    [("all.mat:K", ""), ("all.mat:K", "--pairs all.mat:f"), ("K.mtx", "--pairs all.mat:f")],
)
def test_matlab_matrix_acts_on_column_major_images(matrix_file, pairs, run):
    matrix, images = sample_normal(30, 12), sample_normal(3, 4, 40, seed=1)
    data = matrix @ images.reshape(12, 40, order="F")
    data = data.reshape(5, 6, 40, order="F") if pairs else data
    scipy.io.savemat("all.mat", {"K": matrix, "u": images, "f": data})
    scipy.io.mmwrite("K.mtx", scipy.sparse.coo_array(matrix))
    run(f"learn all.mat:u --matrix {matrix_file} {pairs} --noise 1e-9 --stack-axis last -o m.npz")
    run("reconstruct m.npz all.mat:f --stack-axis last --no-adapt -o out.mat")
    assert_close(sr.read_images("out.mat"), images, 1e-10)


def test_matrix_order_of_mixed_formats_comes_from_pairs_or_the_option(run):
    matrix, images = sample_normal(30, 12), sample_normal(40, 3, 4, seed=1)
    scipy.io.savemat("K.mat", {"K": matrix})
    np.savez("pairs.npz", u=images, f=(data := images.reshape(40, 12) @ matrix.T))
    command_line = "learn pairs.npz:u --matrix K.mat --noise 1e-9 -o m.npz"
    assert "--matrix-order" in run(command_line, 2)
    for option in ("--matrix-order row", "--pairs pairs.npz:f"):
        run(f"{command_line} {option}")
        assert_close(sr.load("m.npz")(data), images, 1e-10)
