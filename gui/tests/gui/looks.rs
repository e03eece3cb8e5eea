//! Each panel against a reference image, in light and in dark, in the smallest window.
//!
//! `UPDATE_REFERENCES=1` writes the images anew. Look at them before they are committed.

use std::path::{Path, PathBuf};

use eframe::egui::{ColorImage, Key, Modifiers, Rect, Theme, pos2, vec2};

use crate::desk::{Desk, FRONT, pixels_of_png};

const WINDOW: Rect = Rect { min: pos2(0.0, 0.0), max: pos2(1024.0, 600.0) };
/// Without the line at the bottom, which may name a temporary folder.
const ALL: Rect = Rect { max: pos2(1024.0, 564.0), ..WINDOW };
const SIDE: Rect = Rect { min: pos2(0.0, 46.0), max: pos2(338.0, 564.0) };
const PLOTS: Rect = Rect { min: pos2(338.0, 413.0), max: ALL.max };
const MAP: Rect = Rect { min: pos2(338.0, 46.0), max: pos2(1024.0, 375.0) };
/// So many pixels may differ by more than rounding.
const TOLERANCE: usize = 12;

fn write_png(path: &Path, image: &ColorImage) {
    std::fs::create_dir_all(path.with_file_name("")).unwrap();
    let file = std::fs::File::create(path).unwrap();
    let mut encoder = png::Encoder::new(file, image.width() as u32, image.height() as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::High);
    let pixels: Vec<_> = image.pixels().iter().flat_map(|it| [it.r(), it.g(), it.b()]).collect();
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
}

struct Looks {
    desk: Desk,
    differing: Vec<PathBuf>,
}

impl Looks {
    fn of(mut desk: Desk) -> Looks {
        desk.harness.set_size(WINDOW.size());
        desk.rest();
        Looks { desk, differing: Vec::new() }
    }

    /// The light one stands to the left of the dark one.
    fn compare(&mut self, name: &str, area: Rect) {
        let [light, dark] = [Theme::Light, Theme::Dark].map(|theme| {
            self.desk.harness.ctx.set_theme(theme);
            self.desk.harness.remove_cursor();
            self.desk.rest();
            self.desk.harness.run_steps(15);
            self.desk.screen(area)
        });
        let rows = light.pixels().chunks(light.width()).zip(dark.pixels().chunks(dark.width()));
        let pixels = rows.flat_map(|(light, dark)| [light, dark].concat()).collect();
        let both = ColorImage::new([2 * light.width(), light.height()], pixels);
        let reference =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/references/{name}.png"));
        if std::env::var_os("UPDATE_REFERENCES").is_some() {
            return write_png(&reference, &both);
        }
        let (width, expected) = pixels_of_png(&reference);
        let pairs = both.pixels().iter().zip(&expected);
        let unlike = pairs.filter(|(a, b)| (0..3).any(|it| a[it].abs_diff(b[it]) > 8)).count();
        if (width, expected.len()) != (both.width(), both.pixels().len()) || unlike > TOLERANCE {
            let found = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("looks/{name}.png"));
            write_png(self.differing.push_mut(found), &both);
        }
    }

    fn tab(&mut self, label: &str, area: Rect) {
        self.desk.click(label);
        self.compare(&label.to_lowercase().replace(' ', "-"), area);
    }

    #[track_caller]
    fn finish(self) {
        assert!(
            self.differing.is_empty(),
            "these differ from their references: {:#?}",
            self.differing
        );
    }
}

const COMPARED: &str = "match = 'h>0.1=seen.asc'\ngauge = 'h'\ngauge-at.bridge = [5085, 8095]
profile = '5015,8075 5385,8125'\nregion = '5110,8030 5380,8030 5150,8140'\narrows = 'u,v'
vary = ['speed=0.5:2:4']\nprobability = ['h>0.1=p.tif']";

#[test]
fn the_panels_of_a_run() {
    let mut looks = Looks::of(Desk::with_front(COMPARED));
    looks.desk.enter("Step", "14");
    looks.compare("window", ALL);
    for tab in ["Setup", "Layers", "Study"] {
        looks.tab(tab, SIDE);
    }
    for tab in ["Records", "Gauges", "Totals", "Histogram"] {
        looks.tab(tab, PLOTS);
    }
    looks.tab("3-D", MAP);
    looks.desk.click("3-D");
    looks.desk.harness.set_pixels_per_point(2.0);
    looks.desk.harness.step();
    looks.desk.harness.set_size(WINDOW.size());
    looks.compare("double-density", MAP);
    looks.finish();
}

#[test]
fn a_study_and_a_figure() {
    let mut looks = Looks::of(Desk::with_front(&COMPARED.replace("arrows", "# ")));
    looks.desk.click("Study");
    looks.desk.click("Start a sweep");
    looks.compare("sweep", ALL);
    looks.desk.click("Export");
    looks.desk.click("Film of the view…");
    looks.compare("film", Rect::from_center_size(WINDOW.center(), vec2(400.0, 260.0)));
    looks.finish();
}

#[test]
fn the_nodes_the_editor_and_an_error() {
    let mut looks = Looks::of(Desk::with_front(""));
    looks.tab("Nodes", SIDE);
    looks.desk.edit(&FRONT.replace("depth : 0", "dept : 0"));
    looks.desk.press(Modifiers::COMMAND, Key::Enter);
    looks.compare("error", WINDOW);
    looks.finish();
}

#[test]
fn the_start_page_and_the_manual() {
    let mut looks = Looks::of(Desk::with(&[]));
    looks.compare("start", Rect::from_min_size(WINDOW.min, vec2(250.0, 230.0)));
    looks.desk.press(Modifiers::NONE, Key::F1);
    looks.desk.write("Search the manual", "zebra");
    // The pages' own text changes too often for a reference.
    looks.compare("manual", Rect::from_min_size(pos2(225.0, 36.0), vec2(500.0, 110.0)));
    looks.finish();
}
