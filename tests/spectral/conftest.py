from importlib.util import find_spec

import pytest
from resources import ROOT, require

from gsplit_enhance import AudioEnhancer, load_model, save_model


@pytest.fixture(scope="session")
def enhancer():
    return AudioEnhancer(load_model("builtin:general"))


@pytest.fixture(scope="session")
def live_model(tmp_path_factory):
    """Its name. Until one ships, a small one with random weights."""
    if (ROOT / "gsplit_enhance/builtin/live.mdl").exists():
        return "builtin:live"
    require(find_spec("torch") and find_spec("onnx"), "the extra `train` is not installed")
    import torch

    from gsplit_enhance.training.export import to_model
    from gsplit_enhance.training.network import RECURRENT, Design, Network

    torch.manual_seed(0)
    network = Network(Design((1,), (RECURRENT, 1), (RECURRENT,), 8, 8, 96, 96, causal=True))
    save_model(to_model(network, None, 0), path := tmp_path_factory.mktemp("live") / "live.mdl")
    return str(path)


@pytest.fixture(scope="session")
def live(live_model):
    return AudioEnhancer(load_model(live_model))
