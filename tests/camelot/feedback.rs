//! Steering that changes what cells read, against a plain loop in C. The engine steers ahead on
//! guesses and lets idle cells sleep; neither may show.

use crate::outputs::{PLACEMENTS, with_model};

const PLAIN_LOOP: &str = r#"
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { DimX = 530, DimY = 70, All };
int GetX, GetY, step;
T now[DimY][DimX], next[DimY][DimX];
#define AT(x, y) now[(GetY - 1 + y + DimY) % DimY][(GetX - 1 + x + DimX) % DimX]
#define cell_h AT(0, 0)
#define N_h AT(0, -1)
#define S_h AT(0, 1)
#define W_h AT(-1, 0)
#define E_h AT(1, 0)
#define EACH for (GetY = 1; GetY <= DimY; GetY++) for (GetX = 1; GetX <= DimX; GetX++)
#define update(cell, value) next[GetY - 1][GetX - 1] = (value)
#define FOLD(start, f) ({ __typeof__(cell_h + 0L) a = start; EACH a = f; a; })
#define region_sum(r, s) FOLD(0, a + cell_h)
#define region_count(r, s) FOLD(0, a + (cell_h != 0))
#define region_min(r, s) FOLD(now[0][0], cell_h < a ? cell_h : a)
#define region_max(r, s) FOLD(now[0][0], cell_h > a ? cell_h : a)
#define cpt_set_param(at, value) (*(at) = (value))
#define cpt_abort() finish()
void init(), rule(), steer();
void finish() {
  FILE *file = fopen("expected.csv", "w");
  EACH fprintf(file, "%.17g\n", (double)cell_h);
  exit(0);
}
int main() {
  EACH init();
  memcpy(now, next, sizeof now);
  for (step = 0; step < 200; step++) {
    EACH rule();
    memcpy(now, next, sizeof now);
    steer();
  }
  finish();
}
"#;

/// The model has a substate `h` and a parameter `p`, which starts at 0, both of type `kind`.
fn agrees_with_c(kind: &str, variables: &str, init: &str, rule: &str, steering: &str) {
    let model = format!(
        "cadef {{ dimension 2; state ({kind} h); parameter ({kind} p 0);
                 neighbor n[4] ([0,-1]N, [0,1]S, [-1,0]W, [1,0]E); }}
         {variables}\ninit {{ update(cell_h, {init}); }}\n{{ {rule} }}\nsteering {{ {steering} }}"
    );
    let scratch = with_model("feedback", model);
    let c = format!(
        "typedef {kind} T; T p; {PLAIN_LOOP} {variables} void init() {{ update(cell_h, {init}); }}
         void rule() {{ {rule} }} void steer() {{ {steering} }}"
    );
    scratch.write("plain.c", c);
    let text = scratch.execute(scratch.compile_c("plain"), "").succeeded().stdout;
    let expected = scratch.cells("expected.csv");
    for placement in PLACEMENTS.iter().filter(|flags| !flags.contains("interpreter")) {
        let run = format!("run m.cpt -q --size 530x70 --steps 200 --save h=h.csv {placement}");
        let command = scratch.camelot(&run).succeeded().printed(&text).command;
        assert!(scratch.cells("h.csv") == expected, "h.csv is not expected.csv\n{command}");
    }
}

#[test]
fn a_time_step_set_from_the_minimum() {
    agrees_with_c(
        "double",
        "double t;",
        "1 + GetX * GetY % 17",
        "update(cell_h, cell_h + p * (N_h + S_h + W_h + E_h - 4 * cell_h));",
        r#"t += p; cpt_set_param(&p, 0.2 / region_min(All, h)); printf("%.17g\n", t);
           if (t > 9) cpt_abort();"#,
    );
}

#[test]
fn a_thermostat_that_flips_back_and_forth() {
    agrees_with_c(
        "int",
        "int flips, log_[4];",
        "GetX == 257 && GetY == 35 ? 900 : 0",
        "int m = (N_h + S_h + W_h + E_h) / 4; update(cell_h, m > 2 ? m + 3 * p - 1 : m);",
        r#"if (!p && region_max(All, h) < 20 || p && region_max(All, h) > 20 + flips * 3) {
             cpt_set_param(&p, !p); log_[flips++ % 4] += step;
             printf("%d %d %d\n", step, flips, log_[1]); }"#,
    );
}

