//! The settings that a checkpoint keeps. The cells of stamps go beside them, as they are.

use std::sync::Arc;

use camelot_runtime::{Checkpoint, Label};
use carpet_lang::Ty;
use serde::Deserialize;

use super::file_stamps::FileStamps;
use crate::config::Settings;
use crate::error::Result;
use crate::interventions::{Action, Values};
use crate::span::Span;

/// The key under which the type of each attachment is listed.
const STAMP_TYPES: &str = "stamp-types";
/// The key of the last step whose interventions are made. Without it, that is the checkpoint's.
const MADE_UP_TO: &str = "interventions-made-up-to";

/// The key of the inputs that are still to be read.
const INPUT_FILES: &str = "input-files";
/// The key of the times that the series cover.
const SPANS: &str = "series-spans";

/// The label for a run that has made its interventions up to `step`.
pub fn label(settings: &Settings, step: i32, inputs: &FileStamps, spans: &[Span]) -> Result<Label> {
    let mut kept = settings.for_resuming();
    kept.at.retain(|each| each.step > step);
    let stamps = stamps(&mut kept).map(std::mem::take);
    let (types, attachments): (Vec<_>, _) = stamps.map(|it| (it.ty, it.bytes)).unzip();
    let mut settings = serde_json::to_value(kept)?;
    settings[STAMP_TYPES] = serde_json::to_value(types)?;
    settings[MADE_UP_TO] = step.into();
    settings[INPUT_FILES] = serde_json::to_value(inputs)?;
    settings[SPANS] = serde_json::to_value(spans)?;
    Ok(Label { settings, attachments, ..Label::default() })
}

/// The settings in a checkpoint's label, with the interventions that are still to come.
pub fn settings_of(checkpoint: &Checkpoint) -> Result<Settings> {
    let mut settings = Settings::deserialize(checkpoint.settings())?;
    let types = Option::<Vec<Ty>>::deserialize(&checkpoint.settings()[STAMP_TYPES])?;
    let attached = types.into_iter().flatten().zip(checkpoint.attachments()?);
    for (values, (ty, bytes)) in stamps(&mut settings).zip(attached) {
        *values = Values { ty, bytes: Arc::new(bytes) };
    }
    let made_up_to = Option::deserialize(&checkpoint.settings()[MADE_UP_TO])?;
    settings.at.retain(|each| each.step > made_up_to.unwrap_or(checkpoint.step()));
    Ok(settings)
}

pub fn file_stamps_of(checkpoint: &Checkpoint) -> Result<FileStamps> {
    Ok(Option::deserialize(&checkpoint.settings()[INPUT_FILES])?.unwrap_or_default())
}

pub fn spans_of(checkpoint: &Checkpoint) -> Result<Vec<Span>> {
    Ok(Option::deserialize(&checkpoint.settings()[SPANS])?.unwrap_or_default())
}

fn stamps(settings: &mut Settings) -> impl Iterator<Item = &mut Values> {
    settings.at.iter_mut().filter_map(|each| match &mut each.action {
        Action::Stamp { pattern, .. } => Some(&mut pattern.values),
        _ => None,
    })
}
