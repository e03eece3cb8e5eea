//! Changes, in mid-run, how many steps the nodes fuse.
//!
//! They stop fusing where steering keeps cutting their sweeps short, and start again once it lets
//! the cells be. And the cost model is rough, so a long run on one node tries a few other numbers
//! of steps now and then, and keeps the quickest.

use super::Simulation;
use crate::error::Result;
use crate::steering::Pause;

/// After so many batches in a row that steering has cut to one step, the nodes stop fusing.
const MOST_CUT_SHORT: usize = 6;
/// They start again once cells have read the same for so many steps, and each time for more, if
/// steering would let so many be fused, and if that promises to be this many times as fast.
const FEWEST_CALM_STEPS: usize = 64;
const STEPS_AHEAD: usize = 16;
const LEAST_PROMISE: f64 = 1.3;
/// The first trial comes after so many seconds of steps, and so many times what it takes to
/// rearrange the cells. Each later one comes when the run is longer by this factor.
const FIRST_TRIAL: f64 = 1.0;
const REARRANGEMENTS_BEFORE_TRIAL: f64 = 60.0;
const BETWEEN_TRIALS: f64 = 1.6;
/// The seconds of each of a trial's batches, and how many count. One more warms the caches.
const TRIAL_BATCH: f64 = 0.02;
const TRIAL_BATCHES: usize = 2;
/// What is tried must be this many times as fast to be kept.
const LEAST_GAIN: f64 = 1.04;
const REARRANGED_BYTES_PER_SECOND: f64 = 2e9;

/// What one call of the nodes has come to.
pub struct Batch {
    pub offered: usize,
    pub taken: usize,
    pub seconds: f64,
    /// Whether cells read the same parameters after it as before.
    pub is_calm: bool,
}

#[derive(Default)]
pub struct Fusing {
    /// While steps are fused: how many of the latest batches steering has cut to one step.
    cut_short: usize,
    /// While they are not: for how many steps cells have read the same, and how often that has been
    /// looked into.
    calm_steps: usize,
    calm_spells: u32,
    /// The seconds of steps so far, and at the last trial.
    seconds: f64,
    last_trial: f64,
    trials: usize,
    /// The seconds for a step in the last batch but one.
    earlier_pace: f64,
    trial: Option<Trial>,
}

struct Trial {
    /// The steps that were fused before, and the seconds for a step then.
    incumbent: usize,
    pace: f64,
    /// The batches since.
    batches: usize,
}

impl Fusing {
    /// The steps of a batch, during a trial.
    pub fn trial_steps(&self) -> Option<usize> {
        self.trial.as_ref().map(|trial| (TRIAL_BATCH / trial.pace).clamp(1.0, 1e7) as usize)
    }
}

impl Simulation {
    pub(super) fn choose_fusing(&mut self, batch: Batch) -> Result<()> {
        if self.is_aborted() {
            return Ok(());
        }
        if self.should_switch(&batch)? {
            let is_stepwise = !self.nodes.coordinator.is_stepwise();
            let fusing = &mut self.batching.fusing;
            (fusing.cut_short, fusing.calm_steps, fusing.trial) = (0, 0, None);
            return self.nodes.retry(|coordinator| coordinator.set_stepwise(is_stepwise));
        }
        self.try_others(&batch)
    }

    /// Whether to stop fusing, or to start again.
    fn should_switch(&mut self, batch: &Batch) -> Result<bool> {
        let fusing = &mut self.batching.fusing;
        if !self.nodes.coordinator.is_stepwise() {
            if batch.offered > 1 {
                fusing.cut_short = if batch.taken == 1 { fusing.cut_short + 1 } else { 0 };
            }
            return Ok(fusing.cut_short >= MOST_CUT_SHORT);
        }
        fusing.calm_steps = if batch.is_calm { fusing.calm_steps + batch.taken } else { 0 };
        if fusing.calm_steps >> (2 * fusing.calm_spells) < FEWEST_CALM_STEPS {
            return Ok(false);
        }
        fusing.calm_spells += 1;
        self.steering.patience = usize::MAX;
        let most = STEPS_AHEAD.min((i32::MAX - self.step()) as usize);
        Ok(self.speculate(most, most, &Pause::default()).steps.len() == STEPS_AHEAD
            && self.nodes.retry(|coordinator| coordinator.gain_from_fusing())? > LEAST_PROMISE)
    }

    fn try_others(&mut self, batch: &Batch) -> Result<()> {
        let (fused, bytes) =
            (self.fused_steps().unwrap_or(1), self.cell_count() * self.model().cell_bytes());
        let (fusing, pace) = (&mut self.batching.fusing, batch.seconds / batch.taken.max(1) as f64);
        fusing.seconds += batch.seconds;
        // Noise only ever slows a batch, so the quicker of two is the truer.
        let best_pace = pace.min(std::mem::replace(&mut fusing.earlier_pace, pace));
        if let Some(trial) = &mut fusing.trial {
            trial.batches += 1;
            if trial.batches > TRIAL_BATCHES {
                let (incumbent, is_better) = (trial.incumbent, best_pace * LEAST_GAIN < trial.pace);
                fusing.trial = None;
                if !is_better {
                    return self.nodes.retry(|coordinator| coordinator.choose_fused(incumbent));
                }
            }
            return Ok(());
        }
        let rearranging = bytes as f64 / REARRANGED_BYTES_PER_SECOND;
        let due = FIRST_TRIAL.max(REARRANGEMENTS_BEFORE_TRIAL * rearranging);
        if fusing.seconds < due.max(BETWEEN_TRIALS * fusing.last_trial)
            || !self.nodes.coordinator.can_choose_fused()
        {
            return Ok(());
        }
        let demand = self.nodes.retry(|coordinator| coordinator.demand())?;
        let others = rivals(&demand.step_seconds, fused);
        (fusing.last_trial, fusing.trials) = (fusing.seconds, fusing.trials + 1);
        let Some(&other) = others.iter().cycle().nth(fusing.trials - 1) else { return Ok(()) };
        fusing.trial = Some(Trial { incumbent: fused, pace: best_pace, batches: 0 });
        self.nodes.retry(|coordinator| coordinator.choose_fused(other))
    }
}

/// The other numbers of steps that are worth a trial, given the guess at a step with each: single
/// steps against the best of the tiles, and sweeps of about twice and half the length.
fn rivals(guesses: &[(usize, f64)], fused: usize) -> Vec<usize> {
    let counts = || guesses.iter().map(|guess| guess.0);
    let tiled = guesses.iter().filter(|guess| guess.0 > 1).min_by(|a, b| a.1.total_cmp(&b.1));
    if fused == 1 {
        return tiled.iter().map(|guess| guess.0).collect();
    }
    let longer = counts().find(|&count| count >= 2 * fused);
    let shorter = counts().rfind(|&count| count > 1 && 2 * count <= fused);
    [Some(1), longer, shorter].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_steps_and_the_best_tiles_are_rivals() {
        let guesses = [(1, 3.0), (2, 9.0), (4, 6.0), (8, 5.0), (12, 4.0), (16, 4.5), (32, 7.0)];
        assert_eq!(rivals(&guesses, 1), [12]);
        assert_eq!(rivals(&guesses, 12), [1, 32, 4]);
        assert_eq!(rivals(&guesses[..1], 1).len(), 0);
    }
}
