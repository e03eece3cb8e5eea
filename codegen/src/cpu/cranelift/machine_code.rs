//! Compiled kernels, in a form that can travel to a node and run at any address.

use carpet_lang::ir::arith::Real;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, LibCall};
use cranelift_codegen::{CompiledCode, FinalizedRelocTarget};
use serde::{Deserialize, Serialize};

/// Each kernel starts on a cache line, which aligns its constants too.
const ALIGNMENT: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MachineCode {
    bytes: Vec<u8>,
    /// Where each kernel starts.
    symbols: Vec<(String, usize)>,
    /// Where the address of one of the [`substitutes`] belongs, and which.
    calls: Vec<(usize, usize)>,
}

impl MachineCode {
    pub(super) fn add(&mut self, symbol: &str, code: &CompiledCode) -> Result<(), String> {
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start, 0);
        self.bytes.extend(code.code_buffer());
        self.symbols.push((symbol.into(), start));
        for relocation in code.buffer.relocs() {
            let is_wanted = |&(call, _): &(LibCall, usize)| {
                relocation.target == FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call))
                    && (relocation.kind, relocation.addend) == (Reloc::Abs8, 0)
            };
            let function = substitutes().iter().position(is_wanted);
            let function = function.ok_or_else(|| format!("cannot link {relocation:?}"))?;
            self.calls.push((start + relocation.offset as usize, function));
        }
        Ok(())
    }

    /// The bytes to run in this process.
    pub fn linked(&self) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &(offset, function) in &self.calls {
            let address = substitutes()[function].1.to_ne_bytes();
            bytes[offset..][..address.len()].copy_from_slice(&address);
        }
        bytes
    }

    /// Where in those bytes a kernel starts.
    pub fn offset_of(&self, symbol: &str) -> Option<usize> {
        self.symbols.iter().find(|each| each.0 == symbol).map(|each| each.1)
    }
}

/// The functions for what SSE2 has no instruction for, with their addresses.
fn substitutes() -> [(LibCall, usize); 10] {
    macro_rules! table {
        ($($single:ident $double:ident $name:ident($($operand:ident),+);)+) => {{
            $(extern "C" fn $name<T: Real>($($operand: T),+) -> T {
                Real::$name($($operand),+)
            })+
            [$(
                (LibCall::$single, $name::<f32> as *const () as usize),
                (LibCall::$double, $name::<f64> as *const () as usize)
            ),+]
        }};
    }
    table! {
        CeilF32 CeilF64 ceil(a);
        FloorF32 FloorF64 floor(a);
        TruncF32 TruncF64 trunc(a);
        NearestF32 NearestF64 rint(a);
        FmaF32 FmaF64 fma(a, b, c);
    }
}
