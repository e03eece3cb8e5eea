//! Searches for the parameters that best match what was observed, by a seeded particle swarm.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use argmin::core::{CostFunction, Executor};
use argmin::solver::particleswarm::ParticleSwarm;
use camelot_run::words::{as_text, exact};
use camelot_run::{Context, Error, Project, Result, Run, Settings};
use carpet_lang::Ty;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::SeedableRng;

use crate::aggregator::csv_line;
use crate::comparison::Observations;
use crate::design::check_distinct;
use crate::fingerprint;
use crate::maps::MapGrid;
use crate::measure::Target;
use crate::member::{Assignment, Member, Role};
use crate::observed_series::Points;
use crate::outcome::{Measurements, Outcome};
use crate::preview::{Previewer, preview_table};
use crate::progress::ProgressStore;
use crate::queue::MemberQueue;
use crate::study::{Study, StudyEvent};
use crate::teams::teams;
use crate::vary::{Span, Values, Varied};

const PRODUCTS: [&str; 5] = ["best.toml", "history.csv", "history.png", "series.png", "best.png"];
/// The swarm's inertia, and its pulls towards each particle's own best and the best of all. They
/// settle it sooner than the usual ones, as a few hundred runs call for.
const WEIGHTS: [f64; 3] = [0.45, 1.3, 1.7];

pub struct Fit {
    pub varied: Vec<Varied>,
    pub observations: Observations,
    pub targets: Vec<Target>,
    pub evaluations: usize,
    /// The outputs that the best run file is to have.
    pub outputs: Settings,
}

pub struct FitSummary {
    pub best: Vec<(String, String)>,
    /// For each of the observations' headings.
    pub scores: Vec<f64>,
    /// For each target, the best run's series.
    pub series: Vec<Vec<(i32, f64)>>,
    pub fitted: Vec<FittedSeries>,
    /// The misfit of each evaluation; infinite if it failed.
    pub misfits: Vec<f64>,
    pub written: Vec<PathBuf>,
}

/// An observed series, with what the best run has recorded.
pub struct FittedSeries {
    pub record: String,
    /// What the times are counted in.
    pub unit: String,
    pub observed: Points,
    pub simulated: Points,
}

struct Search<'a> {
    fit: &'a Fit,
    study: &'a Study,
    spans: Vec<(Span, Ty)>,
    store: ProgressStore,
    member_queue: MemberQueue,
    history: Vec<(Member, Outcome)>,
    previewer: Previewer<'a>,
    stopped: Result,
}

impl Fit {
    /// Refuses what is wrong with every evaluation, and gives each parameter's range.
    pub fn check(&self, study: &Study) -> Result<Vec<(Span, Ty)>> {
        study.project.check(&Context { needs_end: true, ..Context::default() })?;
        let model = &self.observations.extend(&study.project)?.model;
        self.targets.iter().try_for_each(|it| camelot_run::series(model, &it.name).map(drop))?;
        check_distinct(
            &self.varied.iter().map(|it| (it.name.clone(), Role::Parameter)).collect::<Vec<_>>(),
        )?;
        let span = |each: &Varied| match each.values {
            Values::Any(span) => Ok((span, each.check(model)?)),
            _ => Err(Error::Usage(format!(
                "`fit` searches a range, as in `--vary {}=0.1:0.9`",
                each.name
            ))),
        };
        self.varied.iter().map(span).collect()
    }

