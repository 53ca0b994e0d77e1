"""The stages from a float graph to a quantized one, in order."""

from collections.abc import Collection
from dataclasses import dataclass

from emx.data import Samples
from emx.errors import InputError
from emx.quantizer import Method
from emx.quantizer.equalization import equalize
from emx.quantizer.export import Export, export
from emx.quantizer.fitting import Refinements, fit_layers
from emx.quantizer.folding import fold_constants, fold_layers
from emx.quantizer.layers import as_layer
from emx.quantizer.network import Network
from emx.quantizer.placement import Placement, place
from emx.quantizer.pools import convolve_narrow_averages
from emx.quantizer.progress import Progress
from emx.quantizer.ranges import Grid, choose_grids, measure_extremes
from emx.quantizer.runner import record_shapes

_ALL_REFINEMENTS = Refinements()


@dataclass(frozen=True)
class Conversion:
    network: Network  # the float graph, folded and equalized
    placement: Placement
    grids: dict[str, Grid]
    export: Export
    warnings: list[str]


def convert(
    network: Network,
    samples: Samples,
    keep_float: Collection[str] = (),
    method: Method = "mse",
    percentile: float = 99.99,
    progress: Progress = lambda *_: None,
    refinements: Refinements = _ALL_REFINEMENTS,
) -> Conversion:
    fold_constants(network)
    record_shapes(network, samples)
    fold_layers(network, keep_float)
    if refinements.equalization:
        equalize(network, samples, progress)
    extremes = measure_extremes(network, samples, progress)
    convolve_narrow_averages(network, keep_float, extremes)
    placement = place(network, keep_float, {name: record.extent for name, record in extremes.items()})
    if not placement.roles:
        causes = "; ".join(f"{name!r}: {reason}" for name, reason in list(placement.float_reasons.items())[:5])
        if not causes:
            raise InputError("no operator of the model computes in float32; export it in float32 to quantize it.")
        raise InputError(f"no operator of the model can be int8 ({causes}). Run it as it is, with emx compile.")
    grids = choose_grids(network, placement, extremes, samples, method, percentile, progress)
    weights = fit_layers(network, placement, grids, samples, refinements, progress)
    warnings = [
        f"--keep-float: {node.name!r} reads and writes int8 tensors, so it may still be compiled to integers. "
        "Keep a neighbour float too."
        for node in network.nodes
        if node.name in keep_float
        and not as_layer(network, node)
        and all(name in placement.int8_results for name in node.input if name in network.shapes)
        and all(name in grids for name in node.output)
    ]
    return Conversion(network, placement, grids, export(network, placement, grids, weights), warnings)
