//! `--device auto`: a run starts on the processor, and takes the machine's GPU if it lasts.
//!
//! The GPU is opened and tested on another thread while the steps go on, so no run waits for one.

use std::thread::JoinHandle;

use camelot_runtime::{Device, Gpu, GpuInfo, Result, Simulation, spawn};

use super::calibrate::LEAST_GAIN;
use super::recover::Recovery;
use super::{Scheduler, Supervisor};
use crate::config::grid_file::NodeSpec;
use crate::error::refused;
use crate::launch::Transport;
use crate::policy::event_log::Kind;
use crate::policy::manager::Manager;
use crate::policy::monitor::Availability;
use crate::supervise::request::{Balance, Nodes, Request};
use crate::sync::lock;

/// It names the GPU to consider, in place of the one that is found. `cpu` names none.
const VARIABLE: &str = "CAMELOT_GPU";
/// So many seconds of steps show a run's pace.
const SECONDS_TO_JUDGE: f64 = 0.5;
/// Moving a run takes about so many seconds, and so many more for each byte of its cells.
const MOVING: [f64; 2] = [1.5, 3e-9];
/// What is left of the run must be this many times as long.
const LEAST_PAYBACK: f64 = 8.0;

#[derive(Default)]
pub enum AutoGpu {
    #[default]
    Settled,
    Candidate(Candidate),
    Opening(Candidate, JoinHandle<Result<GpuInfo, String>>),
}

#[derive(Clone, Copy)]
pub struct Candidate {
    device: Device,
    /// Whether the user has named it. It is then timed, whatever is guessed of it.
    is_named: bool,
}

impl AutoGpu {
    /// Only a run that says nothing of where it is to go gets one.
    pub fn new(request: &Request) -> Result<AutoGpu> {
        let Request { nodes, devices, job, threads, transport, balance, .. } = request;
        let is_unplaced = matches!(nodes, Nodes::Unstated)
            && devices.is_empty()
            && job.is_none()
            && threads.is_none();
        if !is_unplaced || *transport == Some(Transport::Mpi) || *balance != Balance::Auto {
            return Ok(AutoGpu::Settled);
        }
        let named =
            std::env::var(VARIABLE).ok().filter(|text| !text.is_empty()).map(|text| text.parse());
        let named = named.transpose().map_err(|cause| refused(format!("{VARIABLE}: {cause}")))?;
        let device = named.or_else(Device::installed).filter(|device| device.is_gpu());
        let candidate = device.map(|device| Candidate { device, is_named: named.is_some() });
        Ok(candidate.map_or(AutoGpu::Settled, AutoGpu::Candidate))
    }
}

impl Scheduler {
    pub(super) fn take_gpu_if_it_pays(&self, simulation: &mut Simulation) -> Result<()> {
        let mut supervisor = lock(&self.0);
        let Some(device) = supervisor.ready_gpu(simulation) else { return Ok(()) };
        let (moved, node) =
            (supervisor.add_gpu(simulation, device), supervisor.inventory.entries.len() - 1);
        if let (Err(error), Availability::Waiting) =
            (&moved, supervisor.inventory.availability(node))
        {
            // The cells could not be saved, and are still where they were.
            supervisor.inventory.leave_out(node, &error.to_string());
            supervisor.log_warnings(simulation.step());
            return Ok(());
        }
        drop(supervisor);
        simulation.heal_with(Box::new(Recovery(self.0.clone())));
        moved.or_else(|error| simulation.heal(error))
    }
}

impl Supervisor {
    /// The GPU to add, once it is open and promises a gain.
    fn ready_gpu(&mut self, simulation: &Simulation) -> Option<Device> {
        let (timing, step) = (simulation.timing(), simulation.step());
        if matches!(self.auto_gpu, AutoGpu::Settled)
            || timing.stepping < SECONDS_TO_JUDGE
            || simulation.is_checkpointing()
        {
            return None;
        }
        let pace = timing.stepping / f64::from((step - timing.first_step).max(1));
        let left = self.request.steps.map_or(timing.stepping, |end| pace * f64::from(end - step));
        let moving = MOVING[0]
            + MOVING[1] * (simulation.cell_count() * simulation.model().cell_bytes()) as f64;
        if left < LEAST_PAYBACK * moving {
            return None;
        }
        let (Candidate { device, is_named }, opened) = match std::mem::take(&mut self.auto_gpu) {
            AutoGpu::Opening(candidate, thread) if thread.is_finished() => {
                (candidate, thread.join().ok()?)
            }
            AutoGpu::Candidate(candidate) => {
                let open = move || {
                    Gpu::open(candidate.device)
                        .map(|gpu| gpu.info().clone())
                        .map_err(|it| it.to_string())
                };
                self.auto_gpu = AutoGpu::Opening(candidate, spawn(open).ok()?);
                return None;
            }
            other => {
                self.auto_gpu = other;
                return None;
            }
        };
        let guess = opened.and_then(|gpu| Ok((simulation.guess_on_gpu(&gpu)?, gpu.is_processor)));
        match guess {
            Ok((seconds, is_processor)) => {
                (is_named || !is_processor && seconds < pace).then_some(device)
            }
            // Nearly every machine has some graphics, so OpenCL's absence is no news.
            Err(_) if !is_named && matches!(device, Device::OpenCl(_)) => None,
            Err(why) => {
                self.log(step, Kind::Warning, format!("{device} is left out: {why}"));
                None
            }
        }
    }

    /// Starts a node on it beside the processor's, times both, and shares the rows out.
    fn add_gpu(&mut self, simulation: &mut Simulation, device: Device) -> Result<()> {
        let demand = simulation.demand();
        self.inventory.add(NodeSpec { name: device.to_string(), device, ..NodeSpec::default() });
        self.inventory.stage_all()?;
        self.reset_manager(demand?);
        self.restart(simulation)?;
        self.improve(simulation, LEAST_GAIN)?;
        let node = self.inventory.entries.len() - 1;
        let Manager { plan, monitor, .. } = self.manager();
        let rows = plan.rows_of(node, &monitor.work.demand);
        let reason = format!(
            "the run is long enough for {device}, which has been timed and takes {rows} rows"
        );
        self.log(simulation.step(), Kind::Rebalance, reason);
        Ok(())
    }
}
