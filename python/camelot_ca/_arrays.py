"""Arrays as the library has them: north on top, x fastest, and a place on the map beside them."""

from os import PathLike

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from . import _core

# West, north, a cell's width and height, and the coordinate system.
Place = tuple[float, float, float, float, str | None]

AXES = {"x": ("x", "lon", "longitude", "easting"), "y": ("y", "lat", "latitude", "northing")}
# The part of a cell by which coordinates may miss their even places.
TOLERANCE = 0.01


def as_bytes(cells: np.ndarray) -> np.ndarray:
    """A view of an array that is in C's order."""
    return cells.reshape(-1).view(np.uint8)


def upright(name: str, array: xr.DataArray) -> tuple[xr.DataArray, Place | None]:
    """The array with y and x as a map has them, and its place, if it has coordinates."""
    x, y = [next((it for it in array.dims if str(it).lower() in AXES[axis]), None) for axis in "xy"]
    if x is None or y is None:
        return array, None
    array = array.squeeze([it for it in ("band", "time") if array.sizes.get(it) == 1], drop=True)
    array = array.transpose(*(it for it in ("z", y, x) if it in array.dims), ...)
    if "z" in array.dims:
        return array, None
    reference = array.coords.get(
        array.encoding.get("grid_mapping") or array.attrs.get("grid_mapping", "spatial_ref")
    )
    stated = {} if reference is None else reference.attrs
    transform = [float(it) for it in stated.get("GeoTransform", "").split()] or [np.nan] * 6
    by_transform = [(x, 1, transform[0], transform[1]), (y, -1, transform[3], transform[5])]
    for axis, _, edge, side in by_transform:
        if axis not in array.coords:
            if np.isnan(side):
                return array, None
            array = array.assign_coords({axis: edge + (np.arange(array.sizes[axis]) + 0.5) * side})
    edges, sides = [], []
    for axis, sign, edge, side in by_transform:
        centres = array[axis].to_numpy().astype(float)
        if sign * centres[0] > sign * centres[-1]:
            array, centres = array.isel({axis: slice(None, None, -1)}), centres[::-1]
        slack = 2 * float(np.spacing(np.abs(array[axis].to_numpy()).max()))
        halves = np.arange(len(centres)) + 0.5
        # What the file said is exact, unless the array has been cut or resampled since.
        if not (
            side * sign > 0
            and np.allclose(centres, edge + halves * side, 0, slack + 1e-6 * abs(side))
        ):
            side = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else side
            edge = centres[0] - side / 2
        if not (
            abs(side) > 0
            and np.allclose(centres, edge + halves * side, 0, slack + TOLERANCE * abs(side))
        ):
            raise _core.UsageError(
                f"`{name}`: its coordinates along `{axis}` are not evenly spaced"
            )
        edges.append(float(edge))
        sides.append(abs(float(side)))
    return array, (
        edges[0],
        edges[1],
        sides[0],
        sides[1],
        stated.get("crs_wkt") or stated.get("spatial_ref"),
    )


def as_grid(name: str, value: ArrayLike) -> _core.Grid:
    """NaN, masked cells and those with the `_FillValue` are NODATA."""
    place = nodata = None
    if isinstance(value, xr.DataArray):
        if value.attrs.get("scale_factor", 1) != 1 or value.attrs.get("add_offset", 0) != 0:
            raise _core.UsageError(f"`{name}` is packed; open it with `mask_and_scale=True`")
        value, place = upright(name, value)
        nodata = value.attrs.get("_FillValue")
    elif isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        value = np.ma.filled(value.astype(np.result_type(value, np.float32)), np.nan)
    cells = np.asarray(value)
    if cells.ndim == 0 or cells.size == 0 or cells.dtype.kind not in "biuf":
        raise _core.UsageError(f"`{name}` is neither a file nor an array of numbers")
    dtype = {"bool": "uint8", "float16": "float32"}.get(cells.dtype.name, cells.dtype.name)
    cells = np.ascontiguousarray(cells, dtype)
    return _core.Grid(
        name, as_bytes(cells), dtype, cells.shape, place, None if nodata is None else float(nodata)
    )


def coordinates(shape: tuple[int, ...], place: Place | None) -> dict[str, xr.Variable]:
    """Those of the cells' centres, with their system in the form that rioxarray has."""
    if place is None or len(shape) != 2:
        return {}
    west, north, width, height, system = place
    stated = {"GeoTransform": " ".join(map(repr, (west, width, 0.0, north, 0.0, -height)))}
    if system:
        stated |= {"crs_wkt": system, "spatial_ref": system}
    return {
        "y": xr.Variable("y", north - (np.arange(shape[0]) + 0.5) * height, {"axis": "Y"}),
        "x": xr.Variable("x", west + (np.arange(shape[1]) + 0.5) * width, {"axis": "X"}),
        "spatial_ref": xr.Variable((), 0, stated),
    }


def axes(shape: tuple[int, ...]) -> tuple[str, ...]:
    return ("z", "y", "x")[-len(shape) :]


def read_raster(path: str | PathLike[str]) -> xr.DataArray:
    """Reads any grid that a run can load, as `FILE` or `FILE:PART`, with NaN for NODATA."""
    values, missing, dtype, lengths, place = _core.read_grid(path)
    shape, cells = tuple(lengths), np.frombuffer(values, dtype)
    if 1 in missing:
        cells = np.where(np.frombuffer(missing, bool), np.float32(np.nan), cells)
    array = xr.DataArray(cells.reshape(shape), coordinates(shape, place), axes(shape))
    if "spatial_ref" in array.coords:
        array.encoding["grid_mapping"] = "spatial_ref"
    if 1 in missing:
        array.encoding["_FillValue"] = np.nan
    return array
