"""The pieces of training, each against something simpler."""

import re
from dataclasses import replace

import numpy as np
import pytest

from gsplit_enhance import compute_fbank, load_model
from gsplit_enhance.corpus.synthetic import synthetic_noise, synthetic_speech
from gsplit_enhance.frontend.options import FbankOptions
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.grid import HOP
from gsplit_enhance.tracker.orthogonal import orthogonalised
from gsplit_enhance.training.rooms import early_part, prepared_room


def test_the_shipped_graph_is_the_network_that_training_defines(torch):
    from gsplit_enhance.spectral.graph import Graph
    from gsplit_enhance.training.export import from_model

    model = load_model("builtin:general")
    spectrum = stft.on_grid(stft.analyse(synthetic_speech(0, 16000).astype(np.float32), HOP))
    wanted = from_model(model)[0](torch.view_as_real(torch.from_numpy(spectrum))[None])
    for found, tensor in zip(Graph(model.graph)(spectrum), wanted, strict=True):
        np.testing.assert_allclose(found, tensor[0].detach(), rtol=2e-3, atol=2e-3)


def test_a_released_graph_that_records_no_design_can_be_trained_further(torch):
    import onnx

    from gsplit_enhance.training.export import from_model

    model = load_model("builtin:general")
    proto = onnx.load_from_string(model.graph)
    proto.doc_string = ""
    for tensor in proto.graph.initializer:
        tensor.name = re.sub(r"^norm\.", "core.6.", tensor.name.replace("encoder.0.", "encoder."))
    found, wanted = (from_model(one)[0] for one in (replace(model, graph=proto.SerializeToString()), model))
    torch.testing.assert_close(found.state_dict(), wanted.state_dict())


def test_training_analyses_audio_as_the_run_time_and_the_extractor_do(torch):
    from gsplit_enhance.training.analysis import Analysis

    samples = (
        synthetic_speech(0, 16000)[: 100 * HOP] + synthetic_noise("white", 0, 16000)[: 100 * HOP]
    ).astype("f4")
    analysis, batch = Analysis(), torch.from_numpy(samples)[None]
    spectrum = analysis.spectrum(batch)
    np.testing.assert_allclose(spectrum[0], stft.analyse(np.pad(samples, HOP), HOP), atol=0.5)
    np.testing.assert_allclose(analysis.audio(spectrum)[0], samples, atol=0.01)
    ours = analysis.log_mel(batch)[0].numpy()
    kaldis = compute_fbank(samples[1:], FbankOptions(num_mel_bins=40, high_freq=-400, dither=0))
    assert np.abs(ours - kaldis[: len(ours)]).mean() < 0.01


def test_the_optimisers_direction_is_close_to_the_polar_factor(torch):
    matrix = np.random.default_rng(0).normal(size=(90, 30))
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    found = left.T @ orthogonalised(torch.from_numpy(matrix)).numpy() @ right.T
    np.testing.assert_allclose(found, np.diag(np.diag(found)), atol=1e-9)
    np.testing.assert_allclose(np.diag(found), 1, atol=0.35)


def test_a_measured_rooms_delay_is_not_learned():
    response = np.zeros(9000)
    response[[3000, 3100, 8000]] = -4, 2, 1
    early = early_part(prepared_room(response))
    assert list(np.flatnonzero(early)) == [16, 116]
    assert early[116] / early[16] == pytest.approx(-0.5)


def test_the_recurrence_has_the_values_and_gradients_of_pytorchs_gru(torch):
    from gsplit_enhance.training.layers import RecurrentBlock, State

    torch.manual_seed(0)
    block = RecurrentBlock(6, 5, causal=True)
    hidden, last = torch.randn(3, 20, 6, requires_grad=True), torch.randn(3, 1, 5, requires_grad=True)
    results = (
        block(hidden, State([last])),
        hidden + block.out(block.memory(block.norm(hidden), last.transpose(0, 1))[0]),
    )
    torch.testing.assert_close(*results)
    leaves = hidden, last, *block.parameters()
    slopes = (torch.autograd.grad(result.square().mean(), leaves) for result in results)
    torch.testing.assert_close(*slopes)


@pytest.mark.parametrize("examples", [1, 9])
def test_a_panel_deals_the_examples_out_in_turn(torch, examples):
    from gsplit_enhance.training.classifier import Guide

    guide, bands = Guide(7, 8), torch.randn(examples, 31, 40)
    for number, found in enumerate(guide(bands)):
        torch.testing.assert_close(found, guide.classifiers[number % 4](bands[number : number + 1])[0])


def test_a_released_model_with_a_lone_classifier_keeps_it(torch):
    from gsplit_enhance.training.export import from_model

    model = load_model("builtin:general")
    kept = {k: w for k, w in model.guide.items() if not re.match(r"classifiers\.[1-9]", k)}
    lone = replace(model, guide={k.replace("classifiers.0.", "classifier."): w for k, w in kept.items()})
    (found,), (wanted, *_) = (from_model(one)[1].classifiers for one in (lone, model))
    torch.testing.assert_close(found.state_dict(), wanted.state_dict())
