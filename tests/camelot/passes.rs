//! Rules at the corners of single passes, which random programs seldom reach.

use crate::outputs::with_model;

#[test]
fn a_circuit_may_be_too_large_for_several_rows_at_once() {
    let scratch = with_model(
        "large circuit",
        "cadef { dimension 2; neighbor n = moore(1); state (char s); }
         init { update(cell_s, GetX == 2 && GetY == 2); }
         { unsigned long h = cell_s;
           for (int i = 0; i < 8; i++) h = h * 6364136223846793005UL + n[i]_s;
           update(cell_s, h & 1); }",
    );
    scratch.camelot("run m.cpt --size 4x4 --steps 1 --save s=s.csv").succeeded();
    // The factor is odd, so the lowest bit is the parity of the nine cells.
    let block = (0..16).map(|cell| f64::from(cell % 4 < 3 && cell / 4 < 3));
    assert_eq!(scratch.cells("s.csv"), block.collect::<Vec<_>>());
}

#[test]
fn a_condition_may_be_shared_many_times_over() {
    let scratch = with_model(
        "shared condition",
        "cadef { dimension 2; neighbor n = moore(1); state (char s); }
         { int b = GetX > 100;
           for (int i = 0; i < 40; i++) b = (b && GetX != i + 200) || (b && GetY != i + 200);
           assert(!b);
           update(cell_s, !n[0]_s); }",
    );
    scratch.camelot("run m.cpt --size 101x2 --steps 1").exited_with(1).mentions(&["(101, 1)"]);
}

#[test]
fn a_sum_stays_whole_when_one_of_its_uses_dies() {
    let scratch = with_model(
        "dead use",
        "cadef { dimension 1; state (int s); }
         init { update(cell_s, GetX); }
         { int k = 0, m = 0;
           for (int i = 0; i < cell_s; i++) { int x = i + cell_s; k += x; m ^= x; }
           update(cell_s, (k & 7) > 7.5 ? 0 : m); }",
    );
    scratch.camelot("run m.cpt --size 70 --steps 1 --save s=s.csv").succeeded();
    let expected = (1..=70).map(|s| f64::from((s..2 * s).fold(0, |m, x| m ^ x)));
    assert_eq!(scratch.cells("s.csv"), expected.collect::<Vec<_>>());
}

#[test]
fn sleeping_bits_wake_for_a_table_that_became_gates() {
    let scratch = with_model(
        "table of gates",
        "cadef { dimension 2; neighbor n = moore(1); state (char s); parameter (char r[2] {0,0}); }
         { int k = 0; for (int i = 0; i < 8; i++) k += n[i]_s;
           update(cell_s, k == 3 || cell_s || r[n[0]_s] != 0); }
         steering { if (step == 150) cpt_set_param(&r[0], 1); }",
    );
    scratch.camelot("run m.cpt --size 600x40 --steps 200 --save s=s.csv").succeeded();
    assert!(scratch.cells("s.csv") == [1.0; 600 * 40]);
}

#[test]
fn explain_blames_only_the_modellers_own_doubles() {
    for (value, is_blamed) in
        [("cell_h * 0.1 + 1", true), ("pow(cell_h, p)", true), ("powf(cell_h, p) * 0.1f", false)]
    {
        let model = format!(
            "cadef {{ dimension 1; state (float h); parameter (p 1.3); }}\n{{ update(cell_h, {value}); }}"
        );
        let text = with_model("explain", model).camelot("check m.cpt --explain").succeeded().stdout;
        assert_eq!(text.contains("`double`") && text.contains("m.cpt:2"), is_blamed, "{text}");
    }
}
