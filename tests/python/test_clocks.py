"""Units, dates, and steps that land on a time."""

import os

import numpy as np
import pytest
from helpers import PLACEMENTS, camelot, read_table, refused, write

TANK = """
cadef { dimension 2; clock t seconds; state (double v); parameter (double t 0, dt 7, q 0); }
{ update(cell_v, cell_v + dt * q); }
setup { dt = min(dt, NextTime - t); }
steering {
  record("q", q);
  t += dt;
  dt = min(7 + 0 * FEEDBACK, NextTime - t);
  record("v", region_mean(All, v));
}"""
RUN = "run m.cpt --size 8x9 --records r.csv"


@pytest.fixture(autouse=True)
def tank() -> None:
    write("m.cpt", TANK.replace("FEEDBACK", "0"))


@pytest.mark.parametrize("feedback", ["0", "region_max(All, v)"])
def test_steps_land_on_every_time(feedback: str) -> None:
    write("m.cpt", TANK.replace("FEEDBACK", feedback))
    # Nodes that steer for themselves get a few hundred times at once.
    rows = np.cumsum(np.random.default_rng(1).integers(1, 12, 1500))
    write("q.csv", "t,q\n" + "".join(f"{time},{time % 5}\n" for time in rows))
    end = rows[-1] + 20.5
    expected = [0.0]
    for time in sorted({*rows, 33.25, *np.arange(1000, end, 1000), end}):
        expected += [*np.arange(expected[-1] + 7, time, 7), time]
    flags = f"--series q=q.csv --at 't=33.25 fill v=0 1:8,1:9' --until {end} --every 1000"
    for placement in PLACEMENTS:
        camelot(f"{RUN} {flags} {placement} --save 'v=v-{{t:05}}.npy'")
        records = read_table("r.csv")
        np.testing.assert_array_equal(records.t, expected[1:])
        starts = np.maximum(rows, 33.25)
        assert records.v.iloc[-1] == (np.diff(starts, append=end) * (rows % 5)).sum()
    assert {"v-01000.npy", f"v-0{end}.npy"} <= set(os.listdir())


@pytest.mark.parametrize(
    "table",
    [
        "date,q\n2024-03-13 23:00,1\n2024-03-13 23:30,2\n2024-03-14 01:00,0",
        "time,q\n2024-03-14T00:00:00+01:00,1\n2024-03-14T00:30:00+01:00,2\n2024-03-14T01:00Z,0",
        "Datum;Uhrzeit;q\n13.03.2024;23:00;1,0\n13.03.2024;23:30;2,0\n14.03.2024;01:00;0",
        "t,q\n3/14/2024 1:00 AM,0\n3/13/2024 11:30 PM,2\n3/13/2024 11:00 PM,1",
        "year,month,day,hour,minute,q\n2024,3,13,23,0,1\n2024,3,13,23,30,2\n2024,3,14,1,0,0",
        "stamp,q\n202403132300,1\n202403132330,2\n202403140100,0",
        "Time (UTC+02:00),q\n2024-03-14 01:00,1\n2024-03-14 01:30,2\n2024-03-14 03:00,0",
        '"Date Time, GMT-5",q\n2024-03-13 18:00,1\n2024-03-13 18:30,2\n2024-03-13 20:00,0',
        "date,tz_cd,q\n2024-03-13 18:00,EST,1\n2024-03-13 19:30,EDT,2\n2024-03-13 21:00,EDT,0",
        "time (h),q\n0.5,1\n1,2\n2.5,0",
    ],
)
def test_dates_in_their_usual_spellings(table: str) -> None:
    write("q.csv", table)
    camelot(f"{RUN} --series q=q.csv --start '13 Mar 2024 22:30' --until 2024-03-14T02:00")
    last = read_table("r.csv").iloc[-1]
    assert (last.t, last.date, last.v) == (12_600, "2024-03-14 02:00:00", 1800 + 2 * 5400)


