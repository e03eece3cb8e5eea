//! `camelot_ca._core`: the library's calls, with bytes for arrays. The package around it gives them
//! the forms that Python's users know.

mod buffer;
mod call;
mod grid;
mod run;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::call::{CamelotError, ModelError, RunError, UsageError};
    #[pymodule_export]
    use crate::grid::{Grid, read_grid};
    #[pymodule_export]
    use crate::run::{Run, outline};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
