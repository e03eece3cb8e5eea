//! Parameters and the elements of arrays, as users write their names.

use std::ops::Range;

use carpet_lang::diagnostic::did_you_mean;
use carpet_lang::ir::Model;

use crate::error::{Result, refuse};

/// The type and the slots of `p`, `rate` or `rate[2]`.
pub fn parameter(model: &Model, written: &str) -> Result<(carpet_lang::Ty, Range<usize>)> {
    let name = written.split('[').next().unwrap_or_default().trim();
    let Some(found) = model.parameters().find(|parameter| parameter.name == name) else {
        let words = || model.sources.words().filter(|word| !word.is_empty());
        if words().zip(words().skip(1)).any(|pair| pair == ("define", name)) {
            return refuse(format!(
                "the model has no parameter `{name}`; `--define` changes a macro"
            ));
        }
        let names: Vec<_> = model.parameters().map(|parameter| &*parameter.name).collect();
        let listed = if names.is_empty() {
            "it has none".into()
        } else {
            format!("it has {}", names.join(", "))
        };
        return refuse(format!(
            "the model has no parameter `{name}`; {}",
            did_you_mean(name, names).unwrap_or(listed)
        ));
    };
    Ok((found.ty, elements(written, found.slots())?))
}

/// The part of `all` that `name` or `name[2]` means.
pub(crate) fn elements(written: &str, all: Range<usize>) -> Result<Range<usize>> {
    let Some((_, index)) = written.split_once('[') else { return Ok(all) };
    match index.trim().strip_suffix(']').and_then(|index| index.trim().parse::<usize>().ok()) {
        Some(index) if index < all.len() => Ok(all.start + index..all.start + index + 1),
        _ => refuse(format!("`{written}`: the index must be from 0 to {}", all.len() - 1)),
    }
}
