//! The program in a harness, with a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use camelot_gui::{App, Places, Rasteriser};
use eframe::egui::{
    self, Color32, ColorImage, Event, Key, Modifiers, PointerButton, Pos2, Rect, Role,
};
use egui_kittest::kittest::{NodeT, Queryable};
use egui_kittest::{Harness, Node, TestRenderer};

/// Each cell counts up by `p`, so any value tells the whole course of a run.
pub const COUNTER: &str = "cadef { dimension 2; state (float h); parameter (p 1); }
{ update(cell_h, cell_h + p); }
steering { record(\"least\", region_min(All, h)); }
";

pub struct Desk {
    pub harness: Harness<'static, Option<App>>,
    textures: Textures,
    folder: tempfile::TempDir,
}

/// Stands in for the graphics card, and keeps the pictures that it is given.
#[derive(Clone, Default)]
struct Textures(Arc<Mutex<Rasteriser>>);

impl TestRenderer for Textures {
    fn handle_delta(&mut self, delta: &mut egui::TexturesDelta) {
        self.0.lock().unwrap().update(delta);
    }
}

/// The width and the pixels.
pub fn pixels_of_png(path: &Path) -> (usize, Vec<[u8; 3]>) {
    let file = std::io::Cursor::new(std::fs::read(path).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let (width, height) = reader.info().size();
    let mut pixels = vec![[0; 3]; (width * height) as usize];
    reader.next_frame(pixels.as_flattened_mut()).unwrap();
    (width as usize, pixels)
}

/// The `camelot` that is built beside the window.
pub fn camelot() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_camelot-gui")).with_file_name("camelot");
    assert!(path.exists(), "these tests need `cargo test --workspace`");
    path
}

/// An ESRI ASCII grid with cells of 10 m, whose lower left corner is at (5000, 8000).
pub fn map([columns, rows]: [usize; 2], value: impl Fn(usize, usize) -> f64) -> String {
    let row = |y| Vec::from_iter((1..=columns).map(|x| value(x, y).to_string())).join(" ");
    let cells = Vec::from_iter((1..=rows).map(row)).join("\n");
    format!("ncols {columns}\nnrows {rows}\nxllcorner 5000\nyllcorner 8000\ncellsize 10\n{cells}\n")
}

#[track_caller]
pub fn soon(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(90), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

fn harness(folder: &Path, textures: &Textures) -> Harness<'static, Option<App>> {
    let places = Places {
        store: folder.join(".store"),
        camelot: camelot(),
        folder: folder.into(),
        has_system_dialog: false,
    };
    let ui = move |ui: &mut egui::Ui, app: &mut Option<App>| match app {
        Some(app) => app.ui(ui),
        None => {
            *app = Some(App::new(ui.ctx(), places.clone(), None));
            ui.ctx().all_styles_mut(|style| {
                style.scroll_animation = egui::style::ScrollAnimation::none()
            });
        }
    };
    Harness::builder()
        .with_size([1280.0, 720.0])
        .with_step_dt(0.02)
        .with_max_steps(100)
        .renderer(textures.clone())
        .build_ui_state(ui, None)
}

impl Desk {
    pub fn with(files: &[(&str, &str)]) -> Desk {
        let (folder, textures) = (tempfile::tempdir().unwrap(), Textures::default());
        let mut desk = Desk { harness: harness(folder.path(), &textures), textures, folder };
        files.iter().for_each(|(name, text)| desk.put(name, text));
        desk.rest();
        desk
    }

    /// With a run file for this model open.
    pub fn running(model: &str, settings: &str) -> Desk {
        let mut desk =
            Desk::with(&[("m.cpt", model), ("m.toml", &format!("model = 'm.cpt'\n{settings}"))]);
        desk.open("m.toml");
        desk
    }

    /// Closes the program and starts it again. After a crash nothing is wound up.
    pub fn start_again(&mut self, crashes: bool) {
        let old = self.harness.state_mut().take();
        if crashes {
            std::mem::forget(old)
        } else {
            drop(old)
        }
        self.harness = harness(self.folder.path(), &self.textures);
        self.rest();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Writes a file, as another program would.
    pub fn put(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).with_file_name("")).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    /// The first number of a grid that was saved as CSV.
    pub fn first_cell(&self, name: &str) -> f64 {
        self.read(name).split([',', '\n']).next().unwrap().parse().unwrap()
    }

    /// The first cell of `h` at the end of a run on the command line.
    #[track_caller]
    pub fn result_of(&self, run_file: &str) -> f64 {
        self.camelot(&format!("run {run_file} --save h=result.csv"));
        self.first_cell("result.csv")
    }

    /// Runs the command line in the same folder.
    #[track_caller]
    pub fn camelot(&self, arguments: &str) {
        let output = Command::new(camelot())
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Until nothing more happens by itself.
    #[track_caller]
    pub fn rest(&mut self) {
        let mut still = 0;
        soon("rest", || {
            self.harness.step();
            still = if self.harness.state().as_ref().is_some_and(App::is_at_rest) {
                still + 1
            } else {
                0
            };
            still > 3
        });
    }

    pub fn shows(&self, words: &str) -> bool {
        self.harness.query_all_by_label_contains(words).next().is_some()
    }

    #[track_caller]
    pub fn until_it_shows(&mut self, words: &str) {
        soon(words, || {
            self.harness.step();
            self.shows(words)
        });
    }

    /// The whole name of the widget whose name has these words.
    #[track_caller]
    pub fn label(&self, words: &str) -> String {
        self.harness.get_by_label_contains(words).accesskit_node().label().unwrap()
    }

    /// What the pane of this layer draws, when all of the plane is in view.
    pub fn picture(&self, layer: &str) -> Arc<ColorImage> {
        let manager = self.harness.ctx.tex_manager();
        let id = *manager.read().allocated().find(|it| it.1.name == layer).unwrap().0;
        self.textures.0.lock().unwrap().texture(id).unwrap().clone()
    }

    /// What the window shows in an area.
    pub fn screen(&self, area: Rect) -> ColorImage {
        let (context, density) = (&self.harness.ctx, self.harness.ctx.pixels_per_point());
        let size = context.content_rect().size() * density;
        let paper = context.global_style().visuals.panel_fill;
        let mut image = ColorImage::filled([size.x as usize, size.y as usize], paper);
        let primitives = context.tessellate(self.harness.output().shapes.clone(), density);
        self.textures.0.lock().unwrap().draw(&mut image, &primitives, density);
        image.region(&area.intersect(context.content_rect()), Some(density))
    }

    /// The colour on the screen at a point.
    pub fn colour_at(&self, point: Pos2) -> Color32 {
        self.screen(Rect::from_min_size(point.floor(), egui::vec2(1.0, 1.0))).pixels()[0]
    }

    /// The middle of a cell, from 1, in parts of a pane that shows all of a plane of this size.
    pub fn cell(&self, label: &str, size: [f32; 2], cell: [f32; 2]) -> [f32; 2] {
        let pane = self.node(label).rect().size();
        let scale = ((pane.x - 12.0) / size[0]).min((pane.y - 12.0) / size[1]);
        [0, 1].map(|axis| 0.5 + (cell[axis] - 0.5 - size[axis] / 2.0) * scale / pane[axis])
    }

    /// Clicks a button that asks for a file, and names one.
    #[track_caller]
    pub fn choose(&mut self, label: &str, name: &str) {
        self.click(label);
        self.enter("File name", name);
    }

    /// The text of the last widget that has these words.
    #[track_caller]
    pub fn text(&self, words: &str) -> String {
        let node = self.harness.get_all_by_label_contains(words).next_back().unwrap();
        node.accesskit_node().label().or(node.value()).unwrap()
    }

    /// The rows of a CSV file, without its headings.
    pub fn table(&self, name: &str) -> Vec<Vec<f64>> {
        let row = |line: &str| line.split(',').map(|it| it.parse().unwrap_or(f64::NAN)).collect();
        self.read(name).lines().skip(1).map(row).collect()
    }

    /// The last one, which is in the menu or the dialog if one is open.
    #[track_caller]
    pub fn node<'a>(&'a self, label: &'a str) -> Node<'a> {
        self.harness.get_all_by_label(label).next_back().unwrap()
    }

    /// Without waiting for a run to stop.
    #[track_caller]
    pub fn tap(&mut self, label: &str) {
        if self.node(label).rect().bottom() > self.harness.ctx.content_rect().bottom() - 120.0 {
            self.node(label).scroll_to_me();
            self.harness.run_steps(8);
        }
        self.node(label).click();
        self.harness.run_steps(4);
    }

    #[track_caller]
    pub fn click(&mut self, label: &str) {
        self.tap(label);
        self.rest();
    }

    pub fn press(&mut self, modifiers: Modifiers, key: Key) {
        self.harness.key_press_modifiers(modifiers, key);
        self.rest();
    }

    /// Replaces a field's text.
    #[track_caller]
    pub fn write(&mut self, label: &str, text: &str) {
        self.node(label).focus();
        self.harness.run_steps(2);
        self.harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.harness.event(Event::Paste(text.into()));
        self.harness.run_steps(2);
    }

    #[track_caller]
    pub fn enter(&mut self, label: &str, text: &str) {
        self.write(label, text);
        self.press(Modifiers::NONE, Key::Enter);
    }

    pub fn open(&mut self, name: &str) {
        self.press(Modifiers::COMMAND, Key::O);
        self.enter("File name", name);
    }

    /// Replaces the model's text.
    pub fn edit(&mut self, text: &str) {
        self.click("Model");
        self.write("Model text", text);
        self.rest();
    }

    pub fn apply(&mut self, text: &str) {
        self.edit(text);
        self.press(Modifiers::COMMAND, Key::Enter);
    }

    pub fn save(&mut self) {
        self.press(Modifiers::COMMAND, Key::S);
    }

    pub fn save_as(&mut self, name: &str) {
        self.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
        self.enter("File name", name);
    }

    #[track_caller]
    pub fn export(&mut self, item: &str, name: &str) {
        self.click("Export");
        self.click(item);
        self.enter("File name", name);
    }

    pub fn step(&self) -> i32 {
        let field = self.harness.get_by_role_and_label(Role::SpinButton, "Step");
        field.value().unwrap().parse().unwrap()
    }

    /// A point of a widget, in parts of its width and height.
    pub fn point(&self, label: &str, [across, down]: [f32; 2]) -> Pos2 {
        self.node(label).rect().lerp_inside([across, down])
    }

    pub fn drag(&mut self, label: &str, parts: &[[f32; 2]]) {
        let points: Vec<_> = parts.iter().map(|&part| self.point(label, part)).collect();
        let button = |pos, pressed| Event::PointerButton {
            pos,
            button: PointerButton::Primary,
            pressed,
            modifiers: Modifiers::NONE,
        };
        let moves = points.iter().map(|&point| Event::PointerMoved(point));
        let events =
            [Event::PointerMoved(points[0]), button(points[0], true)].into_iter().chain(moves);
        events
            .chain([button(points[points.len() - 1], false)])
            .for_each(|event| self.harness.event(event));
        self.harness.run_steps(3);
    }

    /// What the bottom line says of the cell in the middle of a pane.
    pub fn pointed(&mut self, layer: &str) -> String {
        self.harness.hover_at(self.point(&format!("Map of {layer}"), [0.501, 0.501]));
        self.rest();
        let words = format!("   {layer} ");
        let line = self.harness.query_all_by_label_contains(&words).next_back();
        let text = line.and_then(|line| line.value()).unwrap_or_default();
        self.harness.remove_cursor();
        self.rest();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Each step, water of depth `depth` covers `speed` more columns of a slope, in rows 6 to 15.
pub const FRONT: &str = "cadef { dimension 2; boundary fixed; clock t seconds;
  state (float z, h, u, v); parameter (speed 1, depth 2; double t 0); }
{ int is_wet = GetX <= speed * (step + 1) && GetY >= 6 && GetY <= 15;
  update(cell_h, is_wet ? depth : 0); update(cell_u, 3 * is_wet); update(cell_v, 4 * is_wet); }
steering { cpt_set_param(t, t + 30); record(\"wet\", region_sum(All, h > 0)); }
";
pub const FRONT_SIZE: [f32; 2] = [40.0, 20.0];

impl Desk {
    /// With [`FRONT`] open. The ground falls by 2 m a column, and columns 1 to 20 of rows 1 to 10
    /// are in `seen.asc`.
    pub fn with_front(settings: &str) -> Desk {
        let settings = format!(
            "model = 'm.cpt'\nload.z = 'z.asc'\nsave.h = 'h.png'\nshade = 'z'\nsteps = 20\n{settings}"
        );
        let ground = map([40, 20], |x, _| 100.0 - 2.0 * x as f64);
        let seen = map([40, 20], |x, y| f64::from(x <= 20 && y <= 10));
        let mut desk = Desk::with(&[
            ("m.cpt", FRONT),
            ("m.toml", &settings),
            ("z.asc", &ground),
            ("seen.asc", &seen),
        ]);
        desk.open("m.toml");
        desk
    }

    /// Uses the tool in hand on [`FRONT`]'s map: one cell is clicked, and two are dragged between.
    pub fn use_tool(&mut self, cells: &[[f32; 2]]) {
        let parts: Vec<_> = cells.iter().map(|&it| self.cell("Map of h", FRONT_SIZE, it)).collect();
        self.drag("Map of h", &parts);
        self.rest();
        self.harness.remove_cursor();
        self.rest();
    }

    /// The colour of a cell of [`FRONT`]'s map on the screen.
    pub fn colour_of(&self, cell: [f32; 2]) -> Color32 {
        self.colour_at(self.point("Map of h", self.cell("Map of h", FRONT_SIZE, cell)))
    }
}
