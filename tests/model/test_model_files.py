import io
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsplit_enhance import AudioEnhancer, Enhancer, InputError, load_model, save_model
from gsplit_enhance.model.files import decode_model

FIXTURES = Path(__file__).parent / "released"
NOISY = np.loadtxt(FIXTURES / "noisy.txt")
MODELS = sorted(FIXTURES.glob("v1-*.mdl"))


def resealed(body):
    return io.BytesIO(body + zlib.crc32(body).to_bytes(4, "little"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_released_formats_load_and_give_the_same_features(path):
    found = np.hstack(Enhancer(load_model(path)).enhance(NOISY))
    np.testing.assert_allclose(found, np.loadtxt(path.with_suffix(".txt")), atol=0.02, rtol=2e-3)


def test_a_released_spectral_model_opens_whole():
    model = load_model(FIXTURES / "v2-spectral.mdl")
    assert (model.hours, list(model.guide["head.bias"])) == (1.5, [1, 2])
    samples = np.random.default_rng(0).normal(0, 1000, 3000)
    np.testing.assert_allclose(AudioEnhancer(model).audio(samples, 16000, 1), samples / 4, atol=0.01)


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_saving_loses_nothing(toy, tmp_path, preset):
    save_model(toy.model(preset), tmp_path / "| a model")
    loaded = load_model(tmp_path / "| a model")
    assert (loaded.front_end, loaded.preset) == (toy.options, preset)
    np.testing.assert_array_equal(
        Enhancer(loaded).enhance(toy.noisy), Enhancer(toy.model(preset)).enhance(toy.noisy)
    )


@pytest.mark.parametrize(("name", "kind"), [("v1-fast.mdl", "tracked"), ("v1-paper.mdl", "recursive")])
def test_the_kind_is_inferred_where_absent_and_always_written(tmp_path, name, kind):
    assert b'"kind"' not in (FIXTURES / name).read_bytes()
    save_model(load_model(FIXTURES / name), tmp_path / name)
    assert json.loads((tmp_path / name).read_bytes().split(b"\n")[1])["kind"] == kind
    assert bool(load_model(tmp_path / name).tracker) == (kind == "tracked")


def with_kind(kind):
    return lambda data: resealed(data[:-4].replace(b"{", b'{"kind": %s, ' % json.dumps(kind).encode(), 1))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: io.BytesIO(data[:-100]), "truncated"),
        (lambda data: io.BytesIO(b"\0B<TransitionModel> "), "not a gsplit-enhance model"),
        (lambda data: io.BytesIO(data.replace(b"model 1", b"model 3", 1)), "version 3"),
        (lambda data: resealed(data[:-4].replace(b"[2, 13]", b"[2000000000, 2000000000]", 1)), "header"),
        (lambda data: resealed(data[:-4].replace(b'"<f4"', b'"|O"', 1)), "unsupported"),
        (with_kind("oracle"), "kind, 'oracle', is unknown.*upgrade"),
        (with_kind(["tracked"]), "is unknown"),
        (with_kind("recursive"), "static regimes need a tracker"),
    ],
)
def test_damaged_files_are_refused(damage, cause):
    with pytest.raises(InputError, match=cause):
        decode_model(damage(MODELS[0].read_bytes()))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3),
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(MODELS), st.data())
def test_any_change_under_a_valid_checksum_loads_or_is_refused(path, data):
    magic, header, payload = path.read_bytes()[:-4].split(b"\n", 2)
    header, payload = json.loads(header), bytearray(payload)
    if data.draw(st.booleans()):
        section = data.draw(
            st.sampled_from([header, header["arrays"], header["settings"], header["front_end"]])
        )
        section[data.draw(st.sampled_from(sorted(section)))] = data.draw(VALUES)
    else:
        payload[data.draw(st.integers(0, len(payload) - 1))] = data.draw(st.integers(0, 255))
    try:
        model = decode_model(resealed(b"\n".join([magic, json.dumps(header).encode(), payload])))
        means, variances = Enhancer(model).enhance(NOISY)
    except InputError:
        return
    assert np.isfinite(means).all()
    assert variances.min() > 0
