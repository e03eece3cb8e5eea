//! A three-way merge of settings, for a run file that two programs have changed.

use serde::Deserialize;
use serde_json::Value;

use super::BY_NAME;
use crate::config::Settings;
use crate::error::Result;
use crate::interventions::Intervention;

/// The outcome of [`Settings::merge`].
pub struct Merged {
    /// With the changes of both sides.
    pub settings: Settings,
    /// The keys that the two sides changed in different ways. These have our values.
    pub conflicts: Vec<String>,
}

impl Settings {
    /// Adds to these settings what `theirs` has changed since both were `base`.
    pub fn merge(&self, base: &Settings, theirs: &Settings) -> Result<Merged> {
        let keys = |settings: &Settings| {
            serde_json::to_value(Settings { at: Vec::new(), ..settings.clone() })
        };
        let (mut merged, old, new) = (keys(self)?, keys(base)?, keys(theirs)?);
        let mut conflicts = Vec::new();
        for (key, ours) in merged.as_object_mut().into_iter().flatten() {
            let is_conflict = match (ours, &old[key], &new[key]) {
                (ours, base, theirs) if base == theirs || ours == theirs => false,
                (ours, base, theirs) if ours == base => {
                    ours.clone_from(theirs);
                    false
                }
                (Value::Array(ours), Value::Array(base), Value::Array(theirs))
                    if BY_NAME.contains(&&**key) =>
                {
                    // A substate can be saved to several files, but a name has one value.
                    let excludes = |a: &Value, b: &Value| key != "save" && a[0] == b[0];
                    merge_lists(ours, base, theirs, Value::clone, excludes)
                }
                _ => true,
            };
            if is_conflict {
                conflicts.push(key.clone());
            }
        }
        let mut settings = Settings { at: self.at.clone(), ..Settings::deserialize(merged)? };
        merge_lists(&mut settings.at, &base.at, &theirs.at, Intervention::to_string, |_, _| false);
        settings.at.sort_by_key(|each| each.step);
        let placements =
            [settings.nodes.is_some(), !settings.shares.is_empty(), settings.grid.is_some()];
        if placements.into_iter().filter(|&is_given| is_given).count() > 1 {
            (settings.nodes, settings.shares, settings.grid) =
                (self.nodes, self.shares.clone(), self.grid.clone());
            conflicts.push("nodes".into());
        }
        Ok(Merged { settings, conflicts })
    }
}

/// Entries are the same if their identities are. Says whether one of ours excluded one of theirs.
fn merge_lists<T: Clone, I: PartialEq>(
    ours: &mut Vec<T>,
    base: &[T],
    theirs: &[T],
    identity: impl Fn(&T) -> I,
    excludes: impl Fn(&T, &T) -> bool,
) -> bool {
    let identities = |list: &[T]| Vec::from_iter(list.iter().map(&identity));
    let (own, old, new) = (identities(ours), identities(base), identities(theirs));
    if own == old && old != new {
        *ours = theirs.to_vec();
        return false;
    }
    ours.retain(|each| new.contains(&identity(each)) || !old.contains(&identity(each)));
    let added = theirs.iter().zip(&new).filter(|it| !old.contains(it.1) && !own.contains(it.1));
    let (excluded, added): (Vec<&T>, Vec<&T>) =
        added.map(|it| it.0).partition(|each| ours.iter().any(|own| excludes(own, each)));
    ours.extend(added.into_iter().cloned());
    !excluded.is_empty()
}
