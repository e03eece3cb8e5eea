//! Runs a member of a study in place of the document's own run, or makes its values the document's.

use camelot_run::{Action, Settings};

use super::Session;
use crate::engine::Request;
use crate::study::Member;
use crate::undo::{Entry, Launch};

impl Session {
    /// The one that is on the screen.
    pub fn member(&self) -> Option<&Member> {
        self.launch.member.as_ref().map(|(member, _)| member)
    }

    pub fn open_member(&mut self, member: Member) {
        let own =
            self.launch.member.as_ref().map_or_else(|| self.present().revision, |it| it.1.clone());
        let (log, settings) = (member.settings.at.clone(), member.settings.clone());
        let launch = Launch { member: Some((member, own)), ..self.next_launch() };
        self.start(launch, log.into());
        self.run_to_the_end_of(&settings);
    }

    pub fn close_member(&mut self) {
        if let Some((_, revision)) = self.launch.member.clone() {
            let launch = Launch { member: None, ..self.next_launch() };
            self.resume(Entry { launch, revision });
            self.show_maps_again();
        }
    }

    /// The document's other interventions stay, as they did in the study.
    pub fn take_member(&mut self, Member { settings, values, .. }: Member) {
        let (moves, mut log) = (self.slider_moves(), self.own_log().to_vec());
        let is_varied = |name: &String| values.iter().any(|value| value.0 == *name);
        log.retain(|each| {
            !moves.contains(each)
                && !matches!(&each.action, Action::Set { name, .. } if is_varied(name))
        });
        let launch = self.next_launch();
        let Settings { set, seed, load, series, .. } = settings.clone();
        let own = &mut self.document.settings;
        (own.set, own.seed, own.load, own.series) = (set, seed, load, series);
        self.start(
            Launch { member: None, settings: self.document.launch_settings(), ..launch },
            log.into(),
        );
        self.run_to_the_end_of(&settings);
        self.maps_put_aside = None;
    }

    fn run_to_the_end_of(&mut self, settings: &Settings) {
        self.show_result();
        match settings.steps {
            Some(steps) if settings.until.is_none() => self.engine.request(Request::GoTo(steps)),
            _ => {
                self.limit = None;
                self.engine.request(Request::Limit(None));
                self.engine.request(Request::Play);
            }
        }
    }
}
