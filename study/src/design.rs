//! The members of a sweep: every combination of a table's rows, listed values, samples and
//! replicates. Each is worked out from its number, so their count takes no memory.

use std::path::Path;

use camelot_rasters::table::{Class, Vocabulary};
use camelot_run::{Error, Project, Result};
use camelot_runtime::files::{Layer, Table};
use carpet_lang::Ty;
use carpet_lang::ir::Model;

use crate::member::{Assignment, Member, Role};
use crate::vary::{Span, Values, Varied};

const MOST_MEMBERS: usize = 100_000_000;

#[derive(Debug)]
pub struct Design {
    /// The heading and the role of each of a member's values.
    pub(crate) columns: Vec<(String, Role)>,
    /// From the slowest to change to the fastest.
    pub(crate) factors: Vec<Factor>,
    pub(crate) replicates: usize,
    pub(crate) seed: u64,
    count: usize,
}

#[derive(Debug)]
pub(crate) enum Factor {
    Rows(Vec<Vec<String>>),
    Spaced(Span, Ty, usize),
    Samples(Vec<(Span, Ty)>, usize),
}

impl Design {
    pub fn new(
        project: &Project,
        varied: &[Varied],
        table: Option<&Path>,
        samples: Option<usize>,
        replicates: usize,
    ) -> Result<Design> {
        let (model, seed) = (&project.model, project.settings.seed.unwrap_or(1));
        let mut design = Design { columns: vec![], factors: vec![], replicates, seed, count: 0 };
        table.map_or(Ok(()), |table| design.add_table(project, table))?;
        let (mut names, mut ranges) = (Vec::new(), Vec::new());
        for each in varied {
            let (ty, column) = (each.check(model)?, (each.name.clone(), Role::Parameter));
            design.factors.push(match &each.values {
                Values::Listed(all) => {
                    Factor::Rows(all.iter().map(|it| vec![it.clone()]).collect())
                }
                Values::Spaced(span, count) => Factor::Spaced(*span, ty, *count),
                Values::Any(span) => {
                    names.push(column);
                    ranges.push((*span, ty));
                    continue;
                }
            });
            design.columns.push(column);
        }
        match (samples, names.first()) {
            (Some(count), Some(_)) => design.factors.push(Factor::Samples(ranges, count)),
            (None, None) => {}
            (Some(_), None) => {
                return Err(Error::Usage(
                    "`--samples` needs a range, as in `--vary p=0.1:0.9`".into(),
                ));
            }
            (None, Some((name, _))) => {
                return Err(Error::Usage(format!(
                    "`--vary {name}` has a range, so give `--samples N`, or a count as in LOW:HIGH:9"
                )));
            }
        }
        design.columns.extend(names);
        check_distinct(&design.columns)?;
        design.count =
            design.factors.iter().map(Factor::len).fold(replicates, usize::saturating_mul);
        match design.count {
            ..=MOST_MEMBERS => Ok(design),
            _ => Err(Error::Usage(format!("a sweep has at most {MOST_MEMBERS} members"))),
        }
    }

