import nibabel
import numpy as np
import pytest

VOXELS = np.arange(3 * 4 * 5 * 2, dtype=np.int16).reshape(3, 4, 5, 2)


@pytest.mark.parametrize("name", ["a.nii", "a.1.nii.gz"])
@pytest.mark.parametrize("image_class", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_volume_is_scaled_stack_of_slices(name, image_class, tmp_path, assert_read):
    image = image_class(VOXELS[..., :1], np.eye(4), image_class.header_class(endianness=">"))
    image.set_data_dtype(np.int16)
    image.header.set_slope_inter(0.5, -1024)
    image.to_filename(tmp_path / name)
    slices = [VOXELS[:, :, index, 0].T / 2 - 1024 for index in range(5)]
    assert_read(tmp_path / name, np.array(slices))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_time_series_is_read_unless_truncated(name, tmp_path, assert_read, assert_rejected):
    nibabel.Nifti1Image(VOXELS, np.eye(4)).to_filename(path := tmp_path / name)
    assert_read(path, VOXELS.transpose(3, 2, 1, 0))
    path.write_bytes(path.read_bytes()[:-20])
    assert_rejected(path, f"Cannot read .*{name}")


def test_declared_size_must_fit_in_file(tmp_path, assert_rejected):
    header = nibabel.Nifti1Header()
    header.set_data_shape((20000, 20000, 20000))
    header.set_data_offset(352)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    assert_rejected(tmp_path / "a.nii", "truncated")
