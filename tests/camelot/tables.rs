//! No row of a table is dropped or moved, and a column of times is never passed over.

use crate::harness::{Outcome, Scratch};
use crate::outputs::with_inputs;

const SHOW: &str = "run show.cpt --size 4 -q --series-every 1 --series rain=";

fn show(scratch: &Scratch, table: &str) -> Outcome {
    scratch.write("t.csv", table);
    scratch.camelot(&format!("{SHOW}t.csv"))
}

#[test]
fn every_way_to_write_a_series_gives_the_same_rain() {
    let scratch = with_inputs("series");
    for file in ["units.csv", "logger.csv"] {
        scratch.camelot(&format!("{SHOW}{file}")).succeeded().printed("1 2 2 2 ");
    }
    for table in [
        "1\n2.5\n3\n\n\n",
        "rain\r\r\n1\r\r\n2.5\r\r\n3\r\r\n",
        "Gauge 7\nrain\nmm\n1\n2,5\n3\n",
        "rain\n1,0\n2,5\n3,0\n",
        "# time rain\n0 1\n60 2.5\n120 3\n",
        "time (s)  rain (mm)\n0 1\n60 2.5\n120 3\n",
        "Station,1234\nLatitude,45.2\n\ntime,Rain [mm/h]\n0,1\n\n600,2.5\n1200,3\n,\n",
        "rain\n\ndate,rain\n2024-03-01,1\n2024-03-02,2.5\n2024-03-03,3\n",
        "Report 2024;\n;\nDatum;Niederschlag\n28.02.2024;1\n29.02.2024;2,5\n01.03.2024;3\n",
        "when,mm\n01/03/2024,1\n02/03/2024,2.5\n03/03/2024,3\n",
        "date,rain\n\"Jan 31, 2024\",1\n\"Feb 29, 2024\",2.5\n\"Mar 31, 2024\",3\n",
        "date,time,rain\n3/1/24,11:00 PM,1\n3/2/24,12:00 AM,2.5\n3/2/24,1:00 AM,3\n",
        "time,rain\n2024-03-31T01:00+01:00,1\n2024-03-31T03:00+02:00,2.5\n2024-03-31T02:00Z,3\n",
        "time,rain\n23:30,1\n00:00,2.5\n00:30,3\n",
        "year,month,day,hour,rain\n2023,12,31,23,1\n2024,1,1,0,2.5\n2024,1,1,1,3\n",
        "date\thour\train\n20240229\t24\t1\n20240301\t1\t2.5\n20240301\t2\t3\n",
        "month,rain\n11,1\n12,2.5\n1,3\n",
        "time,rain\n45352.0417,1\n45352.0833,2.5\n45352.125,3\n",
        "# USGS\nagency\tdatetime\train\n5s\t20d\t14n\nUSGS\t2024-03-01 00:00\t1\nUSGS\t2024-03-01 00:15\t2.5\nUSGS\t2024-03-01 00:30\t3\n",
        "note,rain\n\"wet, \"\"very\"\"\nwet\",1\n5\" pipe,2.5\n#3,3\n",
    ] {
        let outcome = show(&scratch, table);
        assert!(outcome.stdout == "1 2.5 3 3 ", "{table:?}\n{outcome}");
    }
}