    /// A heading is a parameter, a substate whose file is named, `seed` or `weight`. Other columns
    /// are labels, unless they hold numbers or files, which were surely meant for the model.
    fn add_table(&mut self, project: &Project, path: &Path) -> Result {
        let model = &project.model;
        let is_value = |cell: &str| camelot_rasters::is_readable(cell.as_ref());
        let is_heading = |cell: &str| matches!(role_of(model, cell, true), Ok(Some((_, role))) if role != Role::Label);
        let vocabulary = Vocabulary { is_heading: &is_heading, is_value: &is_value };
        let table = Table::read_with(path, vocabulary)?;
        let mut columns = Vec::new();
        for (index, heading) in table.header().iter().enumerate() {
            let is_text = |cell: &&str| {
                let class = Class::of(cell.as_bytes(), vocabulary);
                !matches!(class, Class::Number | Class::Damaged)
            };
            let role = role_of(model, heading, table.words(index).iter().all(is_text));
            let Some((name, role)) = role.map_err(Error::at(path))? else { continue };
            let files = table.words(index).into_iter().map(|it| it.replace('\\', "/"));
            let files: Vec<_> =
                files.map(|file| path.with_file_name(file).display().to_string()).collect();
            let role = match role {
                Role::Parameter if is_value(table.words(index)[0]) => Role::Series,
                Role::Input if names_series(project, &name, &files[0]) => Role::Series,
                role => role,
            };
            let number = |ty: Ty| table.column(index, |it| ty.parse(it).map(|_| it.to_owned()));
            columns.push(match role {
                Role::Parameter => number(camelot_runtime::parameter(model, &name)?.0)?,
                Role::Seed => number(Ty::U64)?,
                Role::Weight => table.column(index, |cell| match cell.parse::<f64>() {
                    Ok(weight) if weight.is_finite() && weight >= 0.0 => Ok(cell.to_owned()),
                    _ => Err(format!("a weight is a number from 0 up, not `{cell}`")),
                })?,
                Role::Label => table.words(index).into_iter().map(String::from).collect(),
                Role::Input | Role::Series => {
                    if let Some(row) = table.words(index).iter().position(|cell| cell.is_empty()) {
                        table.refuse_cell(row, index, "the cell is empty")?
                    }
                    files
                }
            });
            self.columns.push((name, role));
        }
        if self.columns.iter().all(|column| column.1 == Role::Label)
            && !has_numbered_inputs(project)
        {
            return Err(Error::at(path)("no heading names a parameter, a substate or `seed`"));
        }
        let row = |row: usize| columns.iter().map(|column| column[row].clone()).collect();
        self.factors.push(Factor::Rows((0..columns[0].len()).map(row).collect()));
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.columns.iter().any(|column| column.1 == Role::Weight)
    }

    /// They count from 1.
    pub fn member(&self, number: usize) -> Member {
        let (mut rest, mut parts) = ((number - 1) / self.replicates, Vec::new());
        for factor in self.factors.iter().rev() {
            parts.push(factor.values(rest % factor.len(), self.seed));
            rest /= factor.len();
        }
        let values = self.columns.iter().cloned().zip(parts.into_iter().rev().flatten());
        let values: Vec<_> =
            values.map(|((name, role), value)| Assignment { name, role, value }).collect();
        let given = values
            .iter()
            .find(|it| it.role == Role::Seed)
            .and_then(|it| Ty::U64.parse(&it.value).ok());
        let seed = match given {
            Some(seed) if self.replicates == 1 => seed,
            _ => derived_seed(given.unwrap_or(self.seed), number),
        };
        Member { number, seed, values }
    }

    /// The files that its table names.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &String> {
        let rows = self.factors.iter().take(1).flat_map(|first| match first {
            Factor::Rows(rows) => &rows[..],
            _ => &[],
        });
        let cells = rows.flat_map(|row| row.iter().zip(&self.columns));
        cells
            .filter(|(_, column)| matches!(column.1, Role::Input | Role::Series))
            .map(|(file, _)| file)
    }
}

/// Whether a substate's column names series: the run has one for it, or the file has several frames.
fn names_series(project: &Project, name: &str, first_file: &str) -> bool {
    let has_frames = || {
        camelot_rasters::open_for(first_file.as_ref(), name).is_ok_and(|it| it.header().bands > 1)
    };
    project.settings.series.iter().any(|series| series.0 == name)
        || Layer::single(&project.model, name).is_ok() && (first_file.contains('*') || has_frames())
}

/// Whether a heading is one that `members.csv` gives a result, so that the table can be used again.
fn is_result(heading: &str) -> bool {
    let starts = ["cells ", "nse ", "kge ", "rmse "];
    heading == "overlap"
        || heading.contains('@')
        || starts.iter().any(|start| heading.starts_with(start))
}

/// Whether any input has `{member}` in its name.
pub(crate) fn has_numbered_inputs(project: &Project) -> bool {
    let (any, mut has_some) = (Member { number: 1, seed: 0, values: Vec::new() }, false);
    let look = |file: &Path| {
        has_some |= any.numbered(file).is_some();
        file.to_owned()
    };
    project.settings.clone().map_paths(look, Path::to_owned);
    has_some
}

pub(crate) fn check_distinct(columns: &[(String, Role)]) -> Result {
    let is_again = |&index: &usize| columns[..index].contains(&columns[index]);
    match (0..columns.len()).find(is_again) {
        Some(index) => Err(Error::Usage(format!("`{}` is varied twice", columns[index].0))),
        None => Ok(()),
    }
}

