"""The processor that kernels are compiled for. Does not import Numba."""

import functools
import os
from typing import NamedTuple

from gsplit_enhance.simd import LANES


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    @property
    def has_wide_registers(self) -> bool:
        """AVX-512 has 32 registers of 16 floats, where AVX2 has 16 of 8."""
        return "+avx512f" in self.features

    @property
    def register_lanes(self) -> int:
        """The vector width for kernels that are short of registers and first-level cache."""
        return LANES if self.has_wide_registers else LANES // 2


@functools.cache
def target() -> Target:
    """This processor, unless Numba's own variables name another."""
    import llvmlite.binding as llvm  # slow, and --help has no need of it

    cpu = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
    features = "" if cpu == "generic" else llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), cpu, os.environ.get("NUMBA_CPU_FEATURES", features))
