//! NVIDIA's compiler, which needs no GPU.

use std::ffi::{CStr, CString, c_char};

use cudarc::nvrtc::{result, sys};

use crate::error::{Error, Result};

/// Without these it would contract, flush or approximate.
const EXACT: [&str; 5] =
    ["--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "-w"];
/// The oldest architecture that CUDA 13 still has.
const OLDEST: &str = "compute_75";

struct Program(sys::nvrtcProgram);

impl From<result::NvrtcError> for Error {
    fn from(error: result::NvrtcError) -> Error {
        Error::Device(format!("NVRTC reports {:?}", error.0))
    }
}

/// The assembly for source in the dialect of CUDA.
pub fn ptx(source: &str) -> Result<String> {
    let program = Program::compile(source, OLDEST)?;
    // SAFETY: the program has been compiled.
    Ok(text(&unsafe { result::get_ptx(program.0) }?))
}

/// Machine code, which a driver loads even if it is a minor version behind the compiler.
pub fn cubin(source: &str, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
    let (program, mut length) = (Program::compile(source, &format!("sm_{major}{minor}"))?, 0);
    // SAFETY: the program has been compiled, and the bytes are as many as it asks for.
    unsafe {
        sys::nvrtcGetCUBINSize(program.0, &mut length).result()?;
        let mut bytes = vec![0u8; length];
        sys::nvrtcGetCUBIN(program.0, bytes.as_mut_ptr().cast()).result()?;
        Ok(bytes)
    }
}

pub fn version() -> Result<String> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: NVRTC's initialisers ask nothing of the caller, and nothing is called if it is absent.
    unsafe {
        if !sys::is_culib_present() {
            return Err(Error::Device(
                "CUDA's compiler, libnvrtc, is not found. Install it, as with `conda install cuda-nvrtc`, \
                 and put its folder in LD_LIBRARY_PATH".into(),
            ));
        }
        sys::nvrtcVersion(&mut major, &mut minor).result()?;
    }
    Ok(format!("NVRTC {major}.{minor}"))
}

impl Program {
    fn compile(source: &str, architecture: &str) -> Result<Program> {
        let (version, source) = (version()?, CString::new(source).expect("kernels are plain text"));
        let program = Program(result::create_program(&source, None)?);
        let mut options = EXACT.map(String::from).to_vec();
        options.push(format!("--gpu-architecture={architecture}"));
        // SAFETY: the program lives until it is dropped.
        unsafe {
            if result::compile_program(program.0, &options).is_err() {
                let log = text(&result::get_program_log(program.0)?);
                return Err(Error::Device(format!(
                    "{version} cannot build the kernels: {log:.2000}"
                )));
            }
        }
        Ok(program)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing uses it after this.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

fn text(terminated: &[c_char]) -> String {
    let text = CStr::from_bytes_until_nul(bytemuck::cast_slice(terminated));
    text.unwrap_or_default().to_string_lossy().into()
}
