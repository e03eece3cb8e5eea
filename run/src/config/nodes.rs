//! What the settings ask of the scheduler and of the engine.

use std::path::Path;

use camelot_runtime::Options;
use camelot_scheduler::{Request, Rules};
use carpet_lang::action::Autonomic;
use carpet_lang::ir::Model;

use super::{Config, PlacementConfig, Settings, TuningConfig};
use crate::error::{Error, Result};
use crate::values::DeviceChoice;

/// What the settings ask of the scheduler.
pub fn request(settings: &Settings, model: &Model) -> Result<Request> {
    Config::new(settings).placement.request(model, settings.steps)
}

/// What the settings ask of the engine.
pub fn options(settings: &Settings) -> Options {
    Config::new(settings).tuning.options(settings.out.as_deref())
}

impl PlacementConfig {
    pub fn request(&self, model: &Model, steps: Option<i32>) -> Result<Request> {
        let Autonomic { efficiency, minimum_efficiency, deadline, .. } = self.goals;
        if steps.is_none() && deadline.is_some() {
            return Err(Error::Usage(
                "`--deadline` needs `--steps`, to know what must be done by then".into(),
            ));
        }
        if efficiency.is_some() && minimum_efficiency > efficiency {
            return Err(Error::Usage("`--minimum-efficiency` is above `--efficiency`".into()));
        }
        let named = self.devices.iter().filter_map(|choice| match choice {
            DeviceChoice::Named(device) => Some(*device),
            DeviceChoice::Auto => None,
        });
        let devices: Vec<_> = named.collect();
        if self.devices.len() > devices.len().max(1) {
            return Err(Error::Usage("`--device auto` cannot be one of a list".into()));
        }
        Ok(Request {
            nodes: self.nodes.clone(),
            devices,
            transport: self.transport,
            threads: self.threads,
            balance: self.balance,
            rules: Rules::new(model.autonomic, self.goals),
            steps,
            ..Request::default()
        })
    }
}

impl TuningConfig {
    /// `folder` is where the model's own files go.
    pub fn options(&self, folder: Option<&Path>) -> Options {
        Options {
            backend: self.backend,
            vectors: self.vectors,
            without: self.without.clone(),
            tuning: self.sweeps,
            out: folder.map_or(Options::default().out, Path::to_owned),
        }
    }
}
