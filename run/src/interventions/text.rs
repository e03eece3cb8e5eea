//! Interventions as flags and run files have them.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::{Action, Intervention, Pattern, TimedIntervention, Values};
use crate::error::{Error, Result};
use crate::values::{named, time};

const FORMS: &str = "`set p=0.5`, `brush h=2 RADIUS X,Y ...`, `fill h=2 X1:X2,Y1:Y2`, \
    `stamp h X,Y FILE`, `load h=FILE` or `rule FILE`";
const VERBS: [&str; 6] = ["set", "brush", "fill", "stamp", "load", "rule"];

impl FromStr for Intervention {
    type Err = Error;

    fn from_str(text: &str) -> Result<Intervention> {
        let (step, action) = first_word(text);
        let step = step.trim_end_matches(':').parse().ok().filter(|&step| step >= 0);
        let step = step.ok_or_else(|| {
            Error::Usage(format!("expected a step or `CLOCK=TIME`, and then {FORMS}"))
        })?;
        Ok(Intervention { step, action: action.parse()? })
    }
}

impl TimedIntervention {
    /// Whether an entry of `--at` starts with a clock's name, and not with a step.
    pub fn is_one(text: &str) -> bool {
        text.split_once('=').is_some_and(|(clock, _)| !clock.trim().contains(char::is_whitespace))
    }
}

impl FromStr for TimedIntervention {
    type Err = Error;

    fn from_str(text: &str) -> Result<TimedIntervention> {
        let (clock, rest) = named::<String>(text).map_err(Error::Usage)?;
        // A date may have blanks in it.
        let is_verb =
            |&(at, _): &(usize, &str)| VERBS.contains(&&*first_word(&rest[at..]).0.to_lowercase());
        let end = rest
            .match_indices(char::is_whitespace)
            .find(is_verb)
            .map_or(first_word(&rest).0.len(), |it| it.0);
        let time = time(rest[..end].trim_end_matches(':')).map_err(Error::Usage)?;
        Ok(TimedIntervention { clock, time, action: rest[end..].parse()? })
    }
}

impl FromStr for Action {
    type Err = Error;

    fn from_str(text: &str) -> Result<Action> {
        let (verb, rest) = first_word(text);
        action(&verb.to_lowercase(), rest).ok_or_else(|| Error::Usage(format!("expected {FORMS}")))
    }
}

fn action(verb: &str, rest: &str) -> Option<Action> {
    let (subject, details) = first_word(rest);
    Some(match verb {
        "set" => named(rest).ok().map(|(name, value)| Action::Set { name, value })?,
        "brush" => {
            let ((name, value), (radius, path)) = (named(subject).ok()?, first_word(details));
            let path =
                path.split_whitespace().map(|point| list(point, ',')).collect::<Option<Vec<_>>>();
            Action::Brush {
                name,
                value,
                radius: radius.parse().ok()?,
                path: path.filter(|it| !it.is_empty())?,
            }
        }
        "fill" => {
            let (name, value) = named(subject).ok()?;
            let ranges = details.split(',').map(|range| match list(range, ':')?[..] {
                [only] => Some([only; 2]),
                [first, last] => Some([first, last]),
                _ => None,
            });
            Action::Fill { name, value, ranges: ranges.collect::<Option<_>>()? }
        }
        "stamp" => {
            let (corner, source) = first_word(details);
            let pattern = match source.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
                Some(numbers) => written_out(numbers)?,
                None if source.is_empty() => return None,
                None => Pattern { file: Some(source.into()), ..Pattern::default() },
            };
            Action::Stamp { name: subject.into(), corner: list(corner, ',')?, pattern }
        }
        "load" => named(rest).ok().map(|(name, file)| Action::Load { name, file })?,
        "rule" if !rest.is_empty() => Action::Rule { file: rest.into(), sources: Vec::new() },
        _ => return None,
    })
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim())
}

fn list<T: FromStr>(text: &str, separator: char) -> Option<Vec<T>> {
    text.split(separator).map(|item| item.trim().parse().ok()).collect()
}

/// Commas part cells, semicolons rows, and bars planes.
fn written_out(text: &str) -> Option<Pattern> {
    let planes = text.split('|').map(|plane| plane.split(';').map(|row| list(row, ',')).collect());
    let planes: Vec<Vec<Vec<String>>> = planes.collect::<Option<_>>()?;
    let size = [planes[0][0].len(), planes[0].len(), planes.len()];
    let is_even =
        planes.iter().all(|it| it.len() == size[1] && it.iter().all(|row| row.len() == size[0]));
    let values = Values::parse(&planes.concat().concat())?;
    is_even.then_some(Pattern { file: None, size, values })
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Display for Intervention {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.step, self.action)
    }
}

impl Display for TimedIntervention {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={} {}", self.clock, self.time, self.action)
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Action::Set { name, value } => write!(f, "set {name}={value}"),
            Action::Brush { name, value, radius, path } => {
                let path = joined(path.iter().map(|point| joined(point, ",")), " ");
                write!(f, "brush {name}={value} {radius} {path}")
            }
            Action::Fill { name, value, ranges } => {
                let ranges = joined(ranges.iter().map(|range| joined(range, ":")), ",");
                write!(f, "fill {name}={value} {ranges}")
            }
            Action::Stamp { name, corner, pattern: Pattern { file, size, values } } => {
                write!(f, "stamp {name} {} ", joined(corner, ","))?;
                if let Some(file) = file {
                    return file.display().fmt(f);
                }
                let texts: Vec<_> = (0..values.len()).map(|index| values.show(index)).collect();
                let rows =
                    |plane: &[_]| joined(plane.chunks(size[0]).map(|it| joined(it, ",")), ";");
                write!(f, "[{}]", joined(texts.chunks(size[0] * size[1]).map(rows), "|"))
            }
            Action::Load { name, file } => write!(f, "load {name}={}", file.display()),
            Action::Rule { file, .. } => write!(f, "rule {}", file.display()),
        }
    }
}
