//! Sweeps and fits, set up and followed in the window.

use std::path::Path;

use eframe::egui::{Key, Modifiers};

use crate::desk::{Desk, soon};

impl Desk {
    fn vary(&mut self, name: &str, [low, high]: [&str; 2]) {
        self.click("Steer");
        self.click(&format!("Vary {name} in a study"));
        self.enter(&format!("Lowest {name}"), low);
        self.enter(&format!("Highest {name}"), high);
    }

    /// However long its members take.
    fn until_the_study_ends(&mut self) {
        while !self.shows("Stop") && !self.shows("is finished") {
            self.harness.step();
        }
        while self.shows("Stop") {
            self.harness.step();
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        self.rest();
    }
}

#[test]
fn a_sweep_from_the_sliders_is_the_command_lines_and_its_members_open() {
    let mut desk = Desk::with_front("");
    desk.enter("depth", "3");
    desk.vary("speed", ["0.5", "2"]);
    desk.enter("Values of speed", "4");
    desk.click("Add a map");
    desk.click("Hazard map of h");
    desk.click("Add a map");
    desk.click("Greatest of h");
    desk.click("Start a sweep");
    assert!(
        desk.shows("4 members") && desk.shows("Legend: probability of h>0 is drawn from 0 to 1")
    );
    // The members reach columns 10, 20, 30 and 40.
    assert!(desk.pointed("h").contains("probability of h>0 0.5"), "{}", desk.pointed("h"));
    desk.camelot("sweep m.toml --set depth=3 --vary speed=0.5:2:4 --probability h>0=p.tif --max h=m.tif --out cli");
    assert_eq!(desk.read("m-sweep/members.csv"), desk.read("cli/members.csv"));
    for [window, cli] in [["m-sweep/m-probability.tif", "p.tif"], ["m-sweep/m-max.tif", "m.tif"]] {
        assert_eq!(
            std::fs::read(desk.path(window)).unwrap(),
            std::fs::read(desk.path(cli)).unwrap()
        );
    }

    // Later edits are not the study's. The last dot is in the plot's upper right corner.
    desk.enter("Step", "5");
    desk.edit(&crate::desk::FRONT.replace("depth : 0", "7 : 0"));
    desk.click("Members");
    desk.drag("Plot of cells h>0 against speed", &[[0.955, 0.06]]);
    desk.rest();
    assert!(desk.shows("This is member 4 of m-sweep, speed = 2") && desk.step() == 20);
    desk.click("Totals");
    assert!(desk.shows("cells of h: 400") && desk.shows("max of h: 3"));
    desk.click("Steer");
    desk.enter("depth", "5");
    assert!(desk.shows("This is a member of a study") && desk.shows("max of h: 3"));
    desk.click("Back to your run");
    assert!(desk.step() == 5 && desk.shows("cells of h: 50") && desk.shows("0 set depth=3"));
    assert!(desk.shows("Legend: probability of h>0"));

    desk.save();
    assert!(desk.read("m.toml").contains("vary = [\"speed=0.5:2:4\"]"));
    desk.start_again(false);
    desk.open("m.toml");
    desk.click("Study");
    desk.click("m-sweep");
    assert!(desk.shows("4 members") && desk.shows("Legend: probability of h>0"));
    assert!(desk.shows("is finished"));
}

#[test]
fn a_study_fills_in_stops_and_goes_on_here_or_on_the_command_line() {
    let model = "cadef { dimension 2; state (float h); parameter (p 1); } { update(cell_h, p + uniform()); }";
    let keys =
        "size = '64x64'\nsteps = 400\nvary = ['p=0:1']\nsamples = 3000\nmean = ['h=mean.npy']";
    let mut desk = Desk::running(model, keys);
    desk.click("Study");
    desk.tap("Start a sweep");
    desk.until_it_shows("Legend: mean h");
    soon("some members", || {
        desk.harness.step();
        desk.harness.ctx.request_repaint();
        desk.shows("Open member")
    });
    desk.click("Stop");
    let done = desk.table("m-sweep/members.csv").len();
    assert!((1..3000).contains(&done), "{done}");
    desk.tap("Continue");
    soon("more members", || {
        desk.harness.step();
        desk.table("m-sweep/progress/preview.csv").len() > done
    });
    // Closing the window stops it too.
    desk.start_again(false);
    let go_on = || {
        let mut command = std::process::Command::new(crate::desk::camelot());
        command
            .args(["sweep", "sweep.toml", "--out", "."])
            .current_dir(desk.path("m-sweep"))
            .output()
            .unwrap()
    };
    let mut output = go_on();
    while String::from_utf8_lossy(&output.stderr).contains("another study is running") {
        output = go_on();
    }
    assert!(String::from_utf8_lossy(&output.stderr).contains("going on after"));
    desk.camelot("sweep m.toml --out whole");
    assert_eq!(desk.read("m-sweep/members.csv"), desk.read("whole/members.csv"));
    assert_eq!(
        std::fs::read(desk.path("m-sweep/mean.npy")).unwrap(),
        std::fs::read(desk.path("mean.npy")).unwrap()
    );
}

#[test]
fn the_best_fit_becomes_the_parameters() {
    let mut desk = Desk::with_front("");
    desk.put(
        "real.asc",
        &crate::desk::map([40, 20], |x, y| f64::from(x <= 31 && (6..=15).contains(&y))),
    );
    desk.enter("speed", "0.2");
    desk.vary("speed", ["0.1", "2"]);
    desk.click("Fit parameters");
    assert!(desk.shows("Add an observation"));
    desk.choose("Observed extent…", "real.asc");
    desk.enter("Evaluations", "60");
    desk.click("Start a fit");
    assert!(
        desk.text("Best is evaluation").contains("overlap 1, speed 1.5"),
        "{}",
        desk.text("Best is")
    );
    desk.click("Take the best fit");
    assert!(desk.step() == 20 && desk.shows("Key: real.asc: overlap 1.000"));
    desk.save();
    desk.camelot("run m.toml --save h=own.csv");
    desk.camelot("run m-fit/best.toml --save h=best.csv");
    assert_eq!(desk.read("own.csv"), desk.read("best.csv"));
    desk.press(Modifiers::COMMAND, Key::Z);
    assert!(desk.shows("overlap 0.000") && desk.step() == 0);
}

#[test]
fn a_study_that_is_refused_says_why_and_leaves_nothing() {
    let mut desk = Desk::with_front("vary = ['sped=1:2:3']");
    desk.click("Study");
    desk.click("Start a sweep");
    assert!(desk.text("no parameter").contains("speed") && !desk.path("m-sweep").exists());
    desk.click("Remove sped=1:2:3");
    assert!(desk.shows("Vary something"));
}

#[test]
fn etna_is_calibrated_and_its_hazard_mapped_from_an_empty_window() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/terrain/etna2006");
    let Ok(rates) = std::fs::read_to_string(data.join("emission_rate.txt")) else {
        return eprintln!("skipped: {} is absent", data.display());
    };
    let file = |name: &str| data.join(name).display().to_string();
    let rates: Vec<_> = rates.lines().skip(7).take(15).collect();
    let mut desk = Desk::with(&[("rates.txt", &rates.join("\n"))]);
    desk.tap("Lava");
    desk.until_it_shows("Pause");
    desk.click("❚❚ Pause");
    desk.save_as("etna.toml");
    desk.click("Setup");
    for (substate, name) in [("ground…", "morphology.asc"), ("vent…", "vents.asc")] {
        desk.click("Load a layer");
        desk.choose(substate, &file(name));
    }
    desk.click("Drive a parameter");
    desk.choose("rate…", &desk.path("rates.txt").display().to_string());
    desk.click("A row every");
    desk.enter("A row every value", "24");
    desk.enter("Steps value", "32000");
    desk.click("Layers");
    desk.choose("Observed extent…", &file("real_event.asc"));
    desk.enter("Level of the observed condition", "0.1");
    desk.click("Steer");
    desk.enter("emissivity", "0.02");
    desk.vary("strength", ["15000", "40000"]);
    desk.vary("viscosity", ["2000", "6000"]);
    desk.click("Fit parameters");
    desk.enter("Evaluations", "4");
    desk.tap("Start a fit");
    desk.until_the_study_ends();
    let best = desk.table("etna-fit/history.csv").iter().map(|row| row[4]).fold(0.0, f64::max);
    assert!(best > 0.5, "{best}");
    desk.click("Take the best fit");
    assert!(desk.shows(&format!("Key: real_event.asc: overlap {best:.3}")));

    desk.click("Sweep");
    desk.enter("Samples", "2");
    desk.click("Add a map");
    desk.click("Hazard map of thickness");
    desk.tap("Start a sweep");
    desk.until_it_shows("etna-sweep");
    desk.until_the_study_ends();
    assert!(
        desk.shows("Legend: probability of thickness>0.1")
            && desk.path("etna-sweep/etna-probability.tif").exists()
    );
}
