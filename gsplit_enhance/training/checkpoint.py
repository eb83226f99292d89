"""The state of an unfinished run, in the models' container."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from gsplit_enhance.container import read_container, write_container
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.output import open_output


class Checkpoint(NamedTuple):
    """`fingerprint` stands for the data and the settings, so that another run's file is not taken up."""

    path: Path
    fingerprint: int

    def save(self, step: int, tensors: list[Tensor]) -> None:
        arrays = {str(number): tensor.detach().cpu().numpy() for number, tensor in enumerate(tensors)}
        with open_output(self.path) as stream:
            write_container(stream, "checkpoint", {"fingerprint": self.fingerprint, "step": step}, arrays)

    def restore(self, tensors: list[Tensor]) -> int:
        """Fill `tensors` and return the number of steps taken, which is 0 if there is no file."""
        if not self.path.exists():
            return 0
        try:
            with self.path.open("rb") as stream:
                header, arrays = read_container(stream, "checkpoint")
            same_shapes = [array.shape for array in arrays.values()] == [tensor.shape for tensor in tensors]
            if header["fingerprint"] != self.fingerprint or not same_shapes:
                raise InputError("it is from a run with other data or options")
        except InputError as error:
            raise InputError(f"{self.path}: {error}; delete it to start afresh") from None
        for tensor, array in zip(tensors, arrays.values(), strict=True):
            tensor.detach().copy_(torch.from_numpy(array))
        return int(header["step"])
