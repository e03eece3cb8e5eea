//! Figures and films of what is in view.

use eframe::egui::Event;

use crate::desk::{Desk, pixels_of_png};

/// Matplotlib's viridis at 0, a half and 1.
const VIRIDIS: [[u8; 3]; 3] = [[68, 1, 84], [33, 145, 140], [253, 231, 37]];
/// The left half of the grid holds the time, whose steps get longer: 1, 3, 6 and so on.
const RISING: &str = "cadef { dimension 2; clock t seconds; state (float h); parameter (t 0); }
{ update(cell_h, GetX <= DimX / 2 ? t + step + 1 : 0); }
steering { cpt_set_param(t, t + step + 1); }";

/// The part of the pixels that have about this colour.
fn share(pixels: &[[u8; 3]], colour: [u8; 3]) -> f64 {
    let is_near = |pixel: &&[u8; 3]| (0..3).all(|it| pixel[it].abs_diff(colour[it]) < 14);
    pixels.iter().filter(is_near).count() as f64 / pixels.len() as f64
}

impl Desk {
    fn export_view(&mut self, item: &str, fields: &[(&str, &str)], name: &str) {
        self.click("Export");
        self.click(item);
        fields.iter().for_each(|(field, value)| self.enter(field, value));
        self.choose("Choose the file…", name);
        self.harness.remove_cursor();
        self.rest();
    }
}

#[test]
fn a_figure_has_what_is_in_view_at_the_chosen_width() {
    let mut desk = Desk::running(RISING, "size = '4000x2000'");
    desk.click("▶❙ Step");
    desk.export_view("Figure of the view…", &[("Width", "3000")], "whole.png");
    let (width, pixels) = pixels_of_png(&desk.path("whole.png"));
    let [low, high] = [0, 2].map(|end| share(&pixels, VIRIDIS[end]));
    assert!(
        width == 3000 && pixels[0] == [255; 3] && high > 0.3 && (low / high - 1.0).abs() < 0.02
    );

    desk.harness.hover_at(desk.point("Map of h", [0.25, 0.5]));
    desk.harness.event(Event::Zoom(8.0));
    desk.rest();
    desk.export_view("Figure of the view…", &[("Width", "700")], "part.png");
    let (width, pixels) = pixels_of_png(&desk.path("part.png"));
    assert!(width == 700 && share(&pixels, VIRIDIS[2]) > 0.6 && share(&pixels, VIRIDIS[0]) < 0.01);

    desk.export_view("Figure of the view…", &[], "part.pdf");
    assert!(desk.shows("a figure is a .png") && !desk.path("part.pdf").exists());
}

#[test]
fn a_film_has_one_scale_the_chosen_rate_and_even_steps_of_time() {
    let mut desk = Desk::running(RISING, "size = '40x20'");
    // The clock reads 210 after 20 steps, and half of that after 14.
    desk.enter("Step", "20");
    let fields = [("Width", "400"), ("Frames", "3"), ("Frames a second", "30")];
    desk.export_view("Film of the view…", &fields, "film.gif");
    assert!(desk.shows("Wrote") && desk.step() == 20);
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let film = options.read_info(std::fs::File::open(desk.path("film.gif")).unwrap()).unwrap();
    let frames: Vec<_> = film.into_iter().map(Result::unwrap).collect();
    assert_eq!(
        frames.iter().map(|it| (it.width, it.delay)).collect::<Vec<_>>(),
        [(400, 3), (400, 3), (400, 4)]
    );
    for (frame, colour) in frames.iter().zip(VIRIDIS) {
        let pixels: Vec<_> = frame.buffer.chunks(4).map(|it| [it[0], it[1], it[2]]).collect();
        assert!(share(&pixels, colour) > 0.25, "{colour:?}");
    }

    desk.export_view("Film of the view…", &[], "f-{t}.png");
    for (name, colour) in ["f-0.png", "f-105.png", "f-210.png"].into_iter().zip(VIRIDIS) {
        assert!(share(&pixels_of_png(&desk.path(name)).1, colour) > 0.25, "{name}");
    }
    desk.export_view("Film of the view…", &[], "film.png");
    let file = std::io::Cursor::new(std::fs::read(desk.path("film.png")).unwrap());
    let info = png::Decoder::new(file).read_info().unwrap().info().clone();
    assert_eq!(
        (info.animation_control.unwrap().num_frames, info.frame_control.unwrap().delay_den),
        (3, 30)
    );
}