/// `None` for the columns that a sweep itself adds to its table.
fn role_of(model: &Model, heading: &str, is_text: bool) -> Result<Option<(String, Role)>, String> {
    let parameters = model.parameters().map(|each| &*each.name);
    let names: Vec<_> = parameters.chain(model.own_substates().map(|each| &*each.name)).collect();
    // In brackets there may be an index, and then a unit.
    let is_unit = |&(at, sign): &(usize, char)| {
        sign == '(' || sign == '[' && !heading[at + 1..].trim_start().starts_with(char::is_numeric)
    };
    let bare =
        heading[..heading.char_indices().find(is_unit).map_or(heading.len(), |it| it.0)].trim();
    let (stem, index) = bare.split_at(bare.find('[').unwrap_or(bare.len()));
    let exact = names.iter().find(|name| **name == stem.trim());
    let found = exact.or(names.iter().find(|name| name.eq_ignore_ascii_case(stem.trim())));
    let is_recorded = model.series.iter().any(|name| name == heading);
    if let Some(name) = found.filter(|name| !is_recorded || **name == heading) {
        let name = format!("{name}{index}");
        let is_parameter = camelot_runtime::parameter(model, &name).is_ok();
        if !is_parameter {
            Layer::find(model, &name).map_err(|error| error.to_string())?;
        }
        return Ok(Some((name, if is_parameter { Role::Parameter } else { Role::Input })));
    }
    match &*heading.to_lowercase() {
        "seed" => Ok(Some(("seed".into(), Role::Seed))),
        "weight" | "weights" if !is_recorded && !is_text => {
            Ok(Some(("weight".into(), Role::Weight)))
        }
        "" | "member" | "status" | "stopped_by" | "steps" | "error" => Ok(None),
        own if is_recorded || is_result(own) => Ok(None),
        own if is_text || ["name", "id"].contains(&own) => Ok(Some((heading.into(), Role::Label))),
        _ => Err(format!(
            "`{heading}` is no parameter or substate; {}",
            carpet_lang::diagnostic::did_you_mean(heading, names)
                .unwrap_or("numbers of your own can be headed `id`".into())
        )),
    }
}

impl Factor {
    fn len(&self) -> usize {
        match self {
            Factor::Rows(rows) => rows.len(),
            Factor::Spaced(.., count) | Factor::Samples(_, count) => *count,
        }
    }

    fn values(&self, index: usize, seed: u64) -> Vec<String> {
        match self {
            Factor::Rows(rows) => rows[index].clone(),
            Factor::Spaced(span, ty, count) => {
                vec![span.at(index as f64 / (count - 1).max(1) as f64, *ty)]
            }
            // A Latin hypercube: on each axis, every one of `count` strata has one sample.
            Factor::Samples(spans, count) => {
                let draw = |(axis, (span, ty)): (usize, &(Span, Ty))| {
                    let key = hash([seed, axis as u64, 0]);
                    let within = (hash([key, index as u64, 1]) >> 11) as f64 / (1u64 << 53) as f64;
                    span.drawn((shuffled(index, *count, key) as f64 + within) / *count as f64, *ty)
                };
                spans.iter().enumerate().map(draw).collect()
            }
        }
    }
}

fn hash(words: [u64; 3]) -> u64 {
    let digest = blake3::hash(words.map(u64::to_le_bytes).as_flattened());
    u64::from_le_bytes(digest.as_bytes().as_chunks().0[0])
}

/// Where a random permutation of `0..count` takes `index`: a Feistel network on enough bits,
/// applied until the result is in range.
fn shuffled(index: usize, count: usize, key: u64) -> usize {
    let half = count.ilog2() / 2 + 1;
    let (mask, mut place) = ((1 << half) - 1, index as u64);
    loop {
        for round in 2..8 {
            let (left, right) = (place >> half, place & mask);
            place = right << half | (left ^ hash([key, right, round]) & mask);
        }
        if place < count as u64 {
            return place as usize;
        }
    }
}

/// No two members have the same, and each has few enough digits for a spreadsheet.
fn derived_seed(seed: u64, member: usize) -> u64 {
    hash([seed, 0, u64::MAX]).wrapping_add((member as u64).wrapping_mul(0x9e37_79b9_7f4b))
        % (1 << 48)
}
