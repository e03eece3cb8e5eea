//! The order in which a frame is made: take input, carry out commands, draw the panels.

use eframe::egui::{self, Ui};

use crate::app::App;
use crate::command::{Button, Command};
use crate::layout;

impl App {
    pub fn ui(&mut self, ui: &mut Ui) {
        for tasks in [&mut self.files, &mut self.checker, &mut self.layers, &mut self.dialog] {
            self.queue.extend(tasks.finished());
        }
        self.read_input(ui);
        self.act_on_queue();
        if let Some(session) = &mut self.session {
            if ui.input(|input| {
                input.pointer.any_down() || input.pointer.delta() != egui::Vec2::ZERO
            }) {
                session.engine.note_activity();
            }
            // Another program may have changed a file that the model includes.
            session.wants_checking |=
                ui.input(|input| input.events.contains(&egui::Event::WindowFocused(true)));
            self.notice = session.poll().or(self.notice.take());
        }
        layout::show(ui, self);
        if !self.queue.is_empty() {
            // The engine asks for a frame itself, when it has something to show for a request.
            if !self.queue.iter().all(|command| matches!(command, Command::Request(_))) {
                self.window.request_repaint();
            }
            self.act_on_queue();
        }
        self.follow_edits();
        self.read_layers();
        self.keep_draft(false);
    }

    fn read_input(&mut self, ui: &Ui) {
        let is_typing = ui.ctx().text_edit_focused();
        ui.input_mut(|input| {
            self.queue.extend(
                input.raw.dropped_files.iter().map(|it| Command::Dropped(it.path().into())),
            );
            let buttons =
                Button::ALL.into_iter().filter(|it| !(is_typing && it.yields_to_typing()));
            let pressed = buttons
                .filter(|it| self.chooser.is_none() && input.consume_shortcut(&it.shortcut()));
            self.queue.extend(pressed.map(Command::Button));
        });
    }

    fn act_on_queue(&mut self) {
        while !self.queue.is_empty() {
            std::mem::take(&mut self.queue).into_iter().for_each(|command| self.act(command));
        }
    }
}
