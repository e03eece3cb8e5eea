//! Devices as users name them.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::system::os;

/// What a node computes on. Files store its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Device {
    #[default]
    Cpu,
    Cuda(usize),
    OpenCl(usize),
}

impl Device {
    pub fn is_gpu(self) -> bool {
        self != Device::Cpu
    }

    /// The GPU that this machine seems to have. It loads no library, so a short run can ask.
    pub fn installed() -> Option<Device> {
        let has_any = |files: &[&str]| files.iter().any(|file| Path::new(file).exists());
        match has_any(os::CUDA_FILES) {
            true => Some(Device::Cuda(0)),
            false => has_any(os::OPENCL_FILES).then_some(Device::OpenCl(0)),
        }
    }
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Device, String> {
        let text = text.trim().to_lowercase();
        let (kind, number) = text.split_once(':').unwrap_or((&text, "0"));
        match (kind.trim(), number.trim().parse()) {
            ("cpu", _) if text == "cpu" => Ok(Device::Cpu),
            ("cuda", Ok(number)) => Ok(Device::Cuda(number)),
            ("opencl", Ok(number)) => Ok(Device::OpenCl(number)),
            _ => Err(format!("`{text}` is no device; write cpu, cuda, opencl, or one like cuda:1")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Device::Cpu => f.write_str("cpu"),
            Device::Cuda(number) => write!(f, "cuda:{number}"),
            Device::OpenCl(number) => write!(f, "opencl:{number}"),
        }
    }
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(text: String) -> Result<Device, String> {
        text.parse()
    }
}

impl From<Device> for String {
    fn from(device: Device) -> String {
        device.to_string()
    }
}
