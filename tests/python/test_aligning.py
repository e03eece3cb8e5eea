"""Layers come onto the grid as GDAL's own programs bring them."""

import json
import os

import numpy as np
import pytest
import rasterio.warp
import xarray as xr
from helpers import NORTH, UTM, WEST, camelot, read_map, refused, shell, write, write_map

MODEL = "cadef { dimension 2; boundary clamp; state (float z, v; short k); } { }"
RUN = "run m.cpt --steps 0 --like dem.tif --load z=dem.tif --domain z"
GRID = f"-t_srs {UTM} -te {WEST} {NORTH - 400} {WEST + 600} {NORTH} -ts 60 40"


@pytest.fixture(autouse=True)
def grid() -> None:
    write("m.cpt", MODEL)
    write_map("dem.tif", np.ones((40, 60), np.float32))


def noise(*shape: int) -> np.ndarray:
    return (100 * np.random.default_rng(1).random(shape)).astype(np.float32)


def write_features(name: str, *features: tuple[str, object, dict[str, object]]) -> None:
    listed = [
        {"type": "Feature", "properties": fields, "geometry": {"type": kind, "coordinates": places}}
        for kind, places, fields in features
    ]
    crs = {"type": "name", "properties": {"name": UTM}}
    write(name, json.dumps({"type": "FeatureCollection", "crs": crs, "features": listed}))


@pytest.mark.parametrize("gap", [None, np.nan, -9999])
@pytest.mark.parametrize(
    ("cell", "name", "flag", "method"),
    [
        (4e-4, "v", "", "bilinear"),
        (3e-5, "v", "", "average"),
        (4e-4, "k", "", "near"),
        (4e-4, "v", "--resample v=nearest", "near"),
    ],
)
def test_a_layer_in_degrees(
    cell: float, name: str, flag: str, method: str, gap: float | None
) -> None:
    # It covers only the west of the grid.
    values = np.floor(noise(int(0.006 / cell), int(0.006 / cell)))
    if gap is not None:
        values[len(values) // 3, len(values) // 2] = gap
    is_nan = gap is not None and np.isnan(gap)
    write_map("in.tif", values, cell, (14.999, 37.768), "EPSG:4326", None if is_nan else -9999)
    said = camelot(f"{RUN} --load {name}=in.tif {flag} --nodata {name}=-1 --save {name}=out.tif")
    assert f"{name}: reprojected from WGS 84 and resampled ({method}" in said
    marker = "nan" if is_nan else "-9999"
    shell(f"gdalwarp {GRID} -r {method} -srcnodata {marker} -dstnodata -1 in.tif expected.tif")
    expected = np.nan_to_num(read_map("expected.tif"), nan=-1)
    assert 0.1 < (expected == -1).mean() < 0.9
    np.testing.assert_allclose(read_map("out.tif"), expected, atol=1e-3)


def test_a_larger_layer_is_cropped_exactly_whatever_its_format() -> None:
    values = noise(2, 50, 70)
    write_map("wide.tif", values, corner=(WEST - 30, NORTH + 20))
    shell("gdal_translate -of VRT -b 2 wide.tif wide.vrt")
    shell("gdal_translate -of HFA wide.tif wide.img")
    shell("gdal_translate -of netCDF wide.tif wide.nc")
    for source in ["wide.tif:2", "wide.vrt", "wide.img:2", "wide.nc:Band2"]:
        assert "cropped" in camelot(f"{RUN} --load v={source} --save v=out.tif")
        np.testing.assert_array_equal(read_map("out.tif"), values[1, 2:42, 3:63])
    refused(f"{RUN} --load v=wide.nc:rain", "wide.nc", "no variable `rain`", "Band1, Band2")
    refused(f"{RUN} --load v=wide.img:3", "no band `3`")
    refused(f"{RUN} --load v=wide.vrt --save k=wide.tif", "wide.tif is an input")
    write_map("one.tif", values[0], corner=(WEST - 30, NORTH + 20))
    refused(f"{RUN} --load v=one.tif --save v=one.tif", "one.tif is an input")
    refused("run m.cpt --steps 0 --load z=dem.tif --load v=wide.vrt", "--like")


def test_packed_values_on_longitudes_from_0_to_360() -> None:
    write_map("west.tif", np.ones((4, 6), np.float32), 1000, crs="EPSG:32610")
    latitudes, longitudes = np.arange(37, 39, 0.25), np.arange(236, 238, 0.25)
    coordinates = {
        "lat": ("lat", latitudes, {"units": "degrees_north"}),
        "lon": ("lon", longitudes, {"units": "degrees_east"}),
    }
    heat = np.broadcast_to(10 * latitudes[:, None], (8, 8))
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 380, "_FillValue": -32767}
    layers = xr.Dataset({"v": (("lat", "lon"), heat), "w": (("lat", "lon"), 0 * heat)}, coordinates)
    layers.to_netcdf("era.nc", encoding={"v": packing})
    camelot("run m.cpt --steps 0 --like west.tif --load v=era.nc --save v=out.tif")
    northings = NORTH - 500 - 1000 * np.arange(4)
    _, expected = rasterio.warp.transform("EPSG:32610", "EPSG:4326", [WEST] * 4, northings)
    np.testing.assert_allclose(read_map("out.tif")[:, 0], 10 * np.array(expected), atol=0.01)


