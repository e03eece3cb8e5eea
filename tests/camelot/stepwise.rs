//! Single steps, between which the nodes steer for themselves.

use std::fmt::Write;

use crate::outputs::with_model;

const PLACEMENTS: [&str; 4] = [
    "--threads 1",
    "--threads 3 --tile 64x2",
    "--nodes 5 --threads 1 --balance off",
    "--shares 3,0,1,2 --backend interpreter",
];

/// Nodes get a series a few hundred rows at a time, and this clock passes over some rows.
#[test]
fn a_long_series_and_the_text_of_cells_and_steering_follow_a_plain_loop() {
    let scratch = with_model(
        "long series",
        r#"cadef { dimension 2; state (double h); parameter (double t 0, dt 1, rain 0); }
        {
            update(cell_h, cell_h + dt * rain * GetY);
            if (step % 400 == 7 && GetX == 1 && GetY % 9 == 0) printf("row %d\n", GetY);
        }
        steering {
            t = t + dt;
            dt = 1 + (long)region_max(All, h) % 3;
            if (step % 100 == 7) printf("%d %.0f %.0f\n", step, t, region_sum(All, h));
        }"#,
    );
    let rain = |time: u64| time * time % 11;
    let rows: String = (0..4000).map(|time| format!("{time},{}\n", rain(time))).collect();
    scratch.write("rain.csv", format!("t,rain\n{rows}"));
    let (mut time, mut dt, mut fallen, mut expected) = (0u64, 1, 0, String::new());
    for step in 0..1500 {
        fallen += dt * rain(time.min(3999));
        (time, dt) = (time + dt, 1 + fallen * 20 % 3);
        if step % 400 == 7 {
            expected += "row 9\nrow 18\n";
        }
        if step % 100 == 7 {
            writeln!(expected, "{step} {time} {}", fallen * 30 * (1..=20).sum::<u64>()).unwrap();
        }
    }
    for placement in PLACEMENTS {
        let run = "run m.cpt -q --size 30x20 --steps 1500 --clock t --series rain=rain.csv";
        scratch.camelot(&format!("{run} {placement}")).succeeded().printed(&expected);
    }
}

/// The other nodes learn of the fault only at the next reduction, if there is one.
#[test]
fn steering_stops_at_a_fault_in_the_last_nodes_cells() {
    for every in [1, 7, 1000] {
        let scratch = with_model(
            "fault between reductions",
            format!(
                r#"cadef {{ dimension 2; state (int n); }}
                {{ assert(cell_n < 45 || GetY < DimY); update(cell_n, cell_n + 1); }}
                steering {{ printf("%ld\n", step % {every} ? step + 1 : region_max(All, n)); }}"#
            ),
        );
        let expected: String = (1..=45).map(|count| format!("{count}\n")).collect();
        for placement in PLACEMENTS {
            let run = format!("run m.cpt -q --size 30x20 --steps 200 --fuse 1 {placement}");
            scratch
                .camelot(&run)
                .exited_with(1)
                .mentions(&["step 45", "(1, 20)"])
                .printed(&expected);
        }
    }
}

#[test]
fn nodes_stop_and_start_fusing_as_steering_allows() {
    let cases = [
        ("if (step >= 0) dt = 0.2 / (1 + region_mean(All, t));", true),
        ("dt = min(0.1, 0.01 * (step + 1) / region_mean(All, t));", false),
    ];
    for (steering, ends_stepwise) in cases {
        let scratch = with_model(
            "fusing",
            format!(
                "cadef {{ dimension 2; state (char t); neighbor n = vonneumann(1); parameter (dt 0.1); }}
                init {{ update(cell_t, rand() % 2); }}
                {{ update(cell_t, n_t[0] ^ n_t[1] ^ n_t[2] ^ (dt > 0.05f && n_t[3])); }}
                steering {{ {steering} }}"
            ),
        );
        let run =
            "run m.cpt -q --size 512x128 --steps 600 --threads 1 --save t=t.npy --report r.json";
        scratch.camelot(&format!("{run} --fuse 1")).succeeded();
        let expected = scratch.bytes("t.npy");
        scratch.camelot(run).succeeded();
        assert_eq!(scratch.json("r.json")["schedule"]["fused"] == 1, ends_stepwise, "{steering}");
        assert!(scratch.bytes("t.npy") == expected);
    }
}

#[test]
fn steering_sees_at_once_a_file_that_a_cell_has_opened() {
    let scratch = with_model(
        "opened by a cell",
        r#"cadef { dimension 2; state (float h); }
        FILE *f;
        { if (step == 20 && GetX == 1 && GetY == 1) f = fopen("log.txt", "w"); }
        steering { if (f && step < 23) printf("%d\n", step); }"#,
    );
    for placement in PLACEMENTS.into_iter().chain(["--fuse 4"]) {
        let run = format!("run m.cpt -q --size 30x20 --steps 40 {placement}");
        scratch.camelot(&run).succeeded().printed("20\n21\n22\n");
    }
}

/// The test for the usual case has conditions that the rule has too, and must leave them whole.
#[test]
fn a_point_source_beside_obstacles_is_not_lost() {
    let scratch = with_model(
        "point source",
        "cadef { dimension 2; boundary clamp; state (float a; char wall); neighbor c = moore(1); }
        init { update(cell_wall, GetX % 19 == 7 && GetY == 9); }
        {
            float s = 0;
            for (int i = 0; i < 8; i++) s += c[i]_wall ? cell_a : c[i]_a;
            if (GetY == 1 && GetX + 1 == DimX / 2) s = 56;
            update(cell_a, s / 8 + 1);
        }",
    );
    scratch
        .camelot("run m.cpt -q --size 40x12 --steps 3 --without quiet-tiles --save a=a.csv")
        .succeeded();
    let cells = scratch.cells("a.csv");
    assert_eq!([cells[18], cells[40 * 6]], [8.0, 3.0]);
}
