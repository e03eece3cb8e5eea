//! Carries out the commands for studies.

use crate::app::App;
use crate::command::{Command, StudyCommand};
use crate::engine::{MessageKind, Request};
use crate::study::{Study, StudyFolder};

impl App {
    pub(super) fn act_on_study(&mut self, command: StudyCommand) {
        let Some(session) = &mut self.session else { return };
        let done = |command| Ok(Some(Command::Study(command)));
        match command {
            StudyCommand::Start(kind) => {
                let document = session.as_study();
                self.files.add(move || {
                    done(StudyCommand::Read(
                        Study::stopped(StudyFolder::create(document, kind)?).into(),
                        true,
                    ))
                });
            }
            StudyCommand::Show(folder) => self
                .files
                .add(move || done(StudyCommand::Read(Study::stopped(folder).into(), false))),
            StudyCommand::Read(study, starts) => {
                session.show_study(*study);
                if starts {
                    self.act_on_study(StudyCommand::Continue);
                }
                self.list_studies();
            }
            StudyCommand::Continue => {
                // The study takes all the cores.
                session.engine.request(Request::Pause);
                let started =
                    session.study.as_mut().map(|it| it.start(&self.places.camelot, &self.window));
                self.notice =
                    started.and_then(Result::err).map(|it| (MessageKind::Error, it.to_string()));
            }
            StudyCommand::Stop => session.study.iter_mut().for_each(Study::stop),
            StudyCommand::Listed(folders) => session.study_panel.earlier = folders,
            StudyCommand::Open(number) | StudyCommand::Take(number) => {
                let Some(folder) = session.study.as_ref().map(|study| study.folder.clone()) else {
                    return;
                };
                let takes = matches!(command, StudyCommand::Take(_));
                self.files.add(move || {
                    done(StudyCommand::MemberRead(folder.member(number)?.into(), takes))
                });
            }
            StudyCommand::MemberRead(member, true) => session.take_member(*member),
            StudyCommand::MemberRead(member, false) => session.open_member(*member),
            StudyCommand::TakeOpenMember => {
                if let Some(member) = session.member().cloned() {
                    session.take_member(member);
                }
            }
            StudyCommand::CloseMember => session.close_member(),
        }
    }

    pub(super) fn list_studies(&mut self) {
        let Some(run_file) = self.session.as_ref().map(|it| it.document.opened().to_owned()) else {
            return;
        };
        self.files.add(move || {
            Ok(Some(Command::Study(StudyCommand::Listed(StudyFolder::list(&run_file)))))
        });
    }
}
