"""Whole-array stencils, in one compiled loop."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from gpu_peers import Run
from workloads import Layers

State = dict[str, jax.Array]


def faces(cells: jax.Array) -> jax.Array:
    """The sum of the neighbours across each face."""
    padded, inner = jnp.pad(cells, 1), [slice(1, -1)] * cells.ndim
    sides = [slice(None, -2), slice(2, None)]
    places = [(*inner[:axis], it, *inner[axis + 1 :]) for axis in range(cells.ndim) for it in sides]
    return functools.reduce(jnp.add, [padded[place] for place in places])


def life(state: State) -> State:
    alive = state["alive"]
    padded = jnp.pad(alive, 1)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    block = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
    return {"alive": ((block == 3) | (block == 4) & (alive == 1)).astype(alive.dtype)}


def heat(state: State) -> State:
    t = state["t"]
    return {"t": t + (0.2 if t.ndim == 2 else 0.1) * (faces(t) - 2 * t.ndim * t)}


def gray_scott(state: State) -> State:
    u, v = state["u"], state["v"]
    return {
        "u": u + 0.16 * (faces(u) - 4 * u) - u * v * v + 0.055 * (1 - u),
        "v": v + 0.08 * (faces(v) - 4 * v) + u * v * v - (0.055 + 0.062) * v,
    }


MODELS = {"life": life, "heat": heat, "heat3d": heat, "gray_scott": gray_scott}


@functools.partial(jax.jit, static_argnums=(0, 2))
def advance(model: str, state: State, steps: int) -> State:
    # With two steps in a turn, the loop need not copy its state.
    return jax.lax.fori_loop(0, steps, lambda _, it: MODELS[model](it), state, unroll=2)


def prepare(model: str, inputs: Layers, steps: int) -> Run:
    state = jax.block_until_ready(jax.device_put(inputs))

    def run() -> Callable[[], Layers]:
        last = jax.block_until_ready(advance(model, state, steps))
        return lambda: {name: np.asarray(cells) for name, cells in last.items()}

    return run
