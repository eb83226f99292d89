"""Between PyTorch's modules and ONNX graphs. A graph is the only copy of its network's weights."""

import io
import json
import warnings
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper, parser
from torch import Tensor, nn

from gsplit_enhance.errors import InputError
from gsplit_enhance.spectral import band_graph
from gsplit_enhance.spectral.graph import INPUT, Graph, Outputs, open_session
from gsplit_enhance.spectral.grid import BANDS, BINS
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.training.band_network import BandNetwork
from gsplit_enhance.training.classifier import Guide
from gsplit_enhance.training.network import DESIGNS, Design, Network

_HALF = ".half"
_TOLERANCE = 1e-3
_FEWEST_EIGHT_BIT_WEIGHTS = 20_000
_EIGHT_BIT_LINEAR = """
<domain: "gsplit", opset_import: ["": 17, "com.microsoft": 1]>
EightBitLinear (inputs, weights, bias) => (outputs) {
    top = Constant <value = float {63}> ()
    zero = Constant <value = int8 {0}> ()
    least = Constant <value = float {1e-12}> ()
    sizes = Abs (weights)
    peaks = ReduceMax <axes = [0], keepdims = 0> (sizes)
    ranges = Max (peaks, least)
    steps = Div (ranges, top)
    scaled = Div (weights, steps)
    rounded = Round (scaled)
    bytes = Cast <to = 3> (rounded)
    outputs = com.microsoft.DynamicQuantizeMatMul (inputs, bytes, steps, zero, bias)
}
"""
"""ONNX Runtime works out all but the last line on loading.

Signed weights take its quickest kernel. Within ±63 they cannot saturate AVX2's 16-bit sums of two products.
"""


def to_model(network: Network, guide: Guide | None, hours: float) -> SpectralModel:
    weights = guide.state_dict() if guide else {}
    return SpectralModel(
        _graph(network), {name: w.half().cpu().numpy() for name, w in weights.items()}, hours
    )


def from_model(model: SpectralModel) -> tuple[Network, Guide | None]:
    proto = onnx.load_from_string(model.graph)
    stored = {
        tensor.name.removesuffix(_HALF): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in proto.graph.initializer
        if tensor.name.endswith(_HALF)
    }
    try:
        design = DESIGNS["general"]
        if proto.doc_string:
            design = Design(**json.loads(proto.doc_string))
        else:  # the first released graphs record no design, and name two layers otherwise
            stored = {
                k.replace("encoder.", "encoder.0.").replace("core.6.", "norm."): w for k, w in stored.items()
            }
        network, guide = Network(design), None
        network.load_state_dict(stored)
        if model.guide:
            guide = _guide(model.guide, design.width)
    except RuntimeError, KeyError, TypeError, ValueError:
        raise InputError("its network is not one that this release trains") from None
    return network, guide


def _guide(stored: dict[str, np.ndarray], core_width: int) -> Guide:
    """Some released models have a lone classifier, under another name."""
    weights = {name.replace("classifier.", "classifiers.0."): torch.tensor(w) for name, w in stored.items()}
    guide = Guide(len(weights["head.bias"]), core_width, sum(name.endswith("last.bias") for name in weights))
    guide.load_state_dict(weights)
    return guide


def _graph(trained: Network) -> bytes:
    """The ONNX graph, checked against PyTorch on an input of another length than the one traced.

    A causal network's graph takes one frame at a time.
    """
    network = _rounded(trained)
    rng = np.random.default_rng(0)
    causal = network.design.causal
    traced, other = (
        rng.standard_normal((1, n, BINS, 2), dtype=np.float32) for n in (1 if causal else 50, 77)
    )
    past = network(torch.from_numpy(traced))[len(Outputs._fields) :]
    states = [f"state_{number}" for number in range(len(past))]
    proto = _traced(
        network,
        dict(zip([INPUT, *states], (torch.from_numpy(traced), *past), strict=True)),
        [*Outputs._fields, *(f"next_{name}" for name in states)],
        [] if causal else [INPUT, *Outputs._fields],
    )
    proto.doc_string = json.dumps(network.design._asdict())
    graph = _with_half_weights(proto).SerializeToString()
    found = Graph(graph)(other[0].view(np.complex64)[..., 0])
    _check_agreement(found._asdict(), network(torch.from_numpy(other)))
    return _with_eight_bit_products(proto).SerializeToString() if causal else graph


