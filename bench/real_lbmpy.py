"""The channel on lbmpy, which generates its own kernels for lattice Boltzmann."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from time import perf_counter

import numpy as np

from real_c import Outcome, State
from real_workloads import D2Q9


def is_installed() -> bool:
    return find_spec("lbmpy") is not None


def prepare(state: State, steps: int, threads: int) -> Callable[[], Outcome]:
    """Gives a run of an even number of steps. lbmpy is spared the mean that steering records."""
    import lbmpy as lb
    import pystencils as ps
    from lbmpy.boundaries import NoSlip

    viscosity, force = state.parameters["viscosity"], state.parameters["force"]
    config = ps.CreateKernelConfig(default_dtype="float32")
    config.cpu.openmp.enable = threads > 1
    method = lb.LBMConfig(
        stencil=lb.LBStencil(lb.Stencil.D2Q9),
        method=lb.Method.TRT,
        relaxation_rates=[1 / (3 * viscosity + 0.5), 1 / (1 / (16 * viscosity) + 0.5)],
        force=(force, 0),
        force_model=lb.ForceModel.BUICK,
        compressible=False,
        zero_centered=True,
    )
    flow = lb.LatticeBoltzmannStep(
        state.shape[::-1],
        periodicity=(True, False),
        lbm_config=method,
        lbm_optimisation=lb.LBMOptimisation(field_layout="fzyx", cse_global=True),
        config=config,
    )
    solid = state.layers["solid"].T != 0
    walls = np.pad(np.pad(solid, [(1, 1), (0, 0)]), [(0, 0), (1, 1)], constant_values=True)
    flow.boundary_handling.set_boundary(NoSlip(), mask_callback=lambda x, y: walls)
    with warnings.catch_warnings(action="ignore"):  # that Cython would set this up sooner
        flow.boundary_handling.prepare()
    loop = flow.get_time_loop()
    loop.post_run = lambda: None  # It would work out the velocities inside the time.
    f = flow.data_handling.cpu_arrays[flow.pdf_array_name][1:-1, 1:-1]
    order = [D2Q9.index(direction) for direction in flow.method.stencil]

    def run() -> Outcome:
        f[...] = state.layers["f"].transpose(1, 0, 2)[..., order]
        began = perf_counter()
        loop.run(steps)
        seconds = perf_counter() - began
        # After a collision, the momentum holds the whole of the step's force.
        ux = sum(D2Q9[i][0] * f[..., k] for k, i in enumerate(order)) - force / 2
        return Outcome(seconds, {"ux": np.where(solid, 0, ux).T})

    return run