def test_the_grid_itself_is_reprojected() -> None:
    write("m.cpt", MODEL.replace("{ }", "{ update(cell_v, CellWidth); }"))
    write_map("srtm.tif", noise(30, 40).astype(np.int16), 3e-4, (14.9, 37.8), "EPSG:4326")
    run = "run m.cpt --steps 1 --load z=srtm.tif --save z=out.tif"
    refused(run, f"--crs {UTM}")
    camelot(f"{run} --crs {UTM} --cell-size 25")
    shell(f"gdalwarp -t_srs {UTM} -tr 25 25 -r bilinear -ot Float32 -dstnodata -1 srtm.tif e.tif")
    with rasterio.open("out.tif") as own, rasterio.open("e.tif") as expected:
        assert (own.transform, own.crs) == (expected.transform, expected.crs)
    np.testing.assert_allclose(read_map("out.tif"), read_map("e.tif"), atol=1e-3)


def test_a_layer_off_the_grid_is_refused() -> None:
    write_map("far.tif", noise(5, 5), corner=(WEST + 600, NORTH))
    refused(f"{RUN} --load v=far.tif", "far.tif", "off the grid")
    write_features("far.geojson", ("Point", [0, 0], {}))
    refused(f"{RUN} --load v=far.geojson", "far.geojson", "off the grid")


def test_vectors_are_burnt_as_gdal_rasterize_does() -> None:
    def places(*offsets: tuple[float, float]) -> list[list[float]]:
        return [[WEST + x, NORTH - y] for x, y in offsets]

    write_features(
        "area.geojson", ("Polygon", [places((33, 31), (482, 97), (211, 373), (33, 31))], {"n": 7})
    )
    write_features("line.geojson", ("LineString", places((12, 388), (577, 23)), {"n": 3}))
    extent = GRID.split(maxsplit=2)[2]
    for name, flags in [("area", ""), ("line", "-at")]:
        shell(f"gdal_rasterize {flags} -a n {extent} {name}.geojson {name}.tif")
        shell(f"ogr2ogr -t_srs EPSG:4326 {name}.shp {name}.geojson")
        shell(f"ogr2ogr -update -append -nln {name} all.gpkg {name}.geojson")
        for source in [f"{name}.geojson:n", f"{name}.shp:N", f"all.gpkg:{name}:n"]:
            camelot(f"run m.cpt --steps 0 --load z=dem.tif --load k={source} --save k=out.tif")
            np.testing.assert_array_equal(read_map("out.tif"), read_map(f"{name}.tif"))
    area = read_map("area.tif") > 0
    camelot("run m.cpt --steps 0 --load z=dem.tif --load k=area.shp --domain k --save k=out.tif")
    np.testing.assert_array_equal(read_map("out.tif"), np.where(area, 1, np.nan))
    camelot(f"{RUN} --at '0 load z=area.geojson:n' --save z=out.tif")
    np.testing.assert_array_equal(read_map("out.tif"), np.where(area, 7, 1))
    refused(f"{RUN} --load k=area.shp:depth", "area.shp", "no field `depth`; it has n")
    refused(f"{RUN} --load k=all.gpkg", "area, line")
    refused(f"{RUN} --load k=area.shp --records area.dbf", "area.dbf is an input")
    os.truncate("area.shp", 120)
    refused(f"{RUN} --load k=area.shp", "area.shp")


def test_a_table_of_points() -> None:
    write("p.csv", f"Springs\nName;X;Y;Q (m3/s)\na;{WEST + 15};{NORTH - 25};1,5\nb;1;1;9\n")
    said = camelot(f"{RUN} --load v=p.csv:q --save v=out.tif")
    assert "burnt from 1 point, with 1 more off the grid" in said
    expected = np.zeros((40, 60))
    expected[2, 1] = 1.5
    np.testing.assert_array_equal(read_map("out.tif"), expected)


@pytest.mark.parametrize("ys", [None, [15, 5], [5, 15]])
def test_netcdf_whose_axes_say_nothing_has_north_on_top(ys: list[int] | None) -> None:
    values = noise(2, 3)
    coordinates = {"y": np.array(ys, float), "x": [5.0, 15, 25]} if ys else {}
    xr.Dataset({"v": (("y", "x"), values)}, coordinates).to_netcdf("plain.nc")
    camelot("run m.cpt --steps 0 --load v=plain.nc --save v=out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), values[::-1] if ys == [5, 15] else values)
