"""The models that ship with the package, and their MFCC options. README.md here credits their data."""

from pathlib import Path

from gsplit_enhance.errors import InputError

_PREFIX = "builtin:"
_SIZES = ("8k", "16k")


def resolve(name: str, suffix: str) -> str:
    """The model (".mdl") or option file (".conf") that `builtin:8k` stands for. Other names pass through."""
    if not name.startswith(_PREFIX):
        return name
    if (size := name.removeprefix(_PREFIX)) not in _SIZES:
        raise InputError(f"{name} does not exist; there are builtin:8k and builtin:16k")
    return str(Path(__file__).parent / (size + suffix))
