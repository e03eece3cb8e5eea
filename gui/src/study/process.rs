//! Runs `camelot sweep` or `camelot fit`, and reads what it says.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use camelot_run::{Error, Result};
use eframe::egui;
use rustix::process::{Pid, Signal, kill_process};

use super::{StudyFolder, StudyState, Table};

/// The status with which the command ends when it is interrupted.
const INTERRUPTED: i32 = 130;
/// Members can end far more often than the window should be drawn.
const REDRAWING: Duration = Duration::from_millis(200);
const MOST_WARNINGS: usize = 5;

/// What the window has not picked up yet.
#[derive(Default)]
pub struct Report {
    pub progress: Option<[usize; 2]>,
    pub table: Option<Table>,
    pub warnings: Vec<String>,
    pub end: Option<StudyState>,
}

pub struct Process(Arc<Shared>);

struct Shared {
    report: Mutex<Report>,
    /// It is taken before it is waited for, so that its number cannot have gone to another process.
    child: Mutex<Option<Child>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Process {
    pub fn start(camelot: &Path, folder: &StudyFolder, window: &egui::Context) -> Result<Process> {
        let mut child = Command::new(camelot)
            .args(folder.arguments())
            .current_dir(&folder.path)
            .envs([("CAMELOT_PROGRESS", "lines"), ("NO_COLOR", "1")])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(Error::at(camelot))?;
        let messages = BufReader::new(child.stderr.take().expect("it is piped"));
        let shared = Arc::new(Shared { report: Mutex::default(), child: Some(child).into() });
        let (own, folder, window) = (shared.clone(), folder.clone(), window.clone());
        camelot_runtime::spawn(move || {
            let error = own.follow(messages, &folder, &window);
            let status = lock(&own.child).take().and_then(|mut child| child.wait().ok());
            let end = match status.and_then(|status| status.code()) {
                Some(0) => StudyState::Finished,
                Some(INTERRUPTED) => StudyState::Stopped,
                None if error.is_empty() => StudyState::Stopped,
                _ => {
                    folder.remove_if_refused();
                    StudyState::Failed(error)
                }
            };
            lock(&own.report).end = Some(end);
            window.request_repaint();
        })?;
        Ok(Process(shared))
    }

    pub fn interrupt(&self) {
        if let Some(child) = &*lock(&self.0.child) {
            // It fails only if the command has just ended.
            let _ = kill_process(Pid::from_child(child), Signal::INT);
        }
    }

    pub fn report(&self) -> Report {
        std::mem::take(&mut lock(&self.0.report))
    }
}

impl Shared {
    /// Until the command ends. Gives its error, if it had one.
    fn follow(
        &self,
        messages: impl BufRead,
        folder: &StudyFolder,
        window: &egui::Context,
    ) -> String {
        let (mut error, mut warnings) = (Vec::new(), 0);
        for line in messages.split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            match line.split_once(": ").unwrap_or_default() {
                ("progress", counts) => {
                    let (done, all) = counts.split_once('/').unwrap_or_default();
                    lock(&self.report).progress =
                        done.parse().ok().zip(all.parse().ok()).map(Into::into);
                }
                ("preview", _) => {
                    let table = Table::read(folder).ok();
                    lock(&self.report).table = table;
                }
                ("warning", text) if warnings < MOST_WARNINGS => {
                    warnings += 1;
                    lock(&self.report).warnings.push(text.into());
                }
                ("error", text) => error.push(text.to_owned()),
                _ if !error.is_empty() => error.push(line.to_string()),
                _ => continue,
            }
            window.request_repaint_after(REDRAWING);
        }
        error.join("\n")
    }
}