    pub fn run(&self, study: &Study) -> Result<FitSummary> {
        let spans = self.check(study)?;
        study.warn_of_replaced_series(self.varied.iter().map(|it| &it.name));
        let study = &Study { project: self.observations.extend(&study.project)?, ..study.clone() };
        let (project, observations) = (&study.project, &self.observations);
        let map_grid = MapGrid::of(project.clone())?;
        let comparison = Arc::new(observations.read(project, &map_grid)?);
        let inputs = [project.inputs(), observations.files().collect()].concat();
        let footprint = observations.footprint.as_ref();
        let design = fingerprint::of_fit(
            &self.varied,
            footprint,
            &self.targets,
            self.evaluations,
            map_grid.world.size,
        ) + &fingerprint::of_observations(None, observations);
        let [.., picture] = PRODUCTS;
        study.check_sidecars(&inputs, &PRODUCTS, &[study.folder.join(picture)])?;
        let store = ProgressStore::open(study, &design, &inputs, &PRODUCTS)?;

        let particles =
            (2 * ((self.evaluations as f64).sqrt() / 2.2).round() as usize).clamp(1, 64);
        let particles = particles.min(self.evaluations);
        let shared = comparison.clone();
        let measure_run = move |run: &mut Run| {
            Ok(Measurements { numbers: shared.scores(run)?, ..Measurements::default() })
        };
        let member_queue = MemberQueue::new(
            study,
            teams(study, project, particles)?,
            Arc::new(measure_run),
            true,
        )?;
        let search = Search {
            fit: self,
            study,
            spans,
            store,
            member_queue,
            history: vec![],
            previewer: Previewer::new(study),
            stopped: Ok(()),
        };
        let Search { history, stopped, mut previewer, store: _lock, .. } =
            search.swarm(particles)?;

        let [best_file, history_file, .., picture] = PRODUCTS.map(|name| study.folder.join(name));
        let misfits: Vec<_> =
            history.iter().map(|(_, outcome)| self.misfit(study, outcome)).collect();
        let write =
            |path: &Path| self.write_history(study, history.iter().map(|it| (&it.0, &it.1)), path);
        write(&history_file)?;
        previewer.offer(history.len(), true, || write(&preview_table(&study.folder)))?;
        let best = history
            .iter()
            .zip(&misfits)
            .filter(|it| it.1.is_finite())
            .min_by(|a, b| a.1.total_cmp(b.1));
        let Some(((member, outcome), _)) = best else {
            let cause = history.first().and_then(|(_, outcome)| outcome.error.clone());
            let cause = cause.unwrap_or("it recorded no finite value for a target".into());
            return Err(stopped
                .err()
                .unwrap_or(Error::Fault(format!("every evaluation failed; the first: {cause}"))));
        };
        if misfits.len() > 1 && misfits.iter().all(|it| *it == misfits[0]) {
            study.warn(
                "all evaluations match equally well, so what is varied has no effect on the fit"
                    .into(),
            );
        }
        let best = member.project(project);
        let mut settings = self.outputs.clone().over(best.settings.clone());
        settings
            .map_paths(Path::to_owned, |it| study.folder.join(it.file_name().unwrap_or_default()));
        settings.write_run_file(&best_file, &best.path)?;
        stopped?;

        let mut run = self.repeat(study, best)?;
        let mut written = vec![best_file, history_file];
        if let Some((request, observed)) = &comparison.footprint {
            observed.draw(
                &request.measure.take(&mut run, map_grid.extent())?,
                &map_grid,
                &picture,
            )?;
            written.push(picture);
        }
        let fitted = comparison.series.iter().map(|series| {
            let ([observed, simulated], clock) = (series.beside(&run)?, &run.calendar().clock);
            let unit = clock.unit.map_or(clock.name(), |unit| unit.name());
            let unit = if series.is_by_step() { "step" } else { unit }.into();
            Ok(FittedSeries { record: series.request.record.clone(), unit, observed, simulated })
        });
        previewer.finish()?;
        Ok(FitSummary {
            fitted: fitted.collect::<Result<_>>()?,
            best: member.values.iter().map(|it| (it.name.clone(), it.value.clone())).collect(),
            scores: outcome.measurements.numbers.clone(),
            series: self
                .targets
                .iter()
                .map(|it| Ok(run.record(&it.name)?.into()))
                .collect::<Result<_>>()?,
            misfits,
            written,
        })
    }

    /// Only scores are kept of the evaluations, so the best is run again for its picture.
    fn repeat(&self, study: &Study, best: Project) -> Result<Run> {
        let mut run = best.launch(Context::default())?;
        run.mute();
        let stepped = crate::member::step(&mut run, &study.stop, false);
        run.finalise(stepped).map(|()| run)
    }

    /// That of the observations, plus each target's relative error.
    fn misfit(&self, study: &Study, outcome: &Outcome) -> f64 {
        let errors = self.targets.iter().map(|target| {
            let error = last(study, outcome, target).unwrap_or(f64::NAN) - target.value;
            (error / if target.value == 0.0 { 1.0 } else { target.value }).abs()
        });
        let misfit: f64 = [self.observations.misfit(&outcome.measurements.numbers)]
            .into_iter()
            .chain(errors)
            .sum();
        if outcome.error.is_none() && misfit.is_finite() { misfit } else { f64::INFINITY }
    }

    fn write_history<'a>(
        &self,
        study: &Study,
        history: impl Iterator<Item = (&'a Member, &'a Outcome)>,
        path: &Path,
    ) -> Result {
        let names = self.varied.iter().map(|it| it.name.clone()).chain(["misfit".into()]);
        let scores = self.observations.headings();
        let names = names.chain(scores.iter().map(|it| as_text(it)));
        let names = names.chain(self.targets.iter().map(|it| as_text(&it.name)));
        let headings: Vec<_> =
            ["evaluation".into()].into_iter().chain(names).chain(["error".into()]).collect();
        let rows = history.map(|(member, outcome)| {
            let scores = (0..scores.len()).map(|it| outcome.measurements.numbers.get(it).copied());
            let results = [Some(self.misfit(study, outcome)).filter(|it| it.is_finite())]
                .into_iter()
                .chain(scores);
            let results = results.chain(self.targets.iter().map(|it| last(study, outcome, it)));
            let mut row = vec![member.number.to_string()];
            row.extend(member.values.iter().map(|it| it.value.clone()));
            row.extend(results.map(|result| result.map(exact).unwrap_or_default()));
            row.push(outcome.error.as_deref().map(as_text).unwrap_or_default());
            row
        });
        let mut lines = [headings].into_iter().chain(rows).map(|row| csv_line(&row));
        Ok(camelot_rasters::write_file(path, |file| lines.try_for_each(|it| file.write_all(&it)))?)
    }
}

