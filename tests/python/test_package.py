"""`camelot_ca.Run`, against the command line, NumPy and rioxarray."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import camelot_ca as ca
import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from helpers import (
    EXAMPLES,
    NORTH,
    REPOSITORY,
    UTM,
    WEST,
    camelot,
    read_map,
    read_table,
    write,
    write_map,
)

FLOOD = EXAMPLES / "flood.cpt"
TYPES = """
cadef {
  dimension 2;
  state (char small; unsigned long large; float f[3]; double d);
  parameter (gain 2, rates[2] {1, 4}; int count 3);
}
{ update(cell_d, cell_d * gain + rates[1]); update(cell_small, cell_small); }
steering { if (step == 1) printf("%d cells\\n", DimX * DimY); assert(count < 9); }"""


@pytest.fixture(name="dem")
def terrain() -> xr.DataArray:
    """With a ragged edge, and cells whose size is no round number."""
    y, x = np.mgrid[:30, :40]
    heights = (50 - 0.4 * x + 0.05 * (y - 14) ** 2).astype(np.float32)
    write_map("dem.tif", np.where(x + y < 6, np.float32(-9999), heights), 9.7, nodata=-9999)
    return rioxarray.open_rasterio("dem.tif")


def types(**settings: object) -> ca.Run:
    return ca.Run("types.cpt", source=TYPES, size=(5, 3), **settings)


def test_every_form_of_input_gives_the_bits_of_the_command_line(dem: xr.DataArray) -> None:
    camelot(f"run {FLOOD} --load z=dem.tif --set rain=90 --steps 60 --save h=h.tif --records r.csv")
    masked = dem.where(dem != -9999).squeeze()
    plain = {"cell_size": 9.7}
    for z, more in [
        ("dem.tif", {}),
        (dem, {"nodes": 3}),
        (masked.sortby("y").transpose(), {}),
        (masked, {"like": dem}),
        (ca.read_raster("dem.tif"), {}),
        (np.asfortranarray(masked).astype(">f8"), plain),
        (np.ma.masked_equal(dem[0].values, -9999), plain),
    ]:
        run = ca.Run(FLOOD, load={"z": z}, set={"rain": 90}, **more)
        run.run_to(60)
        np.testing.assert_array_equal(run.to_xarray().h, read_map("h.tif"))
        np.testing.assert_array_equal(run["h"], np.nan_to_num(read_map("h.tif")))
        pd.testing.assert_frame_equal(run.records, read_table("r.csv"))


def test_rioxarray_finds_the_same_place(dem: xr.DataArray) -> None:
    for z in ["dem.tif", dem]:
        found = ca.Run(FLOOD, load={"z": z}).to_xarray()
        assert found.rio.crs == UTM and found.z.rio.transform() == dem.rio.transform()
        np.testing.assert_allclose(found.x, dem.x, rtol=0, atol=1e-6)
        found.h.rio.to_raster("h.tif")
    for z in [dem.drop_vars(["x", "y"]), dem.assign_coords(y=dem.y.astype("f4"))]:
        assert ca.Run(FLOOD, load={"z": z}).to_xarray().rio.transform() == dem.rio.transform()
    assert np.isnan(rioxarray.open_rasterio("h.tif").rio.nodata)
    part = ca.Run(FLOOD, load={"z": dem[:, 10::2, 4:]}).to_xarray()
    np.testing.assert_allclose(part.rio.bounds()[::3], (WEST + 4 * 9.7, NORTH - 9.5 * 9.7), 0, 1e-6)
    with pytest.raises(ca.UsageError, match="not evenly spaced"):
        ca.Run(FLOOD, load={"z": dem[:, [0, 1, 5]]})
    with pytest.raises(ca.RunError, match="origin"):
        ca.Run(FLOOD, load={"z": dem, "n": dem.assign_coords(x=dem.x + 50)})


def test_tables_and_stacks_stand_for_files(dem: xr.DataArray) -> None:
    dates = pd.date_range("2024-03-01 06:00", periods=3, freq="5min")
    radar = (xr.ones_like(dem[0], float) * xr.DataArray([36.0, 72, 0], {"time": dates})).drop_vars(
        "band"
    )
    gauges = pd.DataFrame({"name": ["mill"], "x": [WEST + 200], "y": [NORTH - 140]})
    rain = pd.Series([36, 72, 0], dates)
    timed = {"gauges": gauges, "gauge": "supplied", "start": dates[0]}
    for series in [
        {"radar": radar},
        {"radar": radar.transpose("x", "time", "y")[::-1, :, ::-1]},
        {"rain": rain},
        {"rain": rain.to_period()},
        {"rain": rain.to_xarray()},
        {"rain": rain.set_axis(dates - dates[0])},
        {"rain": rain.set_axis([0, 300, 600])},
    ]:
        run = ca.Run(FLOOD, load={"z": dem}, series=series, **timed)
        run.run_until(dates[2])
        last = run.records.iloc[-1]
        assert last.date == dates[2] and last["supplied@mill"] == pytest.approx(0.009)


def test_a_checkpoint_keeps_the_arrays_that_it_needs(dem: xr.DataArray) -> None:
    times = xr.DataArray(
        [36.0, 72, 0], {"time": pd.date_range("2024-03-01", periods=3, freq="5min")}
    )
    settings = {"load": {"z": dem}, "series": {"radar": times * dem[0].drop_vars("band") / 50}}
    whole = ca.Run(FLOOD, like=dem, **settings)
    whole.run_to(3)
    whole.checkpoint("a.ckpt")
    whole.run_until(500)
    with pytest.raises(KeyboardInterrupt), ca.Run(FLOOD, checkpoint="b.ckpt", **settings) as cut:
        cut.run_to(5)
        raise KeyboardInterrupt
    expected, step = whole["h"], whole.step
    del whole, cut
    gc.collect()
    for file in ["a.ckpt", "b.ckpt"]:
        camelot(f"resume {file} --steps {step} --save h=h.npy")
        np.testing.assert_array_equal(np.nan_to_num(ca.read_raster("h.npy")), expected)


def test_no_other_file_is_replaced(dem: xr.DataArray) -> None:
    run = ca.Run(FLOOD, load={"z": "dem.tif"}, steps=1, save={"h": ["h.tif", "h.png"]})
    os.mkdir("other")
    os.chdir("other")
    with pytest.raises(ca.RunError, match="is an input"):
        run.save("h", "../dem.tif")
    with pytest.raises(ca.UsageError, match="no value in part"):
        run["h"] = np.ma.masked_greater(dem[0].values, 45)
    run["h"] = dem
    run.run_to_end()
    assert not os.listdir() and Path("../h.tif").exists() and Path("../h.png").exists()


def test_cells_and_parameters_keep_their_types(capsys: pytest.CaptureFixture[str]) -> None:
    run = types(set={"rates": [1, 0.5]})
    run["large"], run["small"], run["d"] = 2**64 - 1, np.eye(3, 5), np.arange(15).reshape(3, 5)
    run["f"] = values = np.random.default_rng(1).random((3, 5, 3), np.float32)
    run.run_to(1)
    run.parameters["gain"] = 10
    run.run_to(2)
    np.testing.assert_array_equal(run["d"], (np.arange(15).reshape(3, 5) * 2 + 0.5) * 10 + 0.5)
    assert run["large"].dtype == np.uint64 and (run["large"] == 2**64 - 1).all()
    assert run["small"].dtype == np.int8 and (run["f[2]"] == values[..., 2]).all()
    assert run.parameters["count"] == 3 and list(run.parameters["rates"]) == [1, 0.5]
    assert capsys.readouterr().out == "15 cells\n"
    for name, value, cause in [
        ("small", 300, "cannot hold"),
        ("small", 0.5, "cannot hold"),
        ("d", [1, 2], "shape"),
    ]:
        with pytest.raises(ca.UsageError, match=cause):
            run[name] = value
    assert run._repr_png_().startswith(b"\x89PNG")


def test_errors_show_the_source_and_keep_the_records() -> None:
    with pytest.raises(ca.ModelError, match=r"(?s)m.cpt:1.*cell_nothing"):
        ca.Run("m.cpt", source="cadef { dimension 1; state (int a); } { update(cell_nothing, 1); }")
    with pytest.raises(ca.UsageError, match="--stepz"):
        types(stepz=3)
    run = types(records="r.csv", at={4: "set count=9"})
    with pytest.raises(ca.RunError, match="types.cpt:8: assertion failed"):
        run.run_to(9)
    assert Path("r.csv").exists()
    for call in [lambda: run.run_to(10), lambda: run["d"], lambda: run.checkpoint("c.ckpt")]:
        with pytest.raises(ca.UsageError, match="has failed"):
            call()
    with pytest.warns(ca.CamelotWarning, match="touches no cell"):
        types().intervene("fill d=1 70:80,1:2")


def test_outputs_and_checkpoints() -> None:
    with types(save={"d": "d.npy"}) as run:
        run.run_to(2)
        run.checkpoint("c.ckpt")
    assert np.load("d.npy")[0, 0] == 12
    assert "4 steps" in ca.Run("c.ckpt", steps=4).run_to_end()
    assert np.load("d.npy")[0, 0] == 60


def test_other_threads_run_and_ctrl_c_leaves_a_sound_run(
    capsys: pytest.CaptureFixture[str],
) -> None:
    run, ticks = ca.Run(EXAMPLES / "heat.cpt", size=(300, 200), threads=1), []

    def interrupt() -> None:
        while "step" not in capsys.readouterr().err:
            ticks.append(time.sleep(0.001))
        os.kill(os.getpid(), signal.SIGINT)

    # A shell has its background jobs ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        run.run_to(2_000_000_000)
    # With the GIL held for each stretch, there would be about twenty.
    assert len(ticks) > 60
    run.run_to(run.step + 5)
    camelot(f"run {EXAMPLES}/heat.cpt --size 300x200 --steps {run.step} --save t=t.npy")
    np.testing.assert_array_equal(run["t"], np.load("t.npy"))


def test_the_basic_model_interface(dem: xr.DataArray) -> None:
    shutil.copy(FLOOD, ".")
    write("flood.toml", "model = 'flood.cpt'\nload.z = 'dem.tif'\nuntil = 100\nset.rain = 50")
    tester = "-m bmi_tester camelot_ca:Bmi --root-dir . --config-file flood.toml"
    # Since version 8, pytest does not look above the tester's stages for their fixtures.
    variables = {**os.environ, "PYTEST_ADDOPTS": "--confcutdir=/ -p no:cacheprovider"}
    command = [sys.executable, "-B", *tester.split()]
    tested = subprocess.run(command, capture_output=True, text=True, env=variables)
    print(tested.stdout)
    assert tested.returncode == 0 and "All tests passed" in tested.stderr, tested.stderr
    bmi = ca.Bmi()
    bmi.initialize("flood.toml")
    assert bmi.get_value("z", np.empty(1200, np.float32))[0] == dem[0, -1, 0]
    np.testing.assert_allclose(bmi.get_grid_origin(0, np.empty(2)), [dem.y[-1], dem.x[0]], 0, 1e-6)
    bmi.set_value_at_indices("h", np.array([41]), np.array([2.0]))
    bmi.set_value("roughness[3]", np.array([0.5]))
    assert bmi.run["h"][-2, 1] == 2 and bmi.run.parameters["roughness"][3] == 0.5
    bmi.update_until(bmi.get_end_time())
    assert bmi.get_current_time() == 100


def test_water_is_kept_between_the_flood_and_landlab() -> None:
    script = [sys.executable, EXAMPLES / "python/infiltration.py"]
    said = subprocess.run(script, check=True, capture_output=True, text=True).stdout
    rain, standing, soaked = [float(line.split()[-2]) for line in said.splitlines()]
    assert rain == pytest.approx(30) and 5 < soaked < 28
    assert standing + soaked == pytest.approx(rain, 1e-3)


def test_the_manual() -> None:
    shutil.copytree(EXAMPLES, "examples")
    names: dict[str, object] = {}
    for page in ["README.md", "docs/python.md"]:
        blocks = (REPOSITORY / page).read_text().split("```python\n")[1:]
        assert blocks
        for block in blocks:
            exec(block.split("```")[0], names)
