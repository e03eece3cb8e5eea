//! The built-in examples, against what is known of their subjects.

use camelot_run::examples::ALL;
use serde_json::Value;

use crate::harness::Scratch;
use crate::outputs::shared_data;

fn copy_of(example: &str) -> Scratch {
    let scratch = Scratch::new(example);
    scratch.camelot(&format!("new my --from {example}")).succeeded();
    scratch
}

fn report(scratch: &Scratch, flags: &str) -> Value {
    scratch.camelot(&format!("run my.toml {flags} --report r.json")).succeeded();
    scratch.json("r.json")
}

fn sum(report: &Value, substate: &str) -> f64 {
    report["substates"][substate]["sum"].as_f64().unwrap()
}

fn series(report: &Value, name: &str) -> Vec<f64> {
    report["records"][name]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point[1].as_f64().unwrap())
        .collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, part: f64) {
    assert!((found / expected - 1.0).abs() <= part, "{found} is not {expected}");
}

#[test]
fn each_runs_from_a_new_project_without_a_word_of_warning() {
    for example in &ALL {
        let scratch = copy_of(example.name);
        let outcome = scratch.camelot("run my.toml --steps 3").succeeded();
        assert!(outcome.stderr.is_empty() && scratch.path("my.png").exists(), "{outcome}");
    }
    let scratch = copy_of("life");
    scratch.camelot("new my").exited_with(1).mentions(&["my.cpt: it exists already"]);
    scratch.camelot("new other --from lav").exited_with(2).mentions(&["lava"]);
    assert!(scratch.camelot("completions bash").succeeded().stdout.contains("--probability"));
}

#[test]
fn the_channel_settles_to_poiseuille_s_parabola() {
    let scratch = copy_of("channel");
    for viscosity in [0.05, 0.4] {
        let flags = format!(
            "--size 4x16 --steps 8000 --set radius=0 --set force=1e-5 --set viscosity={viscosity}"
        );
        report(&scratch, &format!("{flags} --save ux=u.npy"));
        for (row, speed) in scratch.numbers("u.npy").into_iter().step_by(4).enumerate() {
            let from_wall = row as f64 + 0.5;
            assert_near(speed, 1e-5 / (2.0 * viscosity) * from_wall * (16.0 - from_wall), 1e-3);
        }
    }
}

#[test]
fn lava_keeps_what_the_vents_give_and_cools() {
    let report = report(&copy_of("lava"), "--steps 5760");
    // Two vents, for 6, 18 and 24 hours at the rates in lava.csv, on cells of 100 m².
    assert_near(
        100.0 * sum(&report, "thickness"),
        2.0 * 3600.0 * (6.0 * 2.0 + 18.0 * 6.0 + 24.0 * 4.0),
        1e-3,
    );
    assert!(sum(&report, "lava") < 0.9 * sum(&report, "thickness"));
}

#[test]
fn lava_follows_the_flow_of_etna_in_2006() {
    let Some(data) = shared_data("terrain/etna2006") else { return };
    let (scratch, folder) = (copy_of("lava"), data.display());
    let rates = std::fs::read_to_string(data.join("emission_rate.txt")).unwrap();
    scratch.write("rates.txt", rates.lines().skip(7).take(15).collect::<Vec<_>>().join("\n"));
    let inputs = format!(
        "--load ground={folder}/morphology.asc --load vent={folder}/vents.asc --series rate=rates.txt"
    );
    let ranges =
        "--vary emissivity=0.02:0.0201 --vary strength=25477:25478 --vary viscosity=3554:3555";
    let fit = format!("fit my.toml {inputs} --series-every 24 --steps 32000 {ranges}");
    scratch
        .camelot(&format!("{fit} --match thickness>0.1={folder}/real_event.asc --evaluations 1"))
        .succeeded();
    let history = scratch.read("my-fit/history.csv");
    let overlap: f64 = history.lines().nth(1).unwrap().split(',').nth(5).unwrap().parse().unwrap();
    assert!(overlap > 0.55, "{history}");
}

