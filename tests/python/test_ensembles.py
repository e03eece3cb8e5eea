"""The maps and the scores of studies, against NumPy over each member's own results."""

import os
import shutil
import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import (
    EXAMPLES,
    camelot,
    read_map,
    read_table,
    refused,
    shared_data,
    shell,
    start,
    wait_for,
    write,
    write_map,
    write_stack,
)

NOISE = """
cadef { dimension 2; state (float v; double w); parameter (p 1); }
{ update(cell_v, GetX == 1 ? -1 : normal()); update(cell_w, 1e9 + p * uniform() / 3); }"""
MAPS = (
    "--percentile v:90=p90.npy --percentile 'v[v>=0]:25=p25.npy' --percentile w:0=w0.npy"
    " --mean 'v[w>1000000000.1]=mean.npy' --std w=std.npy --max v=max.npy --min v=min.npy"
    " --probability 'v>0=chance.npy'"
)
SWEEP = f"sweep m.cpt --size 30x20 --steps 1 {MAPS}"
EACH = "--save v=v{member}.npy --save w=w{member}.npy"
TANK = """
cadef { dimension 1; clock t hours; state (double v); parameter (double t 0, k 0.3, q 0); }
{ update(cell_v, cell_v + 0.25 * (q - k * cell_v)); }
steering { t += 0.25; record("level", region_sum(All, v)); }"""


def members(count: int) -> list[np.ndarray]:
    return [np.array([np.load(f"{it}{n + 1}.npy") for n in range(count)], float) for it in "vw"]


def test_statistics() -> None:
    write("m.cpt", NOISE)
    camelot(f"{SWEEP} --replicates 41 {EACH} --mean v=mean.nc")
    v, w = members(41)
    with warnings.catch_warnings(action="ignore"):
        expected = {
            "p90": np.percentile(v, 90, axis=0),
            "p25": np.nanpercentile(np.where(v >= 0, v, np.nan), 25, axis=0),
            "w0": w.min(0),
            "mean": v.mean(0, where=w > 1e9 + 0.1),
            "max": v.max(0),
            "min": v.min(0),
        }
    for name, values in expected.items():
        np.testing.assert_allclose(np.load(f"{name}.npy"), values, 1e-12, 1e-14, err_msg=name)
    np.testing.assert_allclose(np.load("std.npy"), (w - 1e9).std(0), 1e-5)
    np.testing.assert_allclose(xr.load_dataset("mean.nc").mean_v[0], v.mean(0), atol=1e-14)


def test_weights() -> None:
    write("m.cpt", NOISE)
    weights = np.array([0.1, 2, 0, 0.7, 1.3, 5])
    write("w.csv", "p,Weight\n" + "".join(f"{n + 1},{it}\n" for n, it in enumerate(weights)))
    camelot(f"{SWEEP} --members w.csv {EACH}")
    v, w = members(6)
    percentile = np.percentile(v, 90, axis=0, weights=weights, method="inverted_cdf")
    np.testing.assert_array_equal(np.load("p90.npy"), percentile)
    np.testing.assert_allclose(np.load("chance.npy"), np.average(v > 0, 0, weights), atol=1e-14)
    spread = np.sqrt(np.average((w - np.average(w, 0, weights)) ** 2, 0, weights))
    np.testing.assert_allclose(np.load("std.npy"), spread, 1e-4)
    np.testing.assert_array_equal(np.load("max.npy"), v[weights > 0].max(0))


def test_a_killed_sweep_gives_the_same_maps() -> None:
    write("m.cpt", NOISE)
    sweep = f"{SWEEP} --replicates 900".replace("--steps 1", "--steps 300")
    process = start(sweep)
    wait_for(Path("m-sweep/progress/totals").exists)
    process.send_signal(signal.SIGKILL)
    assert process.wait() < 0
    assert "going on after" in camelot(sweep)
    resumed = {file: file.read_bytes() for file in Path().glob("*.npy")}
    camelot(f"{sweep} --out whole")
    assert resumed == {file: file.read_bytes() for file in Path().glob("*.npy")}


