"""The Basic Model Interface 2.0 of CSDMS."""

from pathlib import Path

import numpy as np

from ._run import Run

# The grids: that of the cells, and that of a single number.
CELLS, SCALAR = 0, 1
UNITS = {"seconds": "s", "minutes": "min", "hours": "h", "days": "d"}


class Bmi:
    """A run behind the Basic Model Interface. `initialize` takes a run file.

    Each substate and each parameter is an input and an output under its own name, and each element
    of an array under a name such as `flow[2]`. As BMI and Landlab have it, the rows of a 2-D grid
    go from south to north. `run` is the `Run` itself.
    """

    run: Run

    def initialize(self, config_file: str) -> None:
        self.run, self._name = Run(config_file, quiet=True), Path(config_file).stem
        self._start, self._last_step = self.run.time, np.nan
        self._types: dict[str, tuple[int, str]] = {}
        for name in self.run.substates:
            dtype, elements = self.run._core.layer(name)
            self._types |= dict.fromkeys(each_element(name, elements), (CELLS, dtype))
        for name, is_float, values in self.run._core.parameters():
            names = each_element(name, len(values) if len(values) > 1 else None)
            self._types |= dict.fromkeys(names, (SCALAR, "float64" if is_float else "int64"))

    def update(self) -> None:
        before = self.run.time
        self.run.run_to(self.run.step + 1)
        self._last_step = self.run.time - before

    def update_until(self, time: float) -> None:
        self.run.run_until(time)

    def finalize(self) -> None:
        self.run.finish()

    def get_component_name(self) -> str:
        return self._name

    def get_input_var_names(self) -> tuple[str, ...]:
        return tuple(self._types)

    def get_input_item_count(self) -> int:
        return len(self._types)

    get_output_var_names, get_output_item_count = get_input_var_names, get_input_item_count

    def get_var_grid(self, name: str) -> int:
        return self._types[name][0]

    def get_var_type(self, name: str) -> str:
        return self._types[name][1]

    def get_var_units(self, name: str) -> str:
        """CARPET declares none but the clock's."""
        return self.get_time_units() if name == self.run._core.clock()[0] else "1"

    def get_var_itemsize(self, name: str) -> int:
        return np.dtype(self.get_var_type(name)).itemsize

    def get_var_nbytes(self, name: str) -> int:
        return self.get_var_itemsize(name) * self.get_grid_size(self.get_var_grid(name))

    def get_var_location(self, name: str) -> str:
        return "node"

    def get_current_time(self) -> float:
        return self.run.time

    def get_start_time(self) -> float:
        return self._start

    def get_end_time(self) -> float:
        """Infinite if the run file does not say it in the clock's unit."""
        steps, until = self.run._core.end()
        by_steps = steps if self.run._core.clock()[0] == "step" else None
        return float(min(it for it in (by_steps, until, np.inf) if it is not None))

    def get_time_units(self) -> str:
        return UNITS.get(self.run._core.clock()[1] or "", "1")

    def get_time_step(self) -> float:
        """With a clock, the parameter `dt`, or without that the length of the last `update`."""
        if self.run._core.clock()[0] == "step":
            return 1.0
        return float(self.run.parameters.get("dt", self._last_step))

    def get_value(self, name: str, dest: np.ndarray) -> np.ndarray:
        dest[...] = self._get(name).reshape(dest.shape)
        return dest

    def get_value_ptr(self, name: str) -> np.ndarray:
        raise NotImplementedError("the cells may be on other machines, or stored as bits")

    def get_value_at_indices(self, name: str, dest: np.ndarray, inds: np.ndarray) -> np.ndarray:
        dest[...] = self._get(name).reshape(-1)[inds]
        return dest

    def set_value(self, name: str, src: np.ndarray) -> None:
        if self.get_var_grid(name) == CELLS:
            self.run[name] = self._flipped(np.reshape(src, self.run.shape))
        else:
            self.run.parameters[name] = src

    def set_value_at_indices(self, name: str, inds: np.ndarray, src: np.ndarray) -> None:
        values = self._get(name).flatten()
        values[inds] = src
        self.set_value(name, values)

    def _get(self, name: str) -> np.ndarray:
        if self.get_var_grid(name) == CELLS:
            return self._flipped(self.run[name])
        whole, _, index = name.rstrip("]").partition("[")
        return np.atleast_1d(self.run.parameters[whole])[[int(index or 0)]]

    def _flipped(self, cells: np.ndarray) -> np.ndarray:
        return cells[::-1] if cells.ndim == 2 else cells

    def get_grid_type(self, grid: int) -> str:
        return "uniform_rectilinear" if grid == CELLS else "scalar"

    def get_grid_rank(self, grid: int) -> int:
        return len(self.run.shape) if grid == CELLS else 0

    def get_grid_size(self, grid: int) -> int:
        return int(np.prod(self.run.shape)) if grid == CELLS else 1

    get_grid_node_count = get_grid_size

    def get_grid_shape(self, grid: int, shape: np.ndarray) -> np.ndarray:
        shape[:] = self.run.shape
        return shape

    def get_grid_spacing(self, grid: int, spacing: np.ndarray) -> np.ndarray:
        place = self.run._core.place()
        spacing[:] = (
            (place[3], place[2]) if place and len(spacing) == 2 else self.run._core.cell_size()
        )
        return spacing

    def get_grid_origin(self, grid: int, origin: np.ndarray) -> np.ndarray:
        """The centre of the first cell."""
        origin[:] = 0
        if (place := self.run._core.place()) and len(origin) == 2:
            west, north, width, height, _ = place
            origin[:] = north - (self.run.shape[0] - 0.5) * height, west + width / 2
        return origin

    def _unstructured(self, grid: int, *_: np.ndarray) -> None:
        raise NotImplementedError("a uniform grid has its shape, spacing and origin")

    get_grid_x = get_grid_y = get_grid_z = get_grid_edge_count = get_grid_face_count = _unstructured
    get_grid_edge_nodes = get_grid_face_edges = get_grid_face_nodes = _unstructured
    get_grid_nodes_per_face = _unstructured


def each_element(name: str, count: int | None) -> list[str]:
    return [name] if count is None else [f"{name}[{index}]" for index in range(count)]