#[test]
fn fire_runs_at_its_speed_and_faster_with_the_wind() {
    let scratch = copy_of("wildfire");
    scratch.write("flat.npy", crate::grid::npy(&[41, 41], [2i16; 41 * 41]));
    let flags = "--load ground=flat.npy --load fuel=flat.npy --set spark_x=21 --set spark_y=21 --set wind_from=270";
    report(&scratch, &format!("{flags} --set wind=10 --steps 1200 --save arrival=a.npy"));
    let minutes = |x: usize, y: usize| scratch.numbers("a.npy")[y * 41 + x] - 1.0;
    // Ten cells of 50 m at 2.5 m/min, times e^0.9 with the wind and over that against it.
    assert_near(minutes(30, 20), 200.0 / 0.9f64.exp(), 0.01);
    assert_near(minutes(10, 20), 200.0 * 0.9f64.exp(), 0.01);
}

#[test]
fn fire_stops_at_a_break_of_one_cell() {
    let scratch = copy_of("wildfire");
    let fuel: [i16; 41 * 41] = std::array::from_fn(|cell| if cell % 41 == 25 { 101 } else { 2 });
    scratch.write("fuel.npy", crate::grid::npy(&[41, 41], fuel));
    scratch.write("flat.npy", crate::grid::npy(&[41, 41], [2i16; 41 * 41]));
    let flags = "--load ground=flat.npy --load fuel=fuel.npy --set spark_x=21 --set spark_y=21";
    report(&scratch, &format!("{flags} --steps 1200 --save arrival=a.npy"));
    let burnt = scratch.numbers("a.npy").into_iter().enumerate().filter(|it| it.1 > 0.0);
    assert_eq!(burnt.map(|it| it.0 % 41).max(), Some(24));
}

#[test]
fn the_dogrib_fire_runs_downwind_and_spares_rock() {
    let Some(data) = shared_data("terrain/dogrib") else { return };
    let (scratch, folder) = (copy_of("wildfire"), data.display());
    let maps = format!(
        "--load ground={folder}/elevation.asc --load fuel={folder}/Forest.asc --domain fuel"
    );
    let weather = format!(
        "--series wind={folder}/Weather.csv:WS --series wind_from={folder}/Weather.csv:WD --series-every 60"
    );
    let saves = "--save arrival=a.npy --save fuel=f.npy";
    let report = report(
        &scratch,
        &format!("{maps} {weather} --set spark_x=91 --set spark_y=188 --steps 480 {saves}"),
    );
    let (width, fuel) = (report["size"][0].as_u64().unwrap() as usize, scratch.numbers("f.npy"));
    let burnt: Vec<_> = (0..fuel.len())
        .zip(scratch.numbers("a.npy"))
        .filter(|it| it.1 > 0.0)
        .map(|it| it.0)
        .collect();
    // The wind is from the south-west.
    let downwind = burnt.iter().filter(|&&cell| cell % width + 187 > cell / width + 90).count();
    assert!(burnt.len() > 500 && downwind > burnt.len() * 8 / 10, "{downwind} of {}", burnt.len());
    assert!(burnt.iter().all(|&cell| !(100.0..=105.0).contains(&fuel[cell])));
}

#[test]
fn the_soil_keeps_what_drips_in_with_steps_of_many_lengths() {
    let report = report(&copy_of("soil"), "--size 18x12x12 --slice y=6 --set until=2");
    // 5 by 3 cells of 4 cm² get 2 cm an hour.
    let litres = 1000.0 * 0.45 * 0.02f64.powi(3) * (sum(&report, "wet") - 0.4 * 18.0 * 144.0);
    assert_near(litres, 1000.0 * 15.0 * 4e-4 * 0.02 * 2.0, 1e-3);
    let steps = series(&report, "dt in seconds");
    assert!(report["stopped_by"] == "cpt_abort" && steps.iter().any(|&dt| dt > 20.0 * steps[0]));
}

#[test]
fn the_rain_on_a_real_catchment_is_stored_or_drained() {
    let Some(map) = shared_data("terrain/landlab/hugo_site.asc") else { return };
    let text = std::fs::read_to_string(&map).unwrap();
    let words = text.lines().skip(6).flat_map(str::split_whitespace);
    let cells = words.filter(|word| word.parse() != Ok(-9999.0)).count() as f64;
    let report = report(&copy_of("catchment"), &format!("--load ground={}", map.display()));
    // Half an hour of 60 mm/h.
    assert_near(sum(&report, "water") + sum(&report, "drained"), 0.03 * cells, 1e-9);
    assert!(sum(&report, "drained") > 0.8 * 0.03 * cells);
    // The hydrograph levels off at the rain on the whole area.
    let peak = series(&report, "discharge m3/s").into_iter().fold(0.0, f64::max);
    assert_near(peak, 60e-3 / 3600.0 * 100.0 * cells, 0.1);
}

