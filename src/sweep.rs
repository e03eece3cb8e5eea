//! `camelot sweep`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use camelot_run::words::{count, duration};
use camelot_run::{Error, Result, Settings};
use camelot_study::{
    Design, MapRequest, ParameterSweep, Statistic, SweepSummary, Varied, coverage,
};

use crate::chart::{self, Line, Panel, Style};
use crate::messages::{print, warn, wrote};
use crate::study::{ObservedArguments, StudyArguments};

const MOST_PANELS: usize = 16;
const MOST_DOTS: usize = 900;

/// Run an ensemble, and make a table and maps of it
#[derive(clap::Args)]
#[command(after_help = "The same command goes on with a study that was stopped.

Examples:
  camelot sweep fire.toml --vary wind=0:40:9 --vary calm_speed=1,2,5 --replicates 20 --out study
  camelot sweep flow.toml --vary relaxation=0.1:0.9 --samples 1000 --probability 'h>0.1=hazard.tif'
  camelot sweep flow.toml --members sources.csv --mean h=mean.tif --grid lab.toml")]
#[command(mut_arg("out", |it| it.help("The study's folder [default: MODEL-sweep]")))]
pub struct Arguments {
    /// Values for a parameter: p=1,2,5 or p=LOW:HIGH:COUNT[:log], or p=LOW:HIGH[:log] to sample
    #[arg(long, value_name = "NAME=VALUES", help_heading = "Study")]
    vary: Vec<Varied>,
    /// Draw so many points from the ranges, as a Latin hypercube
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Study")]
    samples: Option<u32>,
    /// A table with a member in each row, and columns for parameters, files, seed and weight
    #[arg(long, value_name = "FILE", help_heading = "Study")]
    members: Option<PathBuf>,
    /// Run each combination so many times, with other seeds
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..), help_heading = "Study")]
    replicates: u32,
    /// Map the part of the members in which a condition holds at the end
    #[arg(long, value_name = "'h>0.1=FILE'", help_heading = "Study")]
    probability: Vec<MapRequest>,
    /// Map a substate's mean at the end; with 'h[h>0]=FILE', over the members that meet the condition
    #[arg(long, value_name = "NAME=FILE", value_parser = map_of(Statistic::Mean), help_heading = "Study")]
    mean: Vec<MapRequest>,
    /// Map its standard deviation
    #[arg(long, value_name = "NAME=FILE", value_parser = map_of(Statistic::StandardDeviation), help_heading = "Study")]
    std: Vec<MapRequest>,
    /// Map its least value
    #[arg(long, value_name = "NAME=FILE", value_parser = map_of(Statistic::Min), help_heading = "Study")]
    min: Vec<MapRequest>,
    /// Map its greatest value
    #[arg(long, value_name = "NAME=FILE", value_parser = map_of(Statistic::Max), help_heading = "Study")]
    max: Vec<MapRequest>,
    /// Map a percentile of it
    #[arg(long, value_name = "'h:90=FILE'", value_parser = MapRequest::of_percentile, help_heading = "Study")]
    percentile: Vec<MapRequest>,
    #[command(flatten)]
    observed: ObservedArguments,
    /// Run only this member, as `run` would
    #[arg(long, value_name = "N", conflicts_with = "slurm", help_heading = "Study")]
    member: Option<usize>,
    #[command(flatten, next_help_heading = None)]
    common: StudyArguments,
}

fn map_of(statistic: Statistic) -> impl Fn(&str) -> Result<MapRequest, String> + Clone {
    move |text| MapRequest::of_values(text, statistic)
}

pub fn sweep(arguments: Arguments) -> Result {
    let Arguments {
        vary,
        samples,
        members: table,
        replicates,
        probability,
        mean,
        std,
        min,
        max,
        percentile,
        observed,
        member,
        common,
    } = arguments;
    let (began, (mut project, all)) = (Instant::now(), common.project()?);
    let (samples, replicates) = (samples.map(|count| count as usize), replicates as usize);
    let design = Design::new(&project, &vary, table.as_deref(), samples, replicates)?;
    let total = design.count();
    if let Some(number) = member {
        if !(1..=total).contains(&number) {
            return Err(Error::Usage(format!("the members go from 1 to {total}")));
        }
        let member = design.member(number);
        project.settings = Settings { out: common.flags.settings.out.clone(), ..all };
        project.settings.map_paths(Path::to_owned, |it| member.numbered(it).unwrap_or(it.into()));
        return crate::run::run_project(member.project(&project), &common.slurm, None);
    }

    let maps = [probability, mean, std, min, max, percentile].concat();
    let sweep = ParameterSweep { design, table, maps, observations: observed.into() };
    let (study, bar) = common.study(project, "sweep", ("member", total))?;
    if common.slurm.is_asked_for() {
        return common.slurm.submit_study(&sweep.check(&study)?);
    }
    let swept = sweep.run(&study);
    bar.finish_and_clear();
    let mut swept = swept?;
    let picture = study.folder.join("members.png");
    let panels = panels(&swept, total, &swept.written[0]).map_err(Error::at(&swept.written[0]))?;
    if !panels.is_empty() {
        chart::save(&picture, &panels)?;
        swept.written.push(picture);
    }
    if !study.project.settings.quiet {
        print(&format!(
            "{} in {}\n",
            count(total, "member"),
            duration(began.elapsed().as_secs_f64())
        ))?;
        swept.written.iter().try_for_each(|path| wrote(path))?;
    }
    if (1..total).contains(&swept.failed) && !sweep.maps.is_empty() {
        let text = format!("the maps cover {}\n", coverage(total, swept.failed));
        if study.project.settings.quiet { warn(text.trim_end()) } else { print(&text)? }
    }
    let lines =
        swept.failures.iter().map(|(member, cause)| format!("\n  member {member}: {cause}"));
    let more =
        if swept.failed > swept.failures.len() { "\n  members.csv has the others" } else { "" };
    match swept.failed {
        0 => Ok(()),
        failed => Err(Error::Fault(format!(
            "{failed} of {total} failed:{}{more}",
            lines.collect::<String>()
        ))),
    }
}

/// Each result against each varied parameter, or else against the member's number.
fn panels(swept: &SweepSummary, members: usize, table: &Path) -> csv::Result<Vec<Panel>> {
    let mut reader = csv::Reader::from_path(table)?;
    let headings = reader.headers()?.clone();
    // A prime stride does not keep to one value of the parameter that changes fastest.
    let stride = (members.div_ceil(MOST_DOTS)..).find(|&n| (2..n).all(|factor| n % factor != 0));
    let rows = reader.records().step_by(stride.unwrap_or(1)).collect::<csv::Result<Vec<_>>>()?;
    let varied = if swept.varied.is_empty() { &[0] } else { &swept.varied[..] };
    let pairs = swept.results.iter().flat_map(|&up| varied.iter().map(move |&across| (across, up)));
    let panels = pairs.take(MOST_PANELS).map(|(across, up)| {
        let done = rows.iter().filter(|row| &row[2] == "ok");
        let dots = done.filter_map(|row| Some((row[across].parse().ok()?, row[up].parse().ok()?)));
        let lines = vec![Line::new("", 0, Style::Dots, dots)];
        Panel { title: headings[up].into(), across: headings[across].into(), lines, holds: vec![] }
    });
    Ok(panels.collect())
}
