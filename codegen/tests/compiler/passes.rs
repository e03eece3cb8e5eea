//! Snapshots of the IR after each pass.

use camelot_codegen::Vectors;

use crate::{MODELS, compiled, dumped, target};

#[test]
fn the_ir_after_each_pass_matches_its_snapshot() {
    for (name, text) in MODELS {
        let (mut snapshot, mut shown) = (String::new(), Vec::new());
        for kernel in dumped(text, &target(Vectors::Avx512)) {
            for dump in kernel.dumps {
                let title = format!("{} after {}", kernel.symbol, dump.pass);
                match shown.iter().find(|(_, listing)| *listing == dump.listing) {
                    Some((earlier, _)) => snapshot += &format!("{title}: as {earlier}\n"),
                    None => {
                        snapshot += &format!("{title}:\n{}", dump.listing);
                        shown.push((title, dump.listing));
                    }
                }
            }
        }
        insta::assert_snapshot!(name, snapshot);
    }
}

#[test]
fn the_last_dump_of_each_kernel_is_what_was_emitted() {
    for (name, text) in MODELS {
        let target = target(Vectors::Avx512);
        let last_dumps = dumped(text, &target).into_iter().map(|kernel| {
            format!("{}:\n{}\n", kernel.symbol, kernel.dumps.last().unwrap().listing)
        });
        assert_eq!(last_dumps.collect::<String>(), compiled(text, &target).listing, "{name}");
    }
}
