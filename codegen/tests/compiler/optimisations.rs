//! One test for each optimisation, which fails if it stops firing.

use camelot_codegen::{Compiled, Extreme, Range, Stored, Target, Technique, Vectors};
use carpet_lang::{FieldId, Ty};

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
    compiled(text, &Target::new(Vectors::Avx512, vec![technique]))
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

/// Finite volumes, whose `inflow` calls the function `f` of two depths.
fn volumes(f: &str, inflow: &str) -> String {
    format!(
        "#include <math.h>
        cadef {{
            dimension 2; boundary fixed; state (float h; char rock); parameter (dt 0.1);
            neighbor n[4] ([0,-1]N, [-1,0]W, [1,0]E, [0,1]S);
        }}
        float f(float a, float b) {{ return {f}; }}
        {{ update(cell_h, cell_h + dt * ({inflow})); }}
        steering {{ dt = 0.1f / (1 + region_max(All, h)); }}"
    )
}

const FACES: &str = "f(W_h, cell_h) - f(cell_h, E_h) + f(N_h, cell_h) - f(cell_h, S_h)";

#[test]
fn share_translates_works_out_each_face_once_and_each_cell_once() {
    let faces = volumes("expf(a * b) / (a - b)", FACES);
    assert_eq!(counts_around("share_translates", &faces, "= div"), [4, 2]);
    let cells = volumes("(expf(a) + expf(b)) / (a - b)", FACES);
    // Each `expf` takes a minimum with 90.
    assert_eq!(counts_around("share_translates", &cells, "= min"), [5, 1]);
    assert!(!without(Technique::FaceSharing, &faces).listing.contains("temporary"));
}

#[test]
fn split_upwind_makes_a_function_of_the_higher_cell_one_of_each_cell() {
    let text = volumes("expf(a + 1 > b ? a : b)", FACES);
    assert_eq!(counts_around("split_upwind", &text, "= min"), [4, 5]);
    assert_eq!(counts_around("share_translates", &text, "= min"), [5, 1]);
}

#[test]
fn usual_case_drops_the_selects_for_edges_and_flags() {
    let terms =
        ["N", "W", "E", "S"].map(|n| format!("(InDomain({n}) && !{n}_rock ? {n}_h : cell_h)"));
    let text = volumes("0", &terms.join(" + "));
    let dense = |compiled: Compiled| compiled.program.kernels[0].dense.clone().unwrap();
    let (with, plain) = (dense(optimised(&text)), dense(without(Technique::UsualCase, &text)));
    assert!(with.has_usual_case && !plain.has_usual_case && with.cost < plain.cost);
}

#[test]
fn the_extreme_that_an_adaptive_step_hangs_on_is_found_in_the_kernel() {
    let program = optimised(&volumes("a - b", FACES)).program;
    let extremes = &program.kernels[0].dense.as_ref().unwrap().extremes;
    assert_eq!(extremes[..], [Extreme { field: FieldId::new(0), is_greatest: true }]);
}

#[test]
fn only_the_steered_variable_that_changes_keeps_its_readers_awake() {
    let text = "cadef { dimension 2; state (float a); parameter (rare 1, clock 0); }
        { update(cell_a, cell_a > 5 ? clock : cell_a * rare); }
        steering { clock = clock + 1; if (step == 99999) rare = 2; }";
    assert_eq!(
        optimised(text).listing.split("dense").next().unwrap().matches("ismoving").count(),
        2
    );
}

#[test]
fn an_assertion_does_not_keep_faces_from_being_shared() {
    let text = volumes("expf(a * b) / (a - b)", FACES)
        .replace("{ update", "{ assert(cell_h > -1); update");
    assert_eq!(counts_around("share_translates", &text, "= div"), [4, 2]);
}

#[test]
fn a_loop_up_to_a_parameter_is_unrolled_as_far_as_the_array_that_it_indexes() {
    let text =
        "cadef { dimension 3; state (float a); neighbor n = moore(1); parameter (int most 6); }
        { float sum = 0; for (int i = 0; i < most; i++) sum += n_a[i]; update(cell_a, sum); }";
    assert_eq!(count(&optimised(text).listing, "loop_begin"), 0);
}
