"""Any bytes give matrices or an `InputError`, and whatever is written reads back."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi import specifiers
from gsplit_enhance.kaldi.option_files import read_option_file
from gsplit_enhance.kaldi.tables import TableReader, TableWriter
from gsplit_enhance.kaldi.text import read_text_table

pytestmark = pytest.mark.filterwarnings("error")
fuzz = settings(max_examples=400, deadline=None, derandomize=True, database=None)

SHAPE = struct.pack("<bibi", 4, 2, 4, 2)
SCALE = struct.pack("<ffii", -1, 2, 2, 2)
ENTRIES = [
    b"a \0BFM " + SHAPE + bytes(16),
    b"b \0BDM " + SHAPE + b"\x7f" * 32,
    b"c \0BCM " + SCALE + bytes(range(20)),
    b"d \0BCM2 " + SCALE + bytes(8),
    b"e \0BCM3 " + SCALE + bytes(4),
    b"f \0BFV " + SHAPE[:5] + bytes(8),
    b"g [\n 1 2e40\n 3 4 ]\n",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table"


@st.composite
def damaged_archives(draw):
    data = bytearray(b"".join(draw(st.lists(st.sampled_from(ENTRIES), min_size=1, max_size=3, unique=True))))
    for _ in range(draw(st.integers(0, 3))):
        start, patch = draw(st.integers(0, len(data))), draw(st.binary(max_size=4))
        data[start : start + draw(st.sampled_from([0, len(patch), 4, 999]))] = patch
    return bytes(data)


@fuzz
@given(data=damaged_archives() | st.binary(max_size=60))
def test_archives(path, data):
    path.write_bytes(data)
    with suppress(InputError):
        for key, matrix in TableReader(f"ark:{path}"):
            assert key
            assert (matrix.ndim, matrix.dtype) == (2, np.float32)
            assert matrix.size <= len(data)


@fuzz
@given(suffix=st.lists(st.sampled_from([*":[],012 -\0²", "9" * 30, "9" * 18, ":2", "0:1"])).map("".join))
def test_scp_locations(path, suffix):
    path.write_bytes(ENTRIES[0])
    reader = TableReader("scp:unused")
    value = reader.load(f"{path}{suffix}")
    reader.close()
    assert isinstance(value, InputError) or 0 < value.size <= 4


@fuzz
@given(text=st.lists(st.sampled_from(["ark", "scp", *",:tpf |-", "ns"]) | st.text(max_size=2)).map("".join))
def test_specifiers(text):
    with suppress(InputError):
        assert specifiers.parse_rspecifier(text).name in text
    with suppress(InputError):
        written = specifiers.parse_wspecifier(text)
        assert written.archive or written.script


@fuzz
@given(
    data=st.lists(st.sampled_from([b"--", b"=", b"#", b"\n", b"\r", b" "]) | st.binary(max_size=3)).map(
        b"".join
    )
)
def test_text_files(path, data):
    path.write_bytes(data)
    with suppress(InputError):
        assert all(key and " " not in key for key in read_text_table(str(path)))
    with suppress(InputError):
        assert all("#" not in name for name, _ in read_option_file(str(path)))


@settings(fuzz, max_examples=60)
@given(
    table=st.dictionaries(
        st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1),
        arrays.arrays(np.float32, arrays.array_shapes(min_dims=2, max_dims=2)),
        max_size=3,
    ),
    flag=st.sampled_from("tb"),
)
def test_round_trip(path, table, flag):
    with TableWriter(f"ark,scp,{flag}:{path},{path}.scp") as writer:
        for key, matrix in table.items():
            writer.write(key, matrix)
    for rspecifier in (f"ark:{path}", f"scp:{path}.scp"):
        np.testing.assert_equal(list(TableReader(rspecifier)), list(table.items()))
