//! What is taken from each member's grid at its end.

use std::path::PathBuf;
use std::str::FromStr;

use camelot_run::{Result, Run};
use camelot_runtime::files::{Extent, Layer, check_alignment};
use carpet_lang::Ty;
use carpet_lang::ir::Model;

const COMPARISONS: [&str; 6] = [">=", "<=", "==", "!=", ">", "<"];

/// A substate, or whether it meets a condition.
#[derive(Clone, Debug)]
pub struct Measure {
    pub name: String,
    pub(crate) condition: Option<(&'static str, f64)>,
}

/// `h=FILE` or `h>0.1=FILE`.
#[derive(Clone, Debug)]
pub struct MapRequest {
    pub measure: Measure,
    pub file: PathBuf,
}

/// The value at which a recorded series should end.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub value: f64,
}

impl MapRequest {
    pub fn of_values(text: &str) -> Result<MapRequest, String> {
        let (name, file) = camelot_run::named(text)?;
        Ok(MapRequest { measure: Measure { name, condition: None }, file })
    }
}

impl FromStr for MapRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<MapRequest, String> {
        let request = || {
            let (name, rest) = text.split_at(text.find(['<', '>', '=', '!'])?);
            let comparison = COMPARISONS.into_iter().find(|sign| rest.starts_with(sign))?;
            let (level, file) = camelot_run::named::<PathBuf>(&rest[comparison.len()..]).ok()?;
            let condition = Some((comparison, level.parse().ok()?));
            Some(MapRequest { measure: Measure { name: name.trim().into(), condition }, file })
        };
        request().ok_or("expected a condition, `=` and a file, in quotes: 'h>0.1=FILE'".into())
    }
}

impl Measure {
    pub fn is_condition(&self) -> bool {
        self.condition.is_some()
    }

    pub fn check(&self, model: &Model) -> Result<Ty> {
        Ok(Layer::single(model, &self.name)?.ty)
    }

    /// Whether each of these values of that type meets the condition. NaN meets none.
    pub fn flags(&self, values: &[f64], ty: Ty) -> Vec<u8> {
        let (comparison, level) = self.condition.unwrap_or(("!=", 0.0));
        // As `cell_h > 0.1f` would have it: a float that was set to 0.1 is not above that.
        let level = if ty == Ty::F32 { f64::from(level as f32) } else { level };
        let [below, at, above] = [["<", "<=", "!="], ["==", "<=", ">="], [">", ">=", "!="]]
            .map(|signs| signs.contains(&comparison));
        let meets =
            |value: f64| below & (value < level) | at & (value == level) | above & (value > level);
        values.iter().map(|&value| meets(value).into()).collect()
    }

    /// For each cell a flag, or without a condition the bytes of a `double`.
    pub fn take(&self, run: &mut Run, maps: Extent) -> Result<Vec<u8>> {
        let model = run.model().clone();
        let own = Extent { name: "the member", size: run.size(), georef: run.georef() };
        check_alignment(&model, [own, maps])?;
        let values = run.cells(&self.name)?;
        Ok(match self.condition {
            Some(_) => self.flags(&values, self.check(&model)?),
            None => bytemuck::cast_slice(&values).into(),
        })
    }
}

impl std::fmt::Display for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.condition.iter().try_for_each(|(comparison, level)| write!(f, "{comparison}{level}"))
    }
}
