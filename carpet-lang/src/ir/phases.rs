//! The steps of a model that has a process which repeats until stable.
//!
//! Executors run one routine, in which a variable chooses the process. A worker runs that many times
//! within a step, and counts the cells that have changed to see when to go on to the next process.

use super::{Expr, ExprKind, Model, Op, Place, Routine, Stmt, Ty, VariableId};
use crate::source::Span;

/// Unless the model says otherwise, a process may repeat so often, or so often for each cell along
/// the grid's axes.
const LEAST_LIMIT: usize = 10_000;
const LIMIT_PER_CELL: usize = 10;

#[derive(Debug)]
pub struct Phases {
    pub routine: Routine,
    /// An `int` with the number of the process to run.
    pub variable: VariableId,
    /// The substate that is 1 where the last repetition has changed the cell.
    pub changed: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct UntilStable {
    pub span: Span,
    pub limit: Option<u32>,
}

impl UntilStable {
    /// The most repetitions on a grid of this size.
    pub fn limit_for(&self, size: [usize; 3]) -> u32 {
        let usual = LEAST_LIMIT.max(LIMIT_PER_CELL * size.iter().sum::<usize>());
        self.limit.unwrap_or(usual.try_into().unwrap_or(u32::MAX))
    }
}

impl Model {
    /// Brings the routine of the phases up to date with the processes.
    pub(crate) fn merge_processes(&mut self) {
        let Some(Phases { routine, variable, .. }) = &mut self.phases else { return };
        let span = Span::default();
        let phase = || Expr { ty: Ty::I32, span, kind: ExprKind::Read(Place::whole(*variable)) };
        let guarded = self.processes.iter().zip(0..).map(|(process, number)| {
            Stmt::If(phase().with(Op::Eq, Expr::int(number, span)), process.body.clone(), vec![])
        });
        routine.body = guarded.collect();
    }
}
