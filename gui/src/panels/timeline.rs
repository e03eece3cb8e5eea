//! The steps so far, to scrub through, or the saved frames of a raster.

use std::path::PathBuf;

use eframe::egui::{
    self, Align, DragValue, Layout, Rect, Role, Sense, Slider, Ui, WidgetInfo, pos2, vec2,
};

use crate::command::Command;
use crate::engine::{Request, Status};
use crate::theme::accent;

pub enum Timeline<'a> {
    /// The files with their numbers, and the one that is shown.
    Frames(&'a [(u64, PathBuf)], Option<&'a PathBuf>),
    /// With the planned last step.
    Steps(&'a Status, Option<i32>),
    Empty,
}

pub fn show(ui: &mut Ui, timeline: Timeline, queue: &mut Vec<Command>) {
    ui.add_space(3.0);
    ui.horizontal(|ui| match timeline {
        Timeline::Frames(frames, shown) => {
            let mut index = frames.iter().position(|frame| Some(&frame.1) == shown).unwrap_or(0);
            let label = ui.label(format!("Frame {}", frames.get(index).map_or(0, |frame| frame.0)));
            ui.spacing_mut().slider_width = ui.available_width() - 12.0;
            let slider =
                Slider::new(&mut index, 0..=frames.len().saturating_sub(1)).show_value(false);
            if ui.add_enabled(frames.len() > 1, slider).labelled_by(label.id).changed() {
                queue.push(Command::ShowFrame(frames[index].1.clone()));
            }
        }
        Timeline::Steps(status, planned) => {
            let goal = steps(ui, status, planned);
            queue.extend(goal.map(|step| Command::Request(Request::GoTo(step))));
        }
        Timeline::Empty => drop(ui.weak("Step")),
    });
    ui.add_space(1.0);
}

/// Gives the step that the user has chosen, if any.
fn steps(ui: &mut Ui, status: &Status, planned: Option<i32>) -> Option<i32> {
    let (label, mut step) = (ui.label("Step"), status.step);
    let field = DragValue::new(&mut step)
        .range(status.first..=i32::MAX)
        .speed(0.0)
        .update_while_editing(false);
    let field = ui
        .add_sized(vec2(68.0, 21.0), field)
        .labelled_by(label.id)
        .on_hover_text("Type a step to run to, or to go back to");
    let typed = (field.changed() && step != status.step).then_some(step);
    let has_clock = status.calendar.clock.setting().is_some();
    if has_clock {
        // The track must not move as the text changes, or dragging it would never settle.
        let room = vec2(if status.calendar.date_of(0.0).is_some() { 128.0 } else { 108.0 }, 21.0);
        ui.allocate_ui_with_layout(room, Layout::left_to_right(Align::Center), |ui| {
            ui.set_min_size(room);
            ui.add(egui::Label::new(status.calendar.show(status.time)).truncate());
        });
    }
    let last = planned
        .or(status.end_step)
        .unwrap_or(0)
        .max(status.furthest)
        .max(status.goal.unwrap_or(0))
        .max(status.first.saturating_add(1));
    let bar = ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.weak(match status.until {
            Some(until)
                if planned.is_none()
                    && (status.end_step == Some(last) || status.furthest == status.first) =>
            {
                status.calendar.show(until)
            }
            _ => last.to_string(),
        });
        track(ui, status, last)
    });
    typed.or(bar.inner)
}

fn track(ui: &mut Ui, status: &Status, last: i32) -> Option<i32> {
    let (area, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), 22.0), Sense::click_and_drag());
    response.widget_info(|| WidgetInfo::labeled(Role::Slider, true, "Timeline"));
    let (span, steps) = (area.x_range().shrink(8.0), f64::from(status.first)..=f64::from(last));
    let x = |step: i32| {
        egui::remap(f64::from(step), steps.clone(), f64::from(span.min)..=f64::from(span.max))
            as f32
    };
    let (painter, visuals, middle) = (ui.painter(), ui.visuals(), area.center().y);
    let done = visuals.selection.bg_fill;
    for (step, colour) in [
        (last, visuals.widgets.inactive.bg_fill),
        (status.furthest, done.gamma_multiply(0.55)),
        (status.step, done),
    ] {
        painter.rect_filled(
            Rect::from_x_y_ranges(span.min..=x(step), middle - 4.0..=middle + 4.0),
            3,
            colour,
        );
    }
    for &step in &status.marks {
        painter.vline(x(step), middle + 6.0..=middle + 9.0, (1.0, visuals.weak_text_color()));
    }
    for entry in status.log.iter().filter(|entry| entry.step <= last) {
        painter.circle_filled(pos2(x(entry.step), middle - 8.0), 2.5, accent(ui, 1));
    }
    let handle = ui.style().interact(&response);
    painter.circle(
        pos2(x(status.goal.unwrap_or(status.step)), middle),
        7.0,
        handle.bg_fill,
        handle.fg_stroke,
    );
    if !response.clicked() && response.drag_delta().x == 0.0 {
        return None;
    }
    let pointer = response.interact_pointer_pos()?;
    Some(
        egui::remap_clamp(f64::from(pointer.x), f64::from(span.min)..=f64::from(span.max), steps)
            .round() as i32,
    )
}
