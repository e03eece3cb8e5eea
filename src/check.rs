//! `camelot check`.

use std::fmt::Write;
use std::path::PathBuf;

use camelot_codegen::gpu::{Dialect, Features};
use camelot_codegen::{Note, Target, Technique, Vectors};
use camelot_run::{Error, Project, Result, Settings};
use carpet_lang::World;
use carpet_lang::ir::Model;
use clap::ValueEnum;

use crate::messages::{context, print};

/// Show a model's errors and warnings, and how it will be compiled
#[derive(clap::Args)]
#[command(after_help = "Example:\n  camelot check examples/life.cpt --explain")]
pub struct Arguments {
    /// A CARPET model, or a run file that names one
    model: PathBuf,
    /// Define a macro, in place of any #define of it in the model
    #[arg(long, value_name = "NAME=VALUE", value_parser = camelot_run::macro_definition)]
    define: Vec<(String, String)>,
    /// Say which optimisations apply, and what blocks the others
    #[arg(long)]
    explain: bool,
    /// Print the kernels, or their rules after each pass
    #[arg(long, value_name = "FORM")]
    emit: Option<Form>,
    /// Compile for avx512, avx2 or baseline [default: this processor's widest]
    #[arg(long)]
    vectors: Option<Vectors>,
    /// Leave out these techniques
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    without: Vec<Technique>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    Ir,
    Passes,
    Rust,
    Cuda,
    Opencl,
    Ptx,
}

pub fn check(arguments: &Arguments) -> Result {
    let settings = Settings { define: arguments.define.clone(), ..Settings::default() };
    let model = Project::open(&arguments.model, settings, &context(false, None))?.model;
    if !arguments.explain && arguments.emit.is_none() {
        return print(&format!("{}: no errors\n", arguments.model.display()));
    }
    let vectors = arguments.vectors.unwrap_or_else(camelot_runtime::widest_vectors);
    let (target, world) =
        (Target::new(vectors, arguments.without.clone()), World::new(&model, [1; 3]));
    let ranges = camelot_codegen::likely_ranges(&model, &world);
    let compiled = camelot_codegen::compile(&model, &world, &target, Some(&ranges));
    match arguments.emit {
        Some(Form::Ir) => print(&compiled.listing)?,
        Some(Form::Passes) => {
            for kernel in camelot_codegen::dump_passes(&model, &world, &target, Some(&ranges)) {
                for dump in kernel.dumps {
                    print(&format!("{} after {}:\n{}\n", kernel.symbol, dump.pass, dump.listing))?;
                }
            }
        }
        Some(Form::Rust) => print(&compiled.program.source)?,
        Some(form @ (Form::Cuda | Form::Opencl | Form::Ptx)) => {
            let features =
                Features { has_exact_float: true, has_double: true, shared_bytes: 48 << 10 };
            let (gpu, _) = camelot_codegen::compile_for_gpu(
                &model,
                &world,
                (&target, features),
                Some(&ranges),
            );
            let dialect =
                if matches!(form, Form::Opencl) { Dialect::OpenCl } else { Dialect::Cuda };
            let source = dialect.complete(&gpu.program.source);
            print(&match form {
                Form::Ptx => camelot_runtime::ptx(&source)
                    .map_err(|error| Error::System(error.to_string()))?,
                _ => source,
            })?
        }
        None => {}
    }
    if arguments.explain {
        print(&explanation(&model, &compiled.notes))?;
    }
    Ok(())
}

fn explanation(model: &Model, notes: &[Note]) -> String {
    let mut text = String::new();
    for note in notes {
        let _ = writeln!(
            text,
            "{:3}  {:15} {}",
            if note.applies { "yes" } else { "no" },
            note.topic,
            note.text
        );
        if let Some(span) = note.span {
            let line = model
                .sources
                .file(span)
                .text
                .lines()
                .nth(model.sources.line(span) - 1)
                .unwrap_or_default();
            let _ = writeln!(text, "{:21}{}: {}", "", model.sources.place(span), line.trim());
        }
    }
    if model.own_substates().any(|substate| substate.ty.is_integer()) {
        text += "\nThis takes integer substates to start as `init` leaves them, or as 0 and 1.\n\
                 A run looks at the values that it has loaded.\n";
    }
    text
}
