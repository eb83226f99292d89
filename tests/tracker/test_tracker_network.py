import numpy as np

from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.simd.memory import aligned
from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.orthogonal import orthogonalised
from gsplit_enhance.tracker.simulation import Simulator

BOUNDS = np.array([0, 3, 4, 30])


def plain_forward(matrices, dilations, inputs):
    """The equations in `network`, in float64."""
    first, *blocks, last = matrices
    outputs = []
    for rows in np.split(inputs, BOUNDS[1:-1]):
        ones = np.ones((len(rows), 1))
        hidden = np.hstack([rows, ones]) @ first
        for inner, outer, d in zip(blocks, blocks[len(dilations) :], dilations, strict=False):
            edged = np.pad(hidden, [(d, d), (0, 0)])
            gates = (
                np.hstack([edged[: -2 * d], hidden, edged[2 * d :], ones * hidden.mean(axis=0), ones]) @ inner
            )
            hidden = hidden + np.maximum(gates, 0.1 * gates) @ outer
        outputs.append(np.hstack([hidden, ones]) @ last)
    return np.concatenate(outputs)


def test_output_and_gradient_equal_plain_float64():
    rng = np.random.default_rng(0)
    network = Network.untrained(7, 80, 16, (1, 5), rng)
    network.last[:] = rng.normal(0, 0.1, network.last.shape)
    inputs, slope = aligned(rng.normal(size=(30, 7))), aligned(rng.normal(size=(30, 16)))
    matrices = [matrix.astype(float) for matrix in network.matrices()]
    trace = network.trace(inputs, BOUNDS)
    np.testing.assert_allclose(trace.output, plain_forward(matrices, (1, 5), inputs), atol=1e-4)
    for index, gradient in enumerate(network.gradient(trace, BOUNDS, slope).matrices()):
        nudge = rng.normal(0, 1e-8, gradient.shape)
        moved = [matrix + nudge if i == index else matrix for i, matrix in enumerate(matrices)]
        change = plain_forward(moved, (1, 5), inputs) - plain_forward(matrices, (1, 5), inputs)
        np.testing.assert_allclose(np.vdot(gradient, nudge), np.vdot(change, slope), rtol=1e-3)


def test_orthogonalising_keeps_singular_vectors_and_evens_their_values():
    matrix = aligned(np.random.default_rng(0).normal(0, 1e-3, (100, 32)) * np.linspace(1, 6, 32))
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(left.T @ orthogonalised(matrix) @ right.T, np.eye(32), atol=0.35)
    assert not orthogonalised(aligned(0 * matrix)).any()


def test_simulated_mixtures_depart_from_power_addition_as_real_ones_do(toy):
    space = CepstralSpace(toy.options)

    def departure(speech, noise, noisy):
        speech, noise, noisy = (cepstra @ space.dct for cepstra in (speech, noise, noisy))
        return (noisy - np.logaddexp(speech, noise))[np.abs(speech - noise) < 1]

    real = departure(
        *map(space.to_orthonormal, (toy.clean, toy.features(toy.mixture - toy.speech), toy.noisy))
    )
    simulator = Simulator(space, [space.to_orthonormal(x) for x in toy.train], [], np.random.default_rng(0))
    simulated = np.concatenate([departure(*simulator.draw()[:3]) for _ in range(50)])
    assert 0.6 < simulated.std() / real.std() < 1.4
    assert abs(simulated.mean() - real.mean()) < 0.15
