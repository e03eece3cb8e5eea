//! `camelot fit`.

use camelot_run::words::{count, number, table};
use camelot_run::{Result, Settings};
use camelot_study::{Fit, FitSummary, FittedSeries, Target, Varied};

use crate::chart::{self, Line, Panel, Style};
use crate::messages::{print, wrote};
use crate::study::{ObservedArguments, StudyArguments};

/// Calibrate parameters against an observed footprint, hydrograph or value
#[derive(clap::Args)]
#[command(after_help = "The same command goes on with a search that was stopped.

Examples:
  camelot fit etna.toml --vary strength=500:50000:log --match 'thickness>0.1=real.asc'
    camelot fit flood.toml --vary manning=0.01:0.1 --observed 'h@bridge=levels.csv' --score kge
  camelot fit fire.toml --vary calm_speed=1:10 --target 'burnt hectares=950' --evaluations 60")]
#[command(mut_arg("out", |it| it.help("The study's folder [default: MODEL-fit]")))]
#[command(group = clap::ArgGroup::new("aim").args(["footprint", "observed", "target"]).required(true).multiple(true))]
pub struct Arguments {
    /// A parameter to fit, and the range to search
    #[arg(long, value_name = "NAME=LOW:HIGH[:log]", required = true, help_heading = "Study")]
    vary: Vec<Varied>,
    #[command(flatten)]
    observed: ObservedArguments,
    /// A recorded series should end at this value
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Study")]
    target: Vec<Target>,
    /// The most runs to try
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=1_000_000), help_heading = "Study")]
    evaluations: u32,
    #[command(flatten, next_help_heading = None)]
    common: StudyArguments,
}

pub fn fit(Arguments { vary, observed, target, evaluations, common }: Arguments) -> Result {
    let (mut project, all) = common.project()?;
    project.settings = project.settings.without_outputs(&project.model);
    let Settings { save, every, records, report, .. } = all;
    let outputs = Settings { save, every, records, report, ..Settings::default() };
    let fit = Fit {
        varied: vary,
        observations: observed.into(),
        targets: target,
        evaluations: evaluations as usize,
        outputs,
    };
    let (study, bar) = common.study(project, "fit", ("evaluation", fit.evaluations))?;
    if common.slurm.is_asked_for() {
        fit.check(&study)?;
        return common.slurm.submit_study(&study.project);
    }
    let fitted = fit.run(&study);
    bar.finish_and_clear();
    let mut fitted = fitted?;
    let history = study.folder.join("history.png");
    chart::save(&history, &[history_panel(&fitted.misfits)])?;
    fitted.written.push(history);
    let mut panels = target_panels(&fit.targets, &fitted);
    panels.extend(fitted.fitted.iter().map(series_panel));
    if !panels.is_empty() {
        let picture = study.folder.join(if fit.observations.footprint.is_none() {
            "best.png"
        } else {
            "series.png"
        });
        chart::save(&picture, &panels)?;
        fitted.written.push(picture);
    }
    if study.project.settings.quiet {
        return Ok(());
    }
    let mut rows: Vec<_> = fitted.best.iter().map(|it| vec![it.0.clone(), it.1.clone()]).collect();
    let scores = fit.observations.headings().into_iter().zip(&fitted.scores);
    rows.extend(scores.map(|(name, score)| vec![name, format!("{score:.4}")]));
    let ends =
        fit.targets.iter().zip(&fitted.series).filter_map(|(it, all)| Some((it, all.last()?.1)));
    rows.extend(ends.map(|(target, last)| vec![target.name.clone(), number(last)]));
    print(&format!(
        "the best of {}:\n{}",
        count(fitted.misfits.len(), "evaluation"),
        table(&rows)
    ))?;
    fitted.written.iter().try_for_each(|path| wrote(path))
}

fn history_panel(misfits: &[f64]) -> Panel {
    let each = || misfits.iter().zip(1..).map(|(&misfit, number)| (f64::from(number), misfit));
    let best = each().scan(f64::INFINITY, |best, (number, misfit)| {
        *best = misfit.min(*best);
        Some((number, *best))
    });
    let lines = vec![
        Line::new("each", 7, Style::Dots, each()),
        Line::new("best so far", 0, Style::Solid, best),
    ];
    Panel { title: "misfit".into(), across: "evaluation".into(), lines, holds: vec![0.0] }
}

fn series_panel(FittedSeries { record, unit, observed, simulated }: &FittedSeries) -> Panel {
    let lines = vec![
        Line::new("simulated", 0, Style::Solid, simulated.iter().copied()),
        Line::new("observed", 3, Style::Dots, observed.iter().copied()),
    ];
    Panel { title: record.clone(), across: unit.clone(), lines, holds: vec![] }
}

fn target_panels(targets: &[Target], fitted: &FitSummary) -> Vec<Panel> {
    let panels = targets.iter().zip(&fitted.series).map(|(target, series)| {
        let points = series.iter().map(|&(step, value)| (step.into(), value));
        let ends =
            series.first().into_iter().chain(series.last()).map(|it| (it.0.into(), target.value));
        let lines = vec![
            Line::new("simulated", 0, Style::Solid, points),
            Line::new("observed", 3, Style::Dashed, ends),
        ];
        Panel { title: target.name.clone(), across: "step".into(), lines, holds: vec![] }
    });
    panels.collect()
}
