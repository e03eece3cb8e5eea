"""The hand-written CUDA in `kernels.cu`."""

from collections.abc import Callable
from pathlib import Path

import cupy
import numpy as np

from gpu_peers import Run
from gpu_workloads import CELL_SIZE
from workloads import Layers

MODELS = ["life", "heat", "heat3d", "gray_scott", "flood", "landslide"]
BLOCK = (64, 4, 1)
SOURCE = Path(__file__).with_name("kernels.cu").read_text()
KERNELS = cupy.RawModule(code=SOURCE, options=(f"-DCELL_SIZE={CELL_SIZE}.0f",))


def prepare(model: str, inputs: Layers, steps: int) -> Run:
    state = {name: cupy.asarray(cells) for name, cells in inputs.items()}
    shape = next(iter(inputs.values())).shape
    size = (1, *shape)[-3:][::-1]
    blocks = tuple(-(-length // threads) for length, threads in zip(size, BLOCK))

    def launch(name: str, *arrays: cupy.ndarray) -> None:
        KERNELS.get_function(name)(blocks, BLOCK, (*arrays, *map(np.int32, size)))

    def zeros(count: int) -> cupy.ndarray:
        return cupy.zeros((count, *shape), np.float32)

    if model == "flood":
        (state["h"], deepest, hazard), flows = zeros(3), [zeros(2), zeros(2)]
        clock = cupy.asarray([1, 0], np.float32)

        def step(turn: int) -> None:
            launch("momentum", state["z"], state["h"], *flows[turn], *flows[1 - turn], clock)
            launch("mass", *flows[1 - turn], state["h"], deepest, hazard, clock)
            KERNELS.get_function("next_step")((1, 1, 1), (1, 1, 1), (clock,))

    elif model == "landslide":
        z, flow = state["dem"] - state["h"], zeros(4)

        def step(turn: int) -> None:
            launch("outflows", z, state["h"], flow)
            launch("balance", flow, state["h"])

    else:
        copies = [list(state.values()), [cupy.empty_like(it) for it in state.values()]]
        state = dict(zip(state, copies[steps % 2]))

        def step(turn: int) -> None:
            launch(model, *copies[turn], *copies[1 - turn])

    def run() -> Callable[[], Layers]:
        for number in range(steps):
            step(number % 2)
        cupy.cuda.Device().synchronize()
        return lambda: {name: cupy.asnumpy(cells) for name, cells in state.items()}

    cupy.cuda.Device().synchronize()
    return run
