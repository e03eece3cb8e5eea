//! The memory of a NumPy array, which is used while other Python threads run.

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// It keeps the array alive, and NumPy from resizing it.
pub struct Bytes(PyBuffer<u8>);

impl Bytes {
    pub fn of(array: &Bound<PyAny>) -> PyResult<Bytes> {
        let buffer = PyBuffer::get(array)?;
        match buffer.is_c_contiguous() && buffer.len_bytes() > 0 {
            true => Ok(Bytes(buffer)),
            false => Err(PyValueError::new_err("the array is empty, or has gaps")),
        }
    }

    /// For an array that the package has just made, and has given to nobody else.
    pub fn fresh(&mut self) -> &mut [u8] {
        assert!(!self.0.readonly(), "a new array can be written");
        // SAFETY: the buffer has so many bytes in a row, which nothing else refers to yet.
        unsafe { std::slice::from_raw_parts_mut(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the buffer has so many bytes in a row. As with NumPy's own functions, no other thread
        // may write them meanwhile.
        unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}
