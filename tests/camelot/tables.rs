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
        "rain,source\n1,gauge\n2.5,\"\n3,\"\n",
        "month,rain\nNov,1\nDec,2.5\nJan,3\n",
        "Year,Month,rain\n2023,Nov,1\n2023,Dec,2.5\n2024,Jan,3\n",
        "month,rain\n202311,1\n202312,2.5\n202401,3\n",
        "day,rain\nSat,1\nSun,2.5\nMon,3\n",
        "day,date,rain\nFr,2024-03-01,1\nSa,2024-03-02,2.5\nSo,2024-03-03,3\n",
        "Year,DOY,HHMM,rain\n2023,365,2300,1\n2023,365,2400,2.5\n2024,1,100,3\n",
        "time,rain\n0 days 23:00:00,1\n1 days 00:00:00,2.5\n1 days 01:00:00,3\n",
        "time,rain\nFri Mar  1 01:00:00 2024,1\nFri Mar  1 02:00:00 2024,2.5\nFri Mar  1 03:00:00 2024,3\n",
        "time,rain\n01MAR2024:01:00:00,1\n01MAR2024:02:00:00,2.5\n01MAR2024:03:00:00,3\n",
        "time_lag,rain\n5,1\n2,2.5\n9,3\n",
        "\"t\" \"rain\" \"T\"\n\"1\" 0 1 9\n\"2\" 1 2.5 9\n\"3\" 2 3 9\n",
        "\"\",\"x\"\n\"1\",1\n\"2\",2.5\n\"3\",3\n",
        ",0\n0,1\n1,2.5\n2,3\n",
        "time,rain\n0,1\n1,2.5\n2,3\n\nSource: the regional agency\n",
        "rain\n1/s\n1\n2.5\n3\n",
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
        ("rain\n5%\n4\n1.5\n", 2, "`5%` is not a number"),
        ("site,rain\nA,(5)\nB,4\nC,1\n", 2, "`(5)` is not a number"),
        ("rain,unit\n,mm\n2,mm\n3,mm\n", 2, "missing"),
        ("rain,unit\nT,mm/h\n2,mm/h\n3,mm/h\n", 2, "`T` is not a number"),
        ("date,rain\nn.r.,x\n2020-01-02,2\n2020-01-03,3\n", 2, "`n.r.` cannot be read as a time"),
        (",2023,2024\n1,9,0.5\n2,9,4\n", 1, "may be a header"),
        ("time\train\tT\n0\t1,200\t3.5\n1\t950\t3.5\n", 2, "thousands comma"),
        ("time;rain\n0;950,5\n1;1.200\n", 3, "thousands point"),
        ("site,rain\nA,0.5\nB,4\nC,1.5\nMean,2\n", 5, "sums up"),
        ("rain\n1\n-6999\n3\n", 3, "missing"),
        ("rain\n1\n9.96921e36\n3\n", 3, "missing"),
        ("id;MESS_DATUM;rain\n44;2024030102;1\n44;2024030101;2\n44;2024030100;3\n", 3, "newest"),
        ("valid,rain\n20240301,1\n20240302,1\n20240304,1\n", 4, "not evenly spaced"),
        ("obs_time,rain\n0,1\n60,2\n180,3\n", 4, "not evenly spaced"),
        ("Data,rain\n1/3/2024 01.00,1\n1/3/2024 02.00,2\n1/3/2024 05.00,3\n", 4, "not evenly"),
        ("rain\n10^3\n4\n", 2, "`10^3` is not a number"),
        ("O.5\n4\n3\n", 1, "`O.5` is not a number"),
        ("time\train\n0\t1,200\n1\t950\n", 2, "thousands comma"),
        (",rain\n0,1\n1,2\n3,3\n", 4, "not evenly spaced"),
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
    let swallowing = "rain,note\n1,\"as before\n2,dry\n3,wet\"\n4,dry\n";
    show(&scratch, swallowing).exited_with(1).mentions(&["line 2", "quote"]);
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
    scratch.write("cases.csv", "name,Rain (mm),last\ndry,1,-999\naverage,2,3\nwet,3,3\n");
    for table in ["hash_names.csv", "more.csv", "cases.csv"] {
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
        ("0,1,2,3\n7,2,3,1\n", "line 1 may number the columns"),
        (",505,515,525\n115,7.5,2,3\n105,4,5,6\n", "may be coordinates"),
        (
            &(0..20).map(|at| format!("{} {} 7\n", 5 + at % 5, 9 - at / 5)).collect::<String>(),
            "points",
        ),
        ("X,Y,Z\n5,5,100\n15,5,101\n", "list of points"),
    ] {
        scratch.write("g.csv", grid);
        scratch.camelot("info g.csv").exited_with(1).mentions(&["g.csv", cause]);
    }
}

#[test]
fn a_first_row_of_missing_cells_is_a_row_and_the_numbers_of_rows_are_no_cells() {
    let scratch = with_inputs("missing row");
    scratch.write("g.csv", "row,a,b\n1,NoData,NoData\n2,4,5\n3,7,8\n");
    scratch
        .camelot("run hold.cpt --steps 0 --load a=g.csv --nodata a=0 --save a=a.csv")
        .succeeded();
    assert_eq!(scratch.read("a.csv"), "0.0,0.0\n4.0,5.0\n7.0,8.0\n");
}
