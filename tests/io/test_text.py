import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import spectralreg as sr
from spectralreg.io.angles import read_degrees

assert_equal = np.testing.assert_array_equal
TOKENS = [*'0123456789+-.,;|\t \n\r"#eD°x\0', "nan", "1.5", "\n2", "−", "²", "٣"]
MATRIX_MARKET = "%%MatrixMarket matrix coordinate real general\n% comment\n"


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n3,4e1\n",
        "\ufeffScan 12\r\n\r\nx;y\r\n1,5;-2\r\n;\r\n3;40\r\n",
        "# made by hand\n 1.5   -2\n 3 40",
        '"1,5","−2",\n"3","40",\n',
        "\t1.5\t-2\n\t3\t40\n",
        "1,5 -2\n3 40\n",
        "1.5°, -2 °\n3°, 40°\n",
        " 0.15D+01 -2.0d0\n 3.0D+00 4.0D+01\n",
        "index,length\n-,mm\n1.5,-2\n3,40\n",
        "3D scan\n2024-05-01\n1.5,-2\n3,40\n",
    ],
)
def test_table_dialects_are_parsed(text, tmp_path):
    (tmp_path / "a.CSV").write_bytes(text.encode())
    assert_equal(sr.read_images(tmp_path / "a.CSV"), [[1.5, -2], [3, 40]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3\n", "line 2, got an empty cell"),
        ("#DIV/0!\n3\n", "line 1, got '#DIV/0!'"),
        ("1,x\n3,4\n", "line 1, got 'x'"),
        ("x,2\n3,4\n", "line 1, got 'x'"),
        ('""\n1\n2\n', "line 1, got an empty cell"),
        ('1\n""\n2\n3\n', "line 2, got an empty cell"),
        ("NULL\n1\n2\n", "line 1, got 'NULL'"),
        ("angle\nabout 0\n1\n", "line 2, got 'about 0'"),
        ("NA,2\n3,4\n", "line 1, got 'NA'"),
        ("0\n0.0\n1.5\n", "first row appears to be an index"),
        ("4.3 50.4\n-6|5\n", "line 1, got '4.3 50.4'"),
        ("O.53\n1\n", "line 1, got 'O.53'"),
        ("0rad\n1\n2\n", "line 1, got '0rad'"),
        ("0,0\n0,5\n1,0\n", "decimals or columns"),
        ("7,05\n1,5\n", "decimals or columns"),
        ("1,234;2\n3;4\n", "decimals or thousands"),
        (",a,b\n0,5,6\n1,7,8\n", "first column appears to be an index"),
        (",0,1\n0,5,6\n1,7,8\n", "first column appears to be an index"),
        ("0,1,2\n0.5,6,7\n", "first row appears to be an index"),
    ],
)
def test_invalid_or_ambiguous_table_is_rejected(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        sr.read_images(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        "0°\n22.5°\n45°\n",
        "0\n\n22.5\n45\n",
        "angle (°)\n\n0\n2.25D+01\n45\n\n",
        "0;22,5;45",
        'Scan 12\n""\nangle\n0\n22.5\n45',
        "0,0;\n22,5;\n45,0;\n",
    ],
)
def test_every_angle_is_read(text, tmp_path):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert_equal(read_degrees(tmp_path / "a.txt", None), [0, 22.5, 45])


def test_integer_columns_are_a_table_but_not_angles(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n3,4\n5,6\n")
    assert_equal(sr.read_images(tmp_path / "a.csv"), [[1, 2], [3, 4], [5, 6]])
    with pytest.raises(ValueError, match=r"one row or column.*\(3, 2\)"):
        read_degrees(tmp_path / "a.csv", None)


def test_matrix_market_reads_fortran_exponents(tmp_path):
    (tmp_path / "a.mtx").write_text(f"\ufeff{MATRIX_MARKET}1 2 2\n1 1 1.5D+01\n1 2 +2", "utf-8")
    assert_equal(sr.read_images(tmp_path / "a.mtx"), [[15, 2]])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 1 1\n1 1 1,5\n", "line 4, got '1 1 1,5'"),
        ("1 1 1\n1 1 1.5 7\n", "Expected 3 numbers"),
        ("2 2 2\n1 1 1.5\n", "Truncated"),
        (f"9 9 {2**40}\n1 1 1\n", "GiB"),
        (f"{2**20} {2**20} 1\n1 1 1\n", "GiB"),
    ],
)
def test_invalid_matrix_market_file_is_rejected(body, message, tmp_path):
    (tmp_path / "a.mtx").write_text(MATRIX_MARKET + body)
    with pytest.raises(ValueError, match=message):
        sr.read_images(tmp_path / "a.mtx")


@settings(max_examples=200)
@given(
    values=arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(allow_nan=False)),
    separator=st.sampled_from([",", ";", "\t", " ", " | "]),
    preamble=st.sampled_from(["", "\ufeff", "# scan 1\n", "Scan 1\n\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_table_round_trip(values, separator, preamble, newline, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    lines = (separator.join(map(repr, row)) for row in values.tolist())
    path.write_text(preamble + "\n".join(lines), "utf-8", newline=newline)
    assert_equal(sr.read_images(path), values)


@settings(max_examples=300)
@given(text=st.lists(st.sampled_from(TOKENS), max_size=30).map("".join))
def test_any_text_keeps_its_rows_or_is_rejected(text, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_text(text, "utf-8")
    try:
        values = sr.read_images(path)
    except ValueError as error:
        assert_is_own_error(error)
    else:
        assert len(values) >= sum(map(is_number, path.read_text("utf-8").split("\n")))


def assert_is_own_error(error):
    assert type(error.__cause__) is ValueError
    assert str(error).endswith(".")


def is_number(text):
    try:
        float(text)
    except ValueError:
        return False
    return text.isascii()