#[test]
fn the_gas_keeps_its_particles_and_spreads() {
    let scratch = copy_of("gas");
    let [before, after] = [0, 41].map(|steps| report(&scratch, &format!("--steps {steps}")));
    assert_eq!(sum(&before, "particle"), sum(&after, "particle"));
    let middle = series(&after, "in the middle");
    assert!(middle[40] < 0.6 * middle[0]);
}

#[test]
fn vaccination_ends_the_epidemic_early() {
    let scratch = copy_of("epidemic");
    let [few, many] =
        [0.1, 0.7].map(|part| report(&scratch, &format!("--set vaccinated={part} --steps 9999")));
    assert!(
        few["stopped_by"] == "cpt_abort"
            && sum(&few, "caught") > 40_000.0
            && sum(&many, "caught") < 500.0
    );
}

/// A plain of 1500 m by 1500 m in cells 10 m wide and this high, whose heights are 100 and more.
fn write_plain(scratch: &Scratch, name: &str, height: usize, value: impl Fn(f64, f64) -> f64) {
    let rows = 1500 / height;
    let cells = (0..150 * rows).map(|cell| {
        let [x, y] = [(cell % 150) as f64 + 0.5, (cell / 150) as f64 + 0.5];
        format!("{} ", value(10.0 * x - 750.0, height as f64 * y - 750.0))
    });
    let header = format!("ncols 150\nnrows {rows}\nxllcorner 0\nyllcorner 0\ndx 10\ndy {height}\n");
    scratch.write(name, header + &cells.collect::<String>());
}

/// The standard deviations of a saved map's weight along x and y, in metres.
fn spreads(scratch: &Scratch, name: &str, height: f64) -> [f64; 2] {
    let weights = scratch.numbers(name);
    let total: f64 = weights.iter().sum();
    [0, 1].map(|axis| {
        let place = |cell: usize| [10.0 * (cell % 150) as f64, height * (cell / 150) as f64][axis];
        let moment = |power| {
            weights.iter().enumerate().map(|(at, it)| it * place(at).powi(power)).sum::<f64>()
                / total
        };
        (moment(2) - moment(1).powi(2)).sqrt()
    })
}

#[test]
fn lava_and_debris_spread_round_on_cells_that_are_not_square() {
    let is_central = |x: f64, y: f64| f64::from(x.abs() < 30.0 && y.abs() < 30.0);
    for (example, flags) in [
        (
            "lava",
            "--load ground=flat.asc --load vent=source.asc --set rate=0.2 --set emissivity=0.001 --set strength=100 --set dt=5 --steps 4000 --save thickness=h.npy",
        ),
        ("landslide", "--load dem=flat.asc --load h=source.asc --steps 300 --save h=h.npy"),
    ] {
        let scratch = copy_of(example);
        write_plain(&scratch, "source.asc", 20, is_central);
        write_plain(&scratch, "flat.asc", 20, |x, y| {
            100.0 + if example == "lava" { 0.0 } else { is_central(x, y) }
        });
        report(&scratch, flags);
        let [across, down] = spreads(&scratch, "h.npy", 20.0);
        assert!(across > 45.0, "{example} has spread {across} m");
        assert_near(down, across, 0.08);
    }
}

#[test]
fn fire_is_as_fast_along_the_long_side_of_a_cell() {
    let scratch = copy_of("wildfire");
    write_plain(&scratch, "flat.asc", 30, |_, _| 2.0);
    let flags = "--load ground=flat.asc --load fuel=flat.asc --set spark_x=76 --set spark_y=26";
    report(&scratch, &format!("{flags} --set wind=0 --steps 200 --save arrival=a.npy"));
    let minutes = |x: usize, y: usize| scratch.numbers("a.npy")[y * 150 + x] - 1.0;
    // 300 m at 2.5 m/min.
    assert_near(minutes(105, 25), 120.0, 0.01);
    assert_near(minutes(75, 35), 120.0, 0.01);
}