def test_each_member_has_its_own_series() -> None:
    state = "clock step days; state (float rain, h); parameter (wind 0);"
    rule = (
        'update(cell_h, cell_h + wind * cell_rain); } steering { record("h", region_max(All, h));'
    )
    write("m.cpt", f"cadef {{ dimension 2; boundary fixed; {state} }} {{ {rule} }}")
    write_map("dem.tif", np.zeros((2, 3), np.float32))
    os.mkdir("in")
    for n in (1, 2, 3):
        write(f"in/w0{n}.csv", f"date,WD,WS\n202{n}-01-01,90,{n}\n202{n}-01-02,90,1\n")
        write_stack(f"in/r{n}.nc", np.ones((2, 2, 3)) * [[[1]], [[10 * n]]], [0, 1])
    write("in/m.csv", "wind,rain\n" + "".join(f"w0{n}.csv,r{n}.nc\n" for n in (1, 2, 3)))
    sweep = "sweep m.cpt --like dem.tif --steps 2 --overwrite"
    numbered = "--series 'wind=in/w{member:02}.csv:WS' --series 'rain=in/r{member}.nc' --replicates"
    for flags in ["--members in/m.csv --series wind=in/w01.csv:WS", f"{numbered} 3"]:
        camelot(f"{sweep} {flags}")
        assert list(read_table("m-sweep/members.csv").h) == [11, 22, 33]
    refused(f"{sweep} {numbered} 4", "w04.csv", "member 4")


def test_scores_and_a_fit() -> None:
    write("m.cpt", TANK)
    write("q.csv", "date,q\n2024-05-01 00:00,4\n2024-05-01 03:00,0\n")
    run = "m.cpt --size 1 --series q=q.csv --until 10"
    camelot(f"run {run} --set k=0.55 --records true.csv")
    truth, hours = read_table("true.csv"), np.array([1, 2, 4, 7, 9]) + 0.1
    seen = np.interp(hours, truth.t, truth.level)
    rows = "".join(f"2024-05-01 {hour:02.0f}:06,{level}\n" for hour, level in zip(hours, seen))
    write(
        "seen.csv", f"time,stage\n2024-04-30 12:00,9\n{rows}2024-05-01 09:30,\n2024-05-02 00:00,9\n"
    )
    for score in ["nse", "kge", "rmse"]:
        flags = f"--observed level=seen.csv --score {score}"
        camelot(f"sweep {run} {flags} --vary k=0.2 --records own.csv --overwrite")
        own = read_table("m-sweep/1/own.csv")
        made = np.interp(hours, own.t, own.level)
        parts = [np.corrcoef(made, seen)[0, 1], made.std() / seen.std(), made.mean() / seen.mean()]
        expected = {
            "nse": 1 - ((made - seen) ** 2).sum() / ((seen - seen.mean()) ** 2).sum(),
            "kge": 1 - np.linalg.norm(np.subtract(parts, 1)),
            "rmse": np.sqrt(((made - seen) ** 2).mean()),
        }
        found = read_table("m-sweep/members.csv")[f"{score} level"][0]
        assert found == pytest.approx(expected[score], 1e-9)
        camelot(f"fit {run} {flags} --vary k=0.1:1 --evaluations 100 --overwrite")
        history = read_table("m-fit/history.csv")
        assert history.k[history.misfit.idxmin()] == pytest.approx(0.55, 0.02)
    refused(f"sweep {run} --observed depth=seen.csv --out other", "records no `depth`", "level")
    said = camelot(f"sweep {run} --vary q=1,2 --out other")
    assert "`q` is varied, so it does not follow q.csv" in said
    write("idle.cpt", TANK.replace("q 0", "q 0, idle 0"))
    fit = f"fit {run} --observed level=seen.csv --vary idle=0:1 --evaluations 8"
    assert "no effect" in camelot(fit.replace("m.cpt", "idle.cpt"))


def test_the_example_studies() -> None:
    folders = [shared_data(f"terrain/{name}") for name in ("etna2006", "dogrib")]
    shutil.copytree(EXAMPLES, "examples")
    shell(f"{sys.executable} examples/studies/prepare.py {folders[0]} {folders[1]}")
    assert "warning" not in camelot("run examples/studies/etna-storm.toml --until 900")
    assert xr.load_dataset("examples/studies/etna.nc").radar.max() > 10
    ignitions = Path("examples/studies/inputs/ignitions.csv").read_text().splitlines()
    write("few.csv", "\n".join(ignitions[:21]))
    assert "20 members" in camelot("sweep examples/studies/dogrib-fires.toml --members few.csv")
    burnt, early, late = [
        read_map(f"examples/studies/dogrib-{it}.tif") for it in ("burnt", "early", "late")
    ]
    np.testing.assert_array_equal(burnt > 0, early <= late)
    assert np.nanmax(burnt) >= 0.1