#[test]
fn sleeping_cells_wake_for_a_parameter() {
    agrees_with_c(
        "int",
        "",
        "GetX % 260 == 0 && GetY == 9 ? 5 : 0",
        "if (cell_h < p && (N_h || W_h || GetX == 3 * p)) update(cell_h, cell_h + 1);",
        r#"if (step == 63 || step == 64) cpt_set_param(&p, step - 60);
           if (step == 70) cpt_set_param(&p, 0);
           if (step % 50 == 49 && region_count(All, h) > 9) cpt_set_param(&p, step == 149);
           if (step % 25 == 0) printf("%ld\n", region_sum(All, h));"#,
    );
}

#[test]
fn sleeping_cells_wake_for_variables_and_arrays() {
    agrees_with_c(
        "short",
        "int column, rain[70]; int wet(int y) { return rain[y - 1]; }",
        "0",
        "update(cell_h, GetX == column && wet(GetY) ? wet(GetY) : (cell_h + W_h) / 3);",
        r#"cpt_set_param(&p, region_count(All, h) ? 0 : p + 1);
           rain[step * 7 % 70] = 0;
           if (p == 19) { column = 250 + step; rain[(step + 2) * 7 % 70] = 3000; }
           printf("%ld\n", region_sum(All, h));"#,
    );
}

#[test]
fn sleeping_cells_wake_for_the_sign_of_zero() {
    agrees_with_c(
        "double",
        "",
        "0",
        "if (1 / p < 0) update(cell_h, cell_h + 1);",
        "if (step == 90) cpt_set_param(&p, -0.0); if (step == 93) cpt_set_param(&p, 0.0);",
    );
}

#[test]
fn a_two_state_rule_switched_by_its_population() {
    agrees_with_c(
        "char",
        "long top = 60;",
        "GetX % 256 == 0 && GetY == 1",
        "int n = N_h + S_h + W_h + E_h; update(cell_h, p ? cell_h && n == 4 : cell_h || n > 0);",
        r#"long n = region_count(All, h);
           if (n > top) { cpt_set_param(&p, 1); top = n * 3; }
           if (n < 12) cpt_set_param(&p, 0);
           printf("%ld %ld %ld\n", n, region_sum(All, h), region_max(All, h));"#,
    );
}

#[test]
fn a_blinking_pattern_is_counted_on_every_step() {
    agrees_with_c(
        "char",
        "",
        "GetX > 250 && GetX < 260 && GetY == 40",
        "update(cell_h, cell_h == 1 ? 2 : cell_h == 2 ? 1 : p && N_h == 2);",
        r#"if (step % 3 == 0) printf("%ld\n", region_sum(All, h));
           cpt_set_param(&p, step % 61 == 59 && region_max(All, h) == 1 || step == 150);"#,
    );
}

#[test]
fn a_fault_after_a_wrong_guess_is_no_fault() {
    agrees_with_c(
        "int",
        "int table[40], seen;",
        "0",
        "assert(cell_h < 30); update(cell_h, p ? 0 : cell_h + 1 + table[cell_h] / (30 - cell_h));",
        r#"long top = region_max(All, h); cpt_set_param(&p, top == 29);
           seen = top ? seen + 1 : 0; assert(seen == top);
           printf("%ld\n", 100 / (top - seen + 1) + table[seen]);"#,
    );
}

#[test]
fn one_reduction_decides_whether_another_is_needed() {
    agrees_with_c(
        "int",
        "",
        "GetX * GetY % 7",
        r#"update(cell_h, (cell_h + E_h + p) % 1009);
           if (p == 3 && GetX == 300 && GetY > 68) printf("cell %d %d\n", step, cell_h);"#,
        r#"long i, sum = region_sum(All, h);
           for (i = 0; i < sum % 3; i++) if (sum % 5 == 0) printf("%ld\n", region_count(All, h));
           if (sum % 11 == 0) cpt_set_param(&p, region_count(All, h) % 4);
           if (step > 150 && sum % 13 == 0) cpt_abort();"#,
    );
}

/// Zero times a steered value lets a cell sleep, but not through a change of sign or an infinity.
#[test]
fn sleeping_cells_wake_for_what_a_factor_makes_of_zero() {
    agrees_with_c(
        "double",
        "",
        "GetX == 100 && GetY == 9 ? 1 : 0",
        "double product = p * fabs(N_h); update(cell_h, product != product ? 7 : product);",
        r#"cpt_set_param(&p, step == 190 ? INFINITY : (step < 80 ? 0.5 : -0.5) + step * 1e-3);
           if (step % 20 == 15) printf("%g\n", region_max(All, h) > 1 ? 1.0 : 0.0);"#,
    );
}