#[test]
fn a_doubtful_series_is_refused_at_its_line() {
    let scratch = with_inputs("bad series");
    for (file, line, cause) in [
        ("hash_series.csv", 3, "missing (`#N/A`)"),
        ("blank_series.csv", 3, "no value"),
        ("na_first.csv", 2, "missing (`NA`)"),
        ("na_first2.csv", 2, "missing (`NA`)"),
        ("total.csv", 4, "sums up"),
        ("gap.csv", 4, "not evenly spaced"),
        ("newest_first.csv", 3, "newest to the oldest"),
        ("timed.csv", 4, "not evenly spaced"),
    ] {
        let outcome = scratch.camelot(&format!("{SHOW}{file}")).exited_with(1).printed("");
        outcome.mentions(&[&format!("{file}:{line}:"), cause]);
    }
    for (table, line, cause) in [
        ("rain\nT\n2\n3\n", 2, "`T` is not a number"),
        ("rain\n\n2\n3\n", 2, "no value"),
        ("#VALUE!\n2\n3\n", 1, "missing"),
        ("1O\n2\n3\n", 1, "`1O` is not a number"),
        ("rain\n1\n#2\n3\n", 3, "`#2` is not a number"),
        ("rain\n1\n-9999\n3\n", 3, "missing"),
        ("rain,wind\n1,5\n,\n3,5\n", 3, "no value"),
        ("rain,wind\n,5\n3,5\n", 2, "missing"),
        ("rain wind\n1 5\n5\n3 5\n", 3, "has 1 cells"),
        ("rain,wind\n1,5\nrain,wind\n3,5\n", 3, "`rain` is not a number"),
        ("day,rain\n1,\"1,200\"\n2,0.5\n", 2, "thousands"),
        ("0,1\n1,2\n", 1, "decimal commas"),
        ("when,rain\n01/03/2024,1\n02/03/2024,2\n04/03/2024,3\n", 4, "not evenly spaced"),
        ("date,rain\n2024-03-01,1\n2024-03-01,2\n2024-03-02,3\n", 3, "not after"),
        ("date,rain\n2024-03-01,1\n2024-13-02,2\n2024-03-03,3\n", 3, "cannot be read as a time"),
        (
            "date,time,rain\n2024-03-01,00:00,1\n2024-03-01,01:00,2\n2024-03-02,02:00,3\n",
            4,
            "not evenly",
        ),
        ("time,rain\n02:00,3\n01:00,2\n00:00,1\n", 3, "newest to the oldest"),
        ("Time_s,rain\n0,1\n60,2\n180,3\n", 4, "not evenly spaced"),
    ] {
        let outcome = show(&scratch, table);
        let is_named =
            outcome.stderr.contains(&format!("t.csv:{line}:")) && outcome.stderr.contains(cause);
        assert!(outcome.code == Some(1) && is_named, "{table:?}\n{outcome}");
    }
    for large in ["\"1,234.5\"", "\"1.234,5\"", "1\u{a0}234.5", "1'234.5"] {
        show(&scratch, &format!("day,rain\n1,{large}\n2,\u{2212}2\n")).printed("1234.5 -2 -2 -2 ");
    }
    show(&scratch, "rain,rain\n1.0,2\n").exited_with(1).mentions(&["both `rain`"]);
    scratch.write("t.csv", "0 1\n600 2\n900 3\n");
    scratch.camelot(&format!("{SHOW}t.csv:2")).exited_with(1).mentions(&["t.csv:3", "not evenly"]);
}

#[test]
fn two_dated_tables_must_have_the_same_rows() {
    let scratch = with_inputs("two tables");
    for (times, problem) in [(["00:00", "00:10"], "intervals"), (["01:00", "02:00"], "start")] {
        let rows = times.map(|time| format!("2024-03-01 {time},40\n")).concat();
        scratch.write("last.csv", format!("time,last\n{rows}"));
        let outcome = scratch.camelot(&format!("{SHOW}units.csv --series last=last.csv"));
        outcome.exited_with(1).mentions(&["units.csv", "last.csv", problem]);
    }
    scratch.write("last.csv", "date;last\n1.3.2024 0:00;40\n1.3.2024 1:00;30\n");
    scratch.camelot(&format!("{SHOW}units.csv --series last=last.csv")).printed("1 2 2 ");
}

#[test]
fn members_parameter_tables_and_grids_keep_every_row() {
    let scratch = with_inputs("other tables");
    scratch.write("more.csv", "My cases,\n,\nname,rain\n,mm\n#a,1\n\n#2,2\n# a remark\nlast,3\n");
    for table in ["hash_names.csv", "more.csv"] {
        scratch
            .camelot(&format!("sweep show.cpt --size 4 --members {table} --overwrite"))
            .succeeded();
        assert_eq!(scratch.column("show-sweep/members.csv", "rain"), [1.0, 2.0, 3.0]);
    }

    scratch.write("m.cpt", "cadef { dimension 1; state (int n); parameter (rate[2]); } { }");
    for table in ["rate\n1\n#N/A\n3\n", "rate\n1\n\n3\n"] {
        scratch.write("t.csv", table);
        let outcome = scratch.camelot("run m.cpt --size 1 --steps 0 --set rate=@t.csv");
        outcome.exited_with(1).mentions(&["t.csv:3"]);
    }

    scratch.camelot("info div0_grid.csv").exited_with(1).mentions(&["line 1, field 1", "#DIV/0!"]);
    for (grid, cause) in [
        ("x,2\n3,4\n", "line 1, field 1"),
        ("1,2\n,\n3,4\n", "line 2 is empty"),
        ("1\n\n3\n", "line 2 is empty"),
        ("0,1,2,3\n0.5,1.0,2.0,3.0\n", "line 1 may number the columns"),
        ("X,Y,Z\n5,5,100\n15,5,101\n", "list of points"),
    ] {
        scratch.write("g.csv", grid);
        scratch.camelot("info g.csv").exited_with(1).mentions(&["g.csv", cause]);
    }
}
