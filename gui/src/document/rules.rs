//! The rules of a run: the one that it begins with, those in its log, and which the editor has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_run::{Action, Intervention, Result, Settings};
use camelot_runtime::files::{check_model, model_of, read_source, real_path, sources_of};
use carpet_lang::ir::Model;
use carpet_lang::source::normalised;

use super::{Document, Origin, is_version, stem};

/// The rule of a run that the editor's text stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Edited {
    Start,
    /// The rule of this entry of the log.
    Rule(usize),
}

impl Document {
    /// A run whose rule was changed on the way begins with a version. The editor then gets the
    /// file that this is a version of, or else the last version.
    pub(super) fn of_model(
        first: PathBuf,
        run_file: Option<PathBuf>,
        settings: Settings,
    ) -> Result<Document> {
        let rules = || settings.at.iter().rev().filter_map(|each| rule_file(&each.action));
        let original = rules().find(|it| !is_version(it) && stem(it) == stem(&first));
        let model = match original.or(rules().find(|file| is_version(file))) {
            Some(file) if is_version(&first) => file.clone(),
            _ => first.clone(),
        };
        let text = normalised(&read_source(&model)?);
        let mut document = Document::new(Origin::Files, (model, run_file), text, settings.clone());
        if document.model != first {
            let text = normalised(&read_source(&first)?);
            document.first_includes = sources_at(&first, &text, &settings.define).split_off(1);
            document.history = Some((text, settings.at.clone()));
        }
        Ok(Document { on_disk: Some((first, settings)), ..document })
    }

    /// The name and text of the model with which its run begins, and of each file that it includes.
    pub fn first_sources(&self) -> Vec<(String, String)> {
        let mut sources = sources_at(&self.model, self.first_text(), &self.settings.define);
        if !self.first_includes.is_empty() {
            sources.splice(1.., self.first_includes.iter().cloned());
        }
        sources
    }

    /// Whether a rule comes from a model of the user's that the editor does not have.
    pub fn is_rule_file(&self, file: &PathBuf) -> bool {
        // The rules that were applied here have their sources with them.
        let is_named = |each: &Intervention| {
            each.action == Action::Rule { file: file.clone(), sources: Vec::new() }
        };
        let is_other = || real_path(file) != real_path(&self.model) && !is_version(file);
        self.rule_files.contains(file) || self.saved.1.at.iter().any(is_named) && is_other()
    }

    /// The rule that saving takes from the editor, applied or not. Mostly it is the run's last.
    pub fn edited(&self) -> Edited {
        let (first, on_disk) = self.run_file_on_disk();
        let start = (Edited::Start, Some(self.first_text()), Some(first));
        let rules = self.log().iter().enumerate().filter_map(|(index, each)| match &each.action {
            Action::Rule { file, sources } if !self.is_rule_file(file) => {
                let same_step = on_disk.at.iter().filter(|it| it.step == each.step);
                let named = same_step.filter_map(|it| rule_file(&it.action)).next_back();
                Some((Edited::Rule(index), sources.first().map(|it| &*it.1), named))
            }
            _ => None,
        });
        // Each has its text, and the file that the run file has for it if it has been saved.
        let all: Vec<_> = [start].into_iter().chain(rules).collect();
        let (last, text, named) = all[all.len() - 1];
        let is_own = |file: &PathBuf| real_path(file) == real_path(&self.model);
        // The entry that named the editor's file may have been undone or removed.
        match all.iter().rfind(|each| each.2.is_some_and(is_own)) {
            Some(following) if text != Some(&self.text) && named.is_some() => following.0,
            _ => last,
        }
    }

    /// Takes in the rules that the engine has not read, before saving can change their files.
    pub fn read_rules(&mut self) {
        let named = self.saved.1.at.iter().filter_map(|each| match &each.action {
            Action::Rule { file, .. } if self.is_rule_file(file) => Some(file.clone()),
            _ => None,
        });
        let new: Vec<_> = named.filter(|file| !self.rule_files.contains(file)).collect();
        self.rule_files.extend(new);
        for each in self.history.iter_mut().flat_map(|history| &mut history.1) {
            read_rule(&mut each.action, &self.settings.define);
        }
    }
}

fn rule_file(action: &Action) -> Option<&PathBuf> {
    if let Action::Rule { file, .. } = action { Some(file) } else { None }
}

/// The model that an action changes to, if it has been read and has no errors.
pub fn rule_model(action: &Action) -> Option<Arc<Model>> {
    let Action::Rule { sources, .. } = action else { return None };
    model_of(sources).map(Arc::new)
}

/// Takes in the files of a rule that has only been named, if they can be read.
pub fn read_rule(action: &mut Action, macros: &[(String, String)]) {
    if let Action::Rule { file, sources } = action
        && sources.is_empty()
        && let Ok(text) = read_source(file)
    {
        *sources = sources_at(file, &text, macros);
    }
}

/// The name and text of a model that stands for this file, and of the files that it includes.
pub fn sources_at(path: &Path, text: &str, macros: &[(String, String)]) -> Vec<(String, String)> {
    match check_model(path, text, macros) {
        Ok((model, _)) => sources_of(&model),
        Err(rejected) => rejected.sources.files.into_iter().map(|it| (it.name, it.text)).collect(),
    }
}
