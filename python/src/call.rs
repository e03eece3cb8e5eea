//! How the library is called from Python, and what becomes of its errors.

use std::cell::RefCell;

use camelot_run::{Error, Result, STACK};
use corosensei::stack::DefaultStack;
use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

create_exception!(
    camelot_ca,
    CamelotError,
    PyException,
    "Whatever camelot refuses or fails to do."
);
create_exception!(
    camelot_ca,
    ModelError,
    CamelotError,
    "The model has errors, which the text shows."
);
create_exception!(camelot_ca, UsageError, CamelotError, "The settings are wrong or incomplete.");
create_exception!(
    camelot_ca,
    RunError,
    CamelotError,
    "An input is at fault, or the run has failed."
);

/// Does the work without the GIL, on a stack that is deep enough for any model.
pub fn call<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    thread_local!(static DEEP: RefCell<Option<DefaultStack>> = const { RefCell::new(None) });
    let outcome = py.detach(|| {
        let mut stack = DEEP.take().map_or_else(|| DefaultStack::new(STACK), Ok)?;
        let outcome = corosensei::on_stack(&mut stack, work);
        DEEP.set(Some(stack));
        outcome
    });
    outcome.map_err(|error| match error {
        Error::Model(_) => ModelError::new_err(error.to_string()),
        Error::Usage(text) => UsageError::new_err(text),
        _ => RunError::new_err(error.to_string()),
    })
}