def test_what_is_doubtful_is_named() -> None:
    run = f"{RUN} --series q=q.csv --until 9000"
    write("q.csv", "date,q\n01/02/2024 10:00,1\n01/02/2024 11:00,2")
    refused(run, "q.csv:2", "day or the month first")
    write("q.csv", "date,q\n2024-02-01 10:00 CET,1\n2024-02-01 11:00 CET,2")
    refused(run, "q.csv:2", "CET")
    write("q.csv", "Date (CEST),q\n2024-06-01 10:00,1\n2024-06-01 11:00,2")
    refused(run, "q.csv", "CEST")
    write("q.csv", "date,q\n" + "".join(f"2024-02-01 10:{m}0,1\n" for m in (0, 1, 2, 5)))
    refused(run, "q.csv", "ends at 2024-02-01 11:00:00")
    assert "1 gap, the first from 2024-02-01 10:30:00 to 2024-02-01 10:50:00" in camelot(
        run.replace("9000", "3600")
    )
    write("q.csv", "date,q\n2024-02-01 10:00,1\n2024-02-01 10:30,2\n2024-02-01 11:00,3")
    refused(run, "q.csv", "ends at 2024-02-01 11:30:00", "--hold q")
    assert "warning" not in camelot(f"{run} --hold q")
    assert "begins at 2024-02-01 10:00:00" in camelot(f"{run} --hold q --start 2024-02-01")
    camelot(f"{run} --until 60 --checkpoint c.ckpt".replace("--until 9000", ""))
    refused("resume c.ckpt --until 9000", "q.csv", "--hold q")
    refused("resume c.ckpt --until 30", "past 30")
    refused(f"{run} --hold q --at 't=2023-01-01 set dt=1'", "past 2023-01-01")
    refused(f"{run} --hold q --clock step", "q.csv", "unit")
    refused(f"{RUN} --until 2024-02-01", "--start")
    refused(f"{RUN} --until 01/02/2024", "day or the month", status=2)
    refused(f"{RUN} --until 5 --at 'hours=2 set q=1'", "`t`")


def test_interpolation_is_linear_and_outlasts_a_checkpoint() -> None:
    write("q.csv", "t,q\n10,4\n50,-4\n200,11")
    flags = "--series q=q.csv --interpolate q --at 't=300 set dt=1'"
    camelot(f"{RUN} {flags} --until 400")
    whole = read_table("r.csv")
    starts = np.append(0, whole.t[:-1])
    expected = np.interp(starts, [10, 50, 200], [4, -4, 11], left=0)
    np.testing.assert_allclose(whole.q, expected, atol=1e-12)
    assert 301 in set(whole.t)
    camelot(f"{RUN} {flags} --until 400 --steps 12 --checkpoint c.ckpt")
    os.remove("q.csv")
    camelot("resume c.ckpt --until 400 --nodes 2")
    assert read_table("r.csv").equals(whole)


def test_other_outputs_leave_the_steps_as_they_are() -> None:
    write("run.toml", 'model = "m.cpt"\nsize = "2x2"\nevery = 10\nsave.v = "v.nc"\nuntil = 50')
    camelot("run run.toml --save v=v.npy --steps 3 --checkpoint c.ckpt --records r.csv")
    camelot("resume c.ckpt --save v=w.npy --until 30")
    assert list(read_table("r.csv").t) == [7, 10, 17, 20, 27, 30]


def test_a_step_can_be_the_unit() -> None:
    write(
        "m.cpt",
        """cadef { dimension 1; state (int n); parameter (int q 1); }
        { update(cell_n, cell_n + q); }""",
    )
    flags = "--clock step:hours --start 2024-02-28 --at 't=2024-02-29 06:00 set q=100'"
    camelot(f"run m.cpt --size 1 {flags} --until 2024-03-01 --save 'n=n-{{date}}.npy'")
    assert np.load("n-20240301T000000.npy") == 30 + 100 * 18
