//! One test for each optimisation, which fails if it stops firing.

use camelot_codegen::{Compiled, Range, Stored, Target, Technique, Vectors};
use carpet_lang::Ty;

use crate::{compiled, dumped, target};

const LIFE: &str = "
    cadef { dimension 2; state (char on); neighbor near = moore(1); }
    {
      int i, around = 0;
      for (i = 0; i < 8; i++) around += near_on[i];
      update(cell_on, around == 3 || (around == 2 && cell_on));
    }";
const NARROW: &str = include_str!("models/narrow_lanes.cpt");

/// A model with the state `a` of this type, a parameter `p`, and this transition function.
fn rule(ty: &str, body: &str) -> String {
    format!("cadef {{ dimension 2; state ({ty} a); parameter (p 0.5); }} {{ {body} }}")
}

fn optimised(text: &str) -> Compiled {
    compiled(text, &target(Vectors::Avx512))
}

fn without(technique: Technique, text: &str) -> Compiled {
    compiled(text, &Target { vectors: Vectors::Avx512, without: vec![technique] })
}

/// How many nodes of a listing contain `pattern` and are computed for each lane.
fn count(listing: &str, pattern: &str) -> usize {
    listing.lines().filter(|line| line.contains(pattern) && !line.contains("; uniform")).count()
}

/// The [`count`] before and after a pass, in the last kernel that went through it.
fn counts_around(pass: &str, text: &str, pattern: &str) -> [usize; 2] {
    let kernels = dumped(text, &target(Vectors::Avx512));
    let pairs = kernels.iter().flat_map(|kernel| kernel.dumps.windows(2));
    let pair = pairs.rev().find(|pair| pair[1].pass == pass).expect("the pass has run");
    [&pair[0], &pair[1]].map(|dump| count(&dump.listing, pattern))
}

#[test]
fn lowering_folds_constants_and_shares_equal_nodes() {
    let text = rule("float", "update(cell_a, (cell_a + 1) * (3 - 2) / 4 - (1 + cell_a));");
    let lowered = &dumped(&text, &target(Vectors::Avx512))[0].dumps[0].listing;
    assert_eq!(["= add", "= mul", "= div"].map(|op| count(lowered, op)), [1, 1, 0]);
}

#[test]
fn short_loops_are_unrolled() {
    assert_eq!(count(&optimised(LIFE).listing, "loop_begin"), 0);
    assert_eq!(count(&without(Technique::Unrolling, LIFE).listing, "loop_begin"), 1);
}

#[test]
fn uniform_values_are_hoisted_out_of_the_kernel() {
    let source = optimised(&rule("float", "update(cell_a, cell_a * (1 / p));")).program.source;
    assert!(source.contains("_mm512_mul_ps") && !source.contains("_mm512_div_ps"));
}

#[test]
fn field_ranges_finds_where_a_counter_stops() {
    let text = rule("int", "update(cell_a, cell_a < 7 ? cell_a + 1 : 0);");
    assert_eq!(optimised(&text).ranges, [Range::new(0, 7)]);
}

#[test]
fn thresholds_compares_floats_with_floats() {
    let text = rule("float", "if (cell_a > 0.1) update(cell_a, 0);");
    assert_eq!(counts_around("thresholds", &text, "f64"), [1, 0]);
}

#[test]
fn thresholds_compares_integers_with_integers() {
    let text = rule("int", "update(cell_a, cell_a < p);");
    assert_eq!(counts_around("thresholds", &text, "f32"), [1, 0]);
}

#[test]
fn group_sums_lets_rows_share_additions() {
    // The sum is written column by column, so no two slices would have a part in common.
    let text = "
        cadef {
          dimension 2; state (int a, sum);
          neighbor near[6] ([0,-1], [0,0], [0,1], [1,-1], [1,0], [1,1]);
        }
        init { update(cell_a, GetX); }
        {
          int left = near_a[0] + near_a[1] + near_a[2];
          update(cell_sum, left + near_a[3] + near_a[4] + near_a[5]);
        }";
    // Four slices read six rows, with one addition in each row and two for each slice.
    assert_eq!(counts_around("share_rows", text, "= add"), [5, 6 + 4 * 2]);
}

#[test]
fn share_rows_loads_each_row_once() {
    assert_eq!(counts_around("share_rows", LIFE, "= load"), [3 * 3, 3 * 6]);
    let slices = |compiled: Compiled| compiled.program.kernels[0].dense.as_ref().unwrap().slices;
    assert_eq!([optimised(LIFE), without(Technique::RowSharing, LIFE)].map(slices), [4, 1]);
}

#[test]
fn cells_sleep_unless_the_step_always_bears_on_them() {
    assert!(optimised(include_str!("models/tracking.cpt")).program.tracks);
    assert!(!optimised(&rule("float", "update(cell_a, step);")).program.tracks);
    assert!(!without(Technique::QuietTiles, LIFE).program.tracks);
}

#[test]
fn legalise_replaces_integer_division() {
    assert_eq!(counts_around("legalise", NARROW, "= div"), [1, 0]);
}

#[test]
fn narrow_gives_small_integers_small_lanes() {
    assert_eq!(counts_around("narrow", NARROW, "i16 = load"), [0, 3]);
    assert_eq!(optimised(NARROW).program.storage, [Stored::Plain(Ty::I16)]);
    assert_eq!(without(Technique::NarrowLanes, NARROW).program.storage, [Stored::Plain(Ty::I32)]);
}

#[test]
fn small_states_become_bit_planes() {
    assert_eq!(optimised(LIFE).program.storage, [Stored::Digits { count: 1, is_signed: false }]);
    assert_eq!(without(Technique::BitPlanes, LIFE).program.storage, [Stored::Plain(Ty::I8)]);
}

#[test]
fn fuse_logic_saves_gates_where_the_processor_has_three_inputs() {
    let [before, after] = counts_around("fuse_logic", LIFE, "u64 =");
    assert!(after * 4 < before * 3, "{before} gates became {after}");
    assert_eq!(count(&compiled(LIFE, &target(Vectors::Avx2)).listing, "logic"), 0);
}

#[test]
fn costly_branches_are_skipped() {
    let text = rule("float", "if (cell_a > 1) update(cell_a, powf(cell_a, p));");
    let skips = |compiled: Compiled| compiled.program.source.contains("zeroed()");
    assert!(skips(optimised(&text)));
    assert!(!skips(without(Technique::BranchSkipping, &text)));
}

#[test]
fn neighbours_along_a_row_are_cut_from_aligned_loads() {
    let text = "
        cadef { dimension 1; state (float a); neighbor sides[2] ([-1]West, [1]East); }
        { update(cell_a, West_a + East_a); }";
    assert!(optimised(text).program.source.contains("_mm512_alignr_epi32"));
}

#[test]
fn only_the_modellers_own_doubles_get_a_note() {
    let has_note = |body: &str| {
        optimised(&rule("float", body)).notes.iter().any(|note| note.topic == "float lanes")
    };
    assert!(!has_note("update(cell_a, powf(cell_a, p));"));
    assert!(has_note("update(cell_a, pow(cell_a, p));"));
    assert!(has_note("float half = cell_a; update(cell_a, half * 0.3);"));
}
