import pytest

from gsplit_enhance import AudioEnhancer, load_model


@pytest.fixture(scope="session")
def enhancer():
    return AudioEnhancer(load_model("builtin:general"))


@pytest.fixture(scope="session")
def live():
    return AudioEnhancer(load_model("builtin:live"))
