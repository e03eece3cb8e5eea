//! The kernel that takes one process over a box, from memory to memory. If its rule says which
//! cells it wakes, it visits only the listed tiles, and stamps those in which any woke.

use super::cell::{Cell, can_trap, cell, value};
use super::shape::Shape;
use super::{loaded_planes, stored_planes};
use crate::graph::{Hoisted, Rule};
use crate::program::Table;

/// In cells or words. A thread takes four of them.
pub fn tile(shape: &Shape) -> [usize; 3] {
    match (shape.model.dimension, shape.is_bits) {
        (1, _) => [1024, 1, 1],
        (2, false) => [64, 1, 16],
        (2, true) => [16, 1, 64],
        (_, false) => [32, 8, 4],
        (_, true) => [4, 16, 16],
    }
}

pub fn kernel(
    symbol: &str,
    shape: &Shape,
    rule: &Rule,
    tables: &mut Vec<Table>,
) -> (String, Hoisted) {
    let Cell { preamble, statements, uniforms } =
        cell(shape.model, rule, shape.skips_branches, tables, shape);
    let addresses = shape.addresses(&loaded_planes(rule), &stored_planes(rule));
    let stores = rule.stores.iter().map(|it| shape.write(it.plane, &value(rule, it.value)));
    let mut ending: String = stores.collect();
    if can_trap(rule) {
        ending += "if (trapped) {
            const i64 cell = LINE(row, slice) * held0 + x;
            ATOMIC_OR(OUTPUT(u32, words[TRAPS]) + cell / 32, 1u << cell % 32);
            ATOMIC_MAX(FLAG(FIRST_TRAP), ~(u32)slice);
            ATOMIC_MAX(FLAG(END_OF_TRAPS), (u32)slice + 1);
            }\n";
    }
    let [count, tile_number, stamp] = match rule.woken {
        Some(woken) => {
            ending += &format!("woken |= trapped | {};\n", value(rule, woken));
            // The launch before this one has listed the tiles.
            [
                "(i32)words[COUNT - HEADING]",
                "INPUT(i32, words[LIST])[item]",
                "if (woken) OUTPUT(u64, words[STAMPS])[tile] = words[STAGE];",
            ]
        }
        None => ["tiles0 * tiles1 * tiles2", "item", ""],
    };
    let [width, rows, slices] = tile(shape);
    let text = format!(
        "KERNEL({symbol}) {{
        BEGIN TRIPLE(held, HELD) TRIPLE(first, FIRST) TRIPLE(end, END) TRIPLE(tiles, TILES)
        {addresses}{preamble}const i32 count = GROUP < groups ? {count} : 0;
        for (i32 item = GROUP; item < count; item += groups) {{
        const i32 tile = {tile_number};
        bool woken = false;
        for (i32 at = THREAD; at < {width} * {rows} * {slices}; at += THREADS) {{
        const i32 x = tile % tiles0 * {width} + at % {width};
        const i32 row = tile / tiles0 % tiles1 * {rows} + at / {width} % {rows};
        const i32 slice = tile / tiles0 / tiles1 * {slices} + at / {width} / {rows};
        if (x < first0 || x >= end0 || row >= end1 || slice < first2 || slice >= end2) continue;
        {statements}{ending}}}
        {stamp}
        }}
        }}\n"
    );
    (text, uniforms)
}