fn last(study: &Study, outcome: &Outcome, target: &Target) -> Option<f64> {
    *outcome.records.get(camelot_run::series(&study.project.model, &target.name).ok()?)?
}

impl Search<'_> {
    fn swarm(self, particles: usize) -> Result<Self> {
        let (axes, rounds) = (self.spans.len(), self.fit.evaluations / particles);
        let random =
            Xoshiro256PlusPlus::seed_from_u64(self.study.project.settings.seed.unwrap_or(1));
        let search = RefCell::new(self);
        let flown = ParticleSwarm::new((vec![0.0f64; axes], vec![1.0; axes]), particles)
            .with_rng_generator(random)
            .with_inertia_factor(WEIGHTS[0])
            .and_then(|swarm| swarm.with_cognitive_factor(WEIGHTS[1]))
            .and_then(|swarm| swarm.with_social_factor(WEIGHTS[2]))
            .and_then(|swarm| {
                Executor::new(Cost(&search), swarm)
                    .configure(|it| it.max_iters(rounds as u64 - 1))
                    .run()
                    .map(drop)
            });
        let search = search.into_inner();
        match flown {
            Err(error) if search.stopped.is_ok() => Err(Error::Fault(error.to_string())),
            _ => Ok(search),
        }
    }

    /// The swarm always takes the same course, so what the progress store has is not run again.
    fn evaluate(&mut self, points: Vec<&Vec<f64>>) -> Result<Vec<f64>> {
        let Search { fit, study, spans, store, member_queue, history, previewer, .. } = self;
        let (first, seed) = (history.len() + 1, study.project.settings.seed.unwrap_or(1));
        let members = points.into_iter().zip(first..).map(|(point, number)| {
            let values = fit.varied.iter().zip(&*spans).zip(point);
            let values = values.map(|((it, (span, ty)), &at)| Assignment {
                name: it.name.clone(),
                role: Role::Parameter,
                value: span.drawn(at, *ty),
            });
            Member { number, seed, values: values.collect() }
        });
        let members: Vec<_> = members.collect();
        let mut outcomes: Vec<Option<Outcome>> =
            members.iter().map(|it| store.outcome(it.number)).collect();
        let new = members.iter().zip(&outcomes).filter(|it| it.1.is_none()).map(|it| it.0.clone());
        let ran = member_queue.run(new.collect::<Vec<_>>().into_iter(), |finished| {
            let Some((member, outcome)) = finished else { return Ok(()) };
            outcome
                .error
                .iter()
                .for_each(|cause| (study.reporter)(StudyEvent::Failed { member, cause }));
            store.put_outcome(member, &outcome)?;
            outcomes[member - first] = Some(outcome);
            let done = first - 1 + outcomes.iter().flatten().count();
            (study.reporter)(StudyEvent::Done(done));
            previewer.offer(done, false, || {
                let round =
                    members.iter().zip(&outcomes).filter_map(|it| Some((it.0, it.1.as_ref()?)));
                let all = history.iter().map(|it| (&it.0, &it.1)).chain(round);
                fit.write_history(study, all, &preview_table(&study.folder))
            })
        });
        // A search that is stopped still reports the part of its round that is done.
        history.extend(members.into_iter().zip(outcomes).filter_map(|it| Some((it.0, it.1?))));
        ran?;
        Ok(history[first - 1..].iter().map(|(_, outcome)| fit.misfit(study, outcome)).collect())
    }
}

struct Cost<'a, 'b>(&'a RefCell<Search<'b>>);

impl CostFunction for Cost<'_, '_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, point: &Vec<f64>) -> Result<f64, argmin::core::Error> {
        Ok(self.bulk_cost(&[point])?[0])
    }

    fn bulk_cost<P: Borrow<Vec<f64>>>(
        &self,
        points: &[P],
    ) -> Result<Vec<f64>, argmin::core::Error> {
        let mut search = self.0.borrow_mut();
        search.evaluate(points.iter().map(Borrow::borrow).collect()).map_err(|error| {
            search.stopped = Err(error);
            argmin::core::Error::msg("it has stopped")
        })
    }
}
