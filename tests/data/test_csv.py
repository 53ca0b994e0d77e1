import numpy as np
import pytest

from emx.data import TensorSpec, read_samples
from emx.errors import InputError

ROWS = [[0.5, -2, 1250], [4, 0.125, -6.5]]


def read(tmp_path, content, *widths):
    path = tmp_path / "d.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_samples(path, [TensorSpec(f"x{index}", (1, n), np.float32) for index, n in enumerate(widths or [3])])


@pytest.mark.parametrize(
    "content",
    [
        "0.5,-2,1250\n4,0.125,-6.5",
        "\ufeff0.5,-2,1250\r\n\r\n,,\r\n4,0.125,-6.5\r\n",
        "0.5,-2,1250\r4,0.125,-6.5\r",
        "a,b,c\n0.5, -2, 1.25e3\n+4, .125, -6.5\n",
        "a;b;c\n0,5;-2;1250\n4;0,125;-6,5\n",
        "sep=;\na;b;c\n0.5;-2;1250;\n4;0.125;-6.5;\n",
        "a\tb\tc\n0.5\t\N{MINUS SIGN}2\t1250\n4\t0.125\t-6.5\n".encode("utf-16"),
        "°C|b|c\n0.5|-2|1250\n4|0.125|-6.5\n".encode("cp1252"),
        "# x y z\n  0.5  -2 1250\n4 0.125   -6.5\n",
        '"a, b","c","d"\n"0,5","-2","1250"\n"4","0,125","-6,5"\n',
        "Recorded on the bench\nRun,7\n\na,b,c\n0.5,-2,1250\na,b,c\n4,0.125,-6.5\n",
        "0,1,2\n0.5,-2,1250\n4,0.125,-6.5\n",
        ",0,1,2\n0,0.5,-2,1250\n1,4,0.125,-6.5\n",
        "timestamp,a,b,c\n10:00,0.5,-2,1250\n10:01,4,0.125,-6.5\n",
    ],
)
def test_forms(tmp_path, content):
    assert read(tmp_path, content).inputs[0][:, 0].tolist() == ROWS


@pytest.mark.parametrize("content", ["x\n0.5\n-2\n", "0.5\n\n-2"])
def test_one_column(tmp_path, content):
    assert read(tmp_path, content, 1).inputs[0].ravel().tolist() == [0.5, -2]


def test_labels_and_several_inputs(tmp_path):
    samples = read(tmp_path, "a,Label,b,c\n0.5,7,-2,1250\n4,3,0.125,-6.5\n", 2, 1)
    assert [each[:, 0].tolist() for each in samples.inputs] == [[[0.5, -2], [4, 0.125]], [[1250], [-6.5]]]
    assert samples.labels.tolist() == [7, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row of numbers"),
        ("a,b,c\n", "no row of numbers"),
        ("1,2\n", "line 1: expected one sample of 3 values, found 2"),
        ("1,2,3,4\n", "head it 'label'"),
        ("1,2,3\n\n4,5\n", "line 3: has 2 values"),
        ("1,,3\n4,5,6\n", "line 1, column 2: the value is missing"),
        ("1,x,3\n4,5,6\n", "line 1, column 2: 'x' is not a number"),
        ("1,2,3\n#N/A,5,6\n", "line 2, column 1"),
        ("n/a,n/a,n/a\n4,5,6\n", "line 1, column 1"),
        ("1,2,3\n4,nan,6\n", "sample 1 .*NaN"),
        ("1,250;2;3\n", "decimals or thousands"),
        ("1.250;2,5;3\n", "decimals or thousands"),
        (b"\x89PNG\r\n\0\0", "not a .npz, .npy or CSV file"),
    ],
)
def test_bad_tables(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
