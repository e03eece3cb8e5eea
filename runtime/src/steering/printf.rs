//! Converts values by C's own `snprintf`, so that old programs print as they always did.

use std::ffi::{CString, c_char, c_int, c_longlong};

use carpet_lang::ir::conversion::{NumberConversion, TextConversion};
use carpet_lang::{Bits, Ty};

/// The longest string that `sprintf` can make, and the longest result of one conversion.
pub const LONGEST: usize = 4096;

pub fn number(conversion: &NumberConversion, bits: Bits, text: &mut Vec<u8>) {
    let format = terminated(conversion.format().as_bytes());
    let real = Some(f64::from_bits(bits)).filter(|real| !real.is_nan()).unwrap_or(f64::NAN);
    // SAFETY: a `NumberConversion` reads exactly one argument, of the type that is passed here, and
    // `out` has room for `LONGEST` bytes.
    append(text, |out| unsafe {
        match conversion.ty() {
            Ty::F64 => libc::snprintf(out, LONGEST, format.as_ptr(), real),
            Ty::I64 => libc::snprintf(out, LONGEST, format.as_ptr(), bits as c_longlong),
            _ => libc::snprintf(out, LONGEST, format.as_ptr(), bits as c_int),
        }
    });
}

pub fn text(conversion: &TextConversion, string: &[u8], text: &mut Vec<u8>) {
    if conversion.format() == "%s" {
        return text.extend(string);
    }
    let [format, string] = [conversion.format().as_bytes(), string].map(terminated);
    // SAFETY: a `TextConversion` reads exactly one string, both strings are terminated, and `out`
    // has room for `LONGEST` bytes.
    append(text, |out| unsafe { libc::snprintf(out, LONGEST, format.as_ptr(), string.as_ptr()) });
}

/// `print` fills a buffer of `LONGEST` bytes, and gives the length that it would have needed.
fn append(text: &mut Vec<u8>, print: impl FnOnce(*mut c_char) -> c_int) {
    let mut buffer = [0u8; LONGEST];
    let length = print(buffer.as_mut_ptr().cast());
    text.extend(&buffer[..(length.max(0) as usize).min(LONGEST - 1)]);
}

fn terminated(bytes: &[u8]) -> CString {
    CString::new(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}
