//! What the settings ask of the scheduler and of the engine.

use std::path::Path;

use camelot_runtime::{Options, unit_along};
use camelot_scheduler::{Cut, Request, Rules};
use carpet_lang::action::Autonomic;
use carpet_lang::ir::Model;

use super::{Config, PlacementConfig, Settings, TuningConfig};
use crate::error::{Error, Result};
use crate::values::{DeviceChoice, Size};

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
            cut: self.cut(model)?,
            rules: Rules::new(model.autonomic, self.goals),
            steps,
            ..Request::default()
        })
    }

    fn cut(&self, model: &Model) -> Result<Option<Cut>> {
        let Some(blocks @ Size(counts)) = &self.blocks else { return Ok(None) };
        if counts.len() != model.dimension {
            let dimension = model.dimension;
            return Err(Error::Usage(format!(
                "`--blocks` needs a number for each axis, and the model has dimension {dimension}"
            )));
        }
        let count = blocks.count();
        if let Some(nodes) = self.nodes.count().filter(|&nodes| nodes != count) {
            return Err(Error::Usage(format!(
                "`--blocks` makes {count} blocks, and there are {nodes} nodes"
            )));
        }
        Ok(Some([0, 1].map(|axis| if axis + 1 < counts.len() { counts[axis] } else { 1 })))
    }

    /// Refuses more blocks along an axis than it has room for.
    pub fn check_blocks(&self, size: [usize; 3]) -> Result {
        for (axis, &count) in self.blocks.iter().flat_map(|Size(counts)| counts).enumerate() {
            let (unit, cells) = (unit_along(axis), size[axis]);
            if count > cells.div_ceil(unit) {
                let (name, most) = (["x", "y", "z"][axis], cells.div_ceil(unit));
                let why = if unit > 1 {
                    format!(", since it is cut at multiples of {unit}")
                } else {
                    String::new()
                };
                return Err(Error::Usage(format!(
                    "`--blocks` asks for {count} along {name}, whose {cells} cells make at most {most}{why}"
                )));
            }
        }
        Ok(())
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
