"""Power spectra of 16 real frames at once, one frame in each vector lane, for any even length.

A frame of 2n samples is read as n complex values and transformed in place by decimation in frequency.
That leaves the spectrum in digit-reversed order; `fft_plan` in `tables` says where each bin is.
"""

import numpy as np

from gsplit_enhance.simd.compile import inline, subroutine
from gsplit_enhance.simd.lanes import Vector, splat
from gsplit_enhance.simd.tiles import Tile

Complex = tuple[Vector, Vector]


@inline
def _get(values: Tile, index: int) -> Complex:
    return values[2 * index], values[2 * index + 1]


@inline
def _put(values: Tile, index: int, value: Complex) -> None:
    values[2 * index], values[2 * index + 1] = value


@inline
def _root(roots: np.ndarray, index: int) -> Complex:
    return splat(roots[np.uint64(2 * index)]), splat(roots[np.uint64(2 * index + 1)])


@inline
def _times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inline
def _sum_and_difference(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inline
def _radix_2(values: Tile, size: int, gap: int, roots: np.ndarray) -> None:
    for j in range(gap):
        twiddle = _root(roots, j * (size // gap))
        for at in range(j, size, 2 * gap):
            total, difference = _sum_and_difference(_get(values, at), _get(values, at + gap))
            _put(values, at, total)
            _put(values, at + gap, _times(difference, twiddle))


@inline
def _radix_4(values: Tile, size: int, gap: int, roots: np.ndarray) -> None:
    groups = size // (4 * gap)
    for j in range(gap):
        turn = 2 * j * groups
        first, second, third = _root(roots, turn), _root(roots, 2 * turn), _root(roots, 3 * turn)
        for group in range(groups):
            at = j + 4 * gap * group
            a, b = _sum_and_difference(_get(values, at), _get(values, at + 2 * gap))
            c, d = _sum_and_difference(_get(values, at + gap), _get(values, at + 3 * gap))
            out0, out2 = _sum_and_difference(a, c)
            out1, out3 = _sum_and_difference(b, (d[1], -d[0]))
            if j:
                out1, out2, out3 = _times(out1, first), _times(out2, second), _times(out3, third)
            _put(values, at, out0)
            _put(values, at + gap, out1)
            _put(values, at + 2 * gap, out2)
            _put(values, at + 3 * gap, out3)


@subroutine
def _any_radix(values: Tile, size: int, radix: int, gap: int, roots: np.ndarray, scratch: Tile) -> None:
    groups = size // (radix * gap)
    for j in range(gap):
        for at in range(j, size, radix * gap):
            for term in range(radix):
                _put(scratch, term, _get(values, at + term * gap))
            for k in range(radix):
                total, turn = _get(scratch, 0), 0
                for term in range(1, radix):
                    turn += 2 * k * groups * gap
                    if turn >= 2 * size:
                        turn -= 2 * size
                    total, _ = _sum_and_difference(total, _times(_get(scratch, term), _root(roots, turn)))
                _put(values, at + k * gap, _times(total, _root(roots, 2 * j * k * groups)))


@subroutine
def power_spectrum(
    frame: Tile, power: Tile, radices: np.ndarray, places: np.ndarray, roots: np.ndarray
) -> None:
    """power[k] = |FFT(frame)[k]|² for k = 0…n. `frame` is destroyed; `power` needs room for 2n vectors.

    `roots` holds exp(−πik/n) as pairs. With Z the transform of the n complex values, the real frame's is
    X[k] = ½(Z[k] + Z*[n − k]) − ½i exp(−πik/n)(Z[k] − Z*[n − k]).
    """
    size = gap = len(places)
    for radix in radices:
        gap //= radix
        if radix == 4:
            _radix_4(frame, size, gap, roots)
        elif radix == 2:
            _radix_2(frame, size, gap, roots)
        else:
            _any_radix(frame, size, radix, gap, roots, power)

    for k in range(size // 2 + 1):
        mirrored = _get(frame, places[np.uint64(size - k if k else 0)])
        even, odd = _sum_and_difference(_get(frame, places[np.uint64(k)]), (mirrored[0], -mirrored[1]))
        low, high = _sum_and_difference(even, _times((odd[1], -odd[0]), _root(roots, k)))
        power[k] = 0.25 * (low[0] * low[0] + low[1] * low[1])
        power[size - k] = 0.25 * (high[0] * high[0] + high[1] * high[1])