def to_band_graph(trained: BandNetwork) -> bytes:
    """The same for the band network."""
    network = BandNetwork(_rounded(trained.body))
    rng, detail = np.random.default_rng(0), torch.ones(1)
    traced, other = (rng.standard_normal((1, n, BANDS.num_mel_bins), dtype=np.float32) for n in (50, 78))
    inputs = dict(zip(band_graph.INPUTS, (torch.from_numpy(traced), detail), strict=True))
    proto = _traced(network, inputs, band_graph.OUTPUTS, [band_graph.INPUTS[0], *band_graph.OUTPUTS])
    graph = _with_half_weights(proto).SerializeToString()
    found = open_session(graph).run(None, dict(zip(inputs, (other, detail.numpy()), strict=True)))
    _check_agreement(
        dict(zip(band_graph.OUTPUTS, found, strict=True)), network(torch.from_numpy(other), detail)
    )
    return graph


def _rounded(trained: Network) -> Network:
    """A copy on the CPU, with the weights as they will be stored."""
    network = Network(trained.design).eval().requires_grad_(False)
    network.load_state_dict({name: weights.half() for name, weights in trained.state_dict().items()})
    return network


def _traced(
    network: nn.Module, inputs: dict[str, Tensor], outputs: Sequence[str], of_any_length: Sequence[str]
) -> onnx.ModelProto:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            buffer := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {1: f"{name}_frames"} for name in of_any_length},
            opset_version=17,
            do_constant_folding=False,  # keeps the weights under their names; ONNX Runtime folds on loading
            keep_initializers_as_inputs=True,  # or else equal weights would be merged
            dynamo=False,
        )
    proto = onnx.load_from_string(buffer.getvalue())
    del proto.graph.input[len(inputs) :]
    return proto


def _check_agreement(found: dict[str, np.ndarray], wanted: Sequence[Tensor]) -> None:
    for (name, values), tensor in zip(found.items(), wanted, strict=False):
        if not np.allclose(values, tensor.numpy(), rtol=_TOLERANCE, atol=_TOLERANCE):
            raise InputError(
                f"the exported graph's {name} differ from PyTorch's; try other versions of the libraries"
            )


def _with_half_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store each weight as float16 behind a cast, which halves the file. The arithmetic stays float32."""
    for tensor in model.graph.initializer:
        name = tensor.name
        tensor.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), name + _HALF)
        )
        model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model


def _with_eight_bit_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """Run the large linear layers in 8 bits. For one frame, their time goes into reading the weights."""
    sizes = {tensor.name.removesuffix(_HALF): np.prod(tensor.dims) for tensor in model.graph.initializer}
    makers = {node.output[0]: node for node in model.graph.node}
    for node in [node for node in model.graph.node if node.op_type == "Add" and node.input[0] in sizes]:
        bias, product = node.input[0], makers[node.input[1]]
        if product.op_type != "MatMul":
            continue
        if sizes[makers[product.input[1]].input[0]] >= _FEWEST_EIGHT_BIT_WEIGHTS:  # through a transposition
            node.CopyFrom(
                helper.make_node("EightBitLinear", [*product.input, bias], node.output, domain="gsplit")
            )
            model.graph.node.remove(product)
    model.functions.append(parser.parse_function(_EIGHT_BIT_LINEAR))
    model.opset_import.extend([helper.make_opsetid("gsplit", 1), helper.make_opsetid("com.microsoft", 1)])
    return model
