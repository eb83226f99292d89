"""The inner loop of all tile algebra: a block of sums of products, each sum in a register of its own."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from gsplit_enhance.simd.lanes import FUSE, VectorType, broadcast
from gsplit_enhance.simd.tiles import TileType

Entry = tuple[int, int]


class View(NamedTuple):
    """Emits the loads and stores of a tile. An index is a Python integer or one that the code computes."""

    builder: Any
    kind: TileType
    pointer: Any

    def at(self, i: Any, j: Any) -> View:
        """The view whose first entry is this one's [i, j]."""
        return self._replace(pointer=self.kind.address(self.builder, self.pointer, (i, j)))

    def read(self, i: Any, j: Any) -> Any:
        return self.builder.load(self.at(i, j).pointer, align=4)

    def write(self, i: Any, j: Any, value: Any) -> None:
        self.builder.store(value, self.at(i, j).pointer, align=4)

    def transposed(self) -> View:
        return self._replace(kind=TileType(self.kind.entry, self.kind.shape[::-1], self.kind.strides[::-1]))


class Block(NamedTuple):
    """(base[i, j] if `accumulates` else 0) ± Σₖ a[i, k] b[k, j], for the `entries`, and k below a count."""

    entries: tuple[Entry, ...]
    accumulates: bool
    instruction: str  # "fadd" or "fsub"
    is_unrolled: bool = False

    def sums(self, base: View, a: View, b: View, count: Any) -> list[Any]:
        """A `count` that the code computes must be at least 1."""
        builder, index = base.builder, cgutils.intp_t
        starts = [
            base.read(*entry) if self.accumulates else base.kind.entry.floats(None) for entry in self.entries
        ]
        if count == 0 or self.is_unrolled:
            for term in range(count):
                starts = self._add_term(starts, a.at(0, term), b.at(term, 0))
            return starts
        before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        k, so_far = builder.phi(index), [builder.phi(start.type) for start in starts]
        sums, following = self._add_term(so_far, a.at(0, k), b.at(k, 0)), builder.add(k, index(1))
        for phi, first, later in zip([k, *so_far], [index(0), *starts], [following, *sums], strict=True):
            phi.add_incoming(first, before)
            phi.add_incoming(later, body)
        goes_on = builder.icmp_signed("<", following, index(count) if isinstance(count, int) else count)
        keep_rolled(builder.module, builder.cbranch(goes_on, body, after))
        builder.position_at_end(after)
        return sums

    def store(self, count: int, out: View, base: View, a: View, b: View) -> None:
        for entry, total in zip(self.entries, self.sums(base, a, b, count), strict=True):
            out.write(*entry, total)

    def _add_term(self, sums: list[Any], a_column: View, b_row: View) -> list[Any]:
        builder, vector = a_column.builder, VectorType(sums[0].type.count)

        def as_vector(value: Any) -> Any:
            return value if value.type == vector.floats else broadcast(builder, value, vector)

        left = functools.cache(lambda i: as_vector(a_column.read(i, 0)))
        right = functools.cache(lambda j: as_vector(b_row.read(0, j)))
        return [
            getattr(builder, self.instruction)(total, builder.fmul(left(i), right(j), flags=FUSE), flags=FUSE)
            for (i, j), total in zip(self.entries, sums, strict=True)
        ]


def call_apart(name: str, emit: Callable[..., None], *views: View) -> None:
    """`emit(*views)`, in a function that all calls with this name and layout share.

    That is less code to compile and to decode, and LLVM does not hoard its results in spilled registers.
    """
    caller = views[0].builder
    vector = views[0].kind.entry.floats  # Returning one spares the function a vzeroupper on x86.
    kind = ir.FunctionType(vector, [view.pointer.type for view in views])
    layouts = [(view.kind.entry, view.kind.strides) for view in views]
    function = cgutils.get_or_insert_function(caller.module, kind, f"{name} {layouts}")
    if function.is_declaration:
        function.linkage = "weak"  # LLVM must not change it to return nothing
        function.attributes = ir.FunctionAttributes(["noinline", "nounwind"])
        builder = ir.IRBuilder(function.append_basic_block())
        emit(*(View(builder, view.kind, at) for view, at in zip(views, function.args, strict=True)))
        builder.ret(vector(ir.Undefined))
    caller.call(function, [view.pointer for view in views])


def keep_rolled(module: Any, back_edge: Any) -> None:
    """Unrolled, the filter's loops overflow the CPU's cache of decoded instructions."""
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
    back_edge.set_metadata("llvm.loop", loop)
