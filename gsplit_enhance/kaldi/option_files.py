"""Kaldi's option syntax, on the command line and in `--config` files."""

from gsplit_enhance import builtin
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.text import read_lines

# A normalised name without its dashes, and the value; None for a bare `--name`.
Setting = tuple[str, str | None]

_BOOLEANS = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}


def parse_option(argument: str) -> Setting:
    """Split `--Use_Energy=false` into `("use-energy", "false")`."""
    name, equals, value = argument.removeprefix("--").partition("=")
    return name.strip().lower().replace("_", "-"), value.strip() if equals else None


def parse_bool(value: str | None) -> bool:
    try:
        return _BOOLEANS[(value or "").lower()]
    except KeyError:
        raise InputError(f"expected true or false, found {value!r}") from None


def read_option_file(name: str) -> list[Setting]:
    """Return the options of a file such as `conf/mfcc.conf`, or of `builtin:8k`, in order."""
    settings = []
    for number, line in read_lines(builtin.resolve(name, ".conf")):
        if option := line.partition("#")[0].strip():
            if not option.startswith("--"):
                raise InputError(f"{name}, line {number}: expected --name=value, found {option[:80]!r}")
            settings.append(parse_option(option))
    return settings
