//! Reductions, regions, draws and the ends of a run. `feedback` has steering that changes the rule.

use std::fmt::Write;

use crate::grid::npy;
use crate::outputs::{PLACEMENTS, with_model};

/// Width, height and depth, and the same box as both forms of region give it.
const GRIDS: [(usize, [i64; 3], [i64; 6]); 3] = [
    (1, [1300, 1, 1], [250, 1031, 1, 1, 1, 1]),
    (2, [301, 9, 1], [2, 259, 3, 8, 1, 1]),
    (3, [263, 4, 5], [255, 258, 2, 3, 2, 5]),
];

fn size([x, y, z]: [i64; 3], dimension: usize) -> String {
    [x, y, z].map(|extent| extent.to_string())[..dimension].join("x")
}

fn cells_in([x1, x2, y1, y2, z1, z2]: [i64; 6]) -> impl Iterator<Item = [i64; 3]> {
    (z1..=z2).flat_map(move |z| (y1..=y2).flat_map(move |y| (x1..=x2).map(move |x| [x, y, z])))
}

#[test]
fn every_reduction_of_every_type() {
    type Cast = fn(i64) -> i64;
    let types: [(&str, Cast); 10] = [
        ("char", |v| (v as i8).into()),
        ("unsigned char", |v| (v as u8).into()),
        ("short", |v| (v as i16).into()),
        ("unsigned short", |v| (v as u16).into()),
        ("int", |v| v),
        ("unsigned int", |v| (v as u32).into()),
        ("long", |v| v),
        ("unsigned long", |v| v.abs()),
        ("float", |v| v),
        ("double", |v| v),
    ];
    // Odd, so that a wrapping product never settles at 0.
    let formula = "((GetX * 7919 + GetY * 613 + GetZ * 31) % 100003 - 50000) | 5";
    let value = |[x, y, z]: [i64; 3]| ((x * 7919 + y * 613 + z * 31) % 100003 - 50000) | 5;
    for (dimension, extent, bounds) in GRIDS {
        let (mut state, mut rule, mut steering, mut expected) = <[String; 4]>::default().into();
        for (i, (name, cast)) in types.into_iter().enumerate() {
            write!(state, "{name} s{i}[2]; ").unwrap();
            let new = if name == "unsigned long" { "abs(v)" } else { "v" };
            write!(rule, "update(cell_s{i}[1], {new}); ").unwrap();
            let all = [1, extent[0], 1, extent[1], 1, extent[2]];
            for (region, bounds) in [("All", all), ("Box", bounds), ("old", bounds)] {
                let values = || cells_in(bounds).map(|cell| cast(value(cell)));
                let fold = |f: fn(i64, i64) -> i64| values().reduce(f).unwrap();
                let (count, sum) = (values().count() as i64, fold(i64::wrapping_add));
                let mut results = vec![
                    ("sum", sum),
                    ("min", fold(i64::min)),
                    ("max", fold(i64::max)),
                    ("count", count),
                    ("land", 1),
                    ("lor", 1),
                    ("lxor", count % 2),
                ];
                if i < 8 {
                    results.push(("prod", fold(i64::wrapping_mul)));
                    results.push(("band", fold(|a, b| a & b)));
                    results.push(("bor", fold(|a, b| a | b)));
                    results.push(("bxor", fold(|a, b| a ^ b)));
                }
                for (operation, result) in results {
                    let call = format!("region_{operation}({region}, s{i}[1])");
                    writeln!(steering, "printf(\"{call} %ld\\n\", (long){call});").unwrap();
                    writeln!(expected, "{call} {result}").unwrap();
                }
                let call = format!("region_mean({region}, s{i}[1])");
                writeln!(steering, "printf(\"{call} %.6f\\n\", {call});").unwrap();
                writeln!(expected, "{call} {:.6}", sum as f64 / count as f64).unwrap();
            }
        }
        let ranges: Vec<_> = bounds.chunks(2).map(|b| format!("{}:{}", b[0], b[1])).collect();
        let model = format!(
            "cadef {{ dimension {dimension}; state ({state}); region Box ({});
                     region (old ({}, 0,9,1)); }}
             {{ int v = {formula}; {rule} }}
             steering {{ {steering} }}",
            ranges[..dimension].join(","),
            bounds.map(|bound| bound.to_string()).join(","),
        );
        let scratch = with_model("reductions", model);
        for placement in PLACEMENTS {
            let run = format!("run m.cpt -q --size {} --steps 1", size(extent, dimension));
            scratch.camelot(&format!("{run} {placement}")).succeeded().printed(&expected);
        }
    }
}

#[test]
fn nan_zeros_and_logic() {
    let scratch = with_model(
        "special values",
        r#"cadef { dimension 1; state (float h); } { }
        steering { printf("%g %g %g %g %g %g %g %g\n", region_min(All, h), region_max(All, h),
          region_sum(All, h), region_prod(All, h), (double)region_count(All, h),
          (double)region_land(All, h), (double)region_lor(All, h), (double)region_lxor(All, h)); }"#,
    );
    for (most, one, expected) in [
        (0.0, -0.0, "-0 0 0 -0 0 0 0 0\n"),
        (-0.0, 0.0, "-0 0 0 -0 0 0 0 0\n"),
        (1.0, f32::NAN, "1 1 nan nan 600 1 1 0\n"),
        (f32::NAN, -3.0, "-3 -3 nan nan 600 1 1 0\n"),
        (1.0, f32::INFINITY, "1 inf inf inf 600 1 1 0\n"),
        (0.0, 0.25, "0 0.25 0.25 0 1 0 1 1\n"),
        // A product in `float` would overflow.
        (2.0, -0.5, "-0.5 2 1197.5 -1.03738e+180 600 1 1 0\n"),
    ] {
        for (i, placement) in PLACEMENTS.iter().enumerate() {
            let at = [0, 599, 256][i % 3];
            scratch.write("h.npy", npy(&[600], (0..600).map(|x| if x == at { one } else { most })));
            let run = format!("run m.cpt -q --load h=h.npy --steps 1 {placement}");
            scratch.camelot(&run).succeeded().printed(expected);
        }
    }
}

#[test]
fn rounded_sums_and_draws_do_not_depend_on_the_placement() {
    for (dimension, extent, _) in GRIDS {
        let offset = ["[1]", "[1,-1]", "[1,-1,1]"][dimension - 1];
        let model = format!(
            r#"cadef {{ dimension {dimension}; state (double d; float f); neighbor n[1] ({offset}A);
                       parameter (double gain 1); }}
            init {{ update(cell_d, normal() * exp(20 * uniform())); }}
            {{ update(cell_d, (cell_d + A_d * gain) / 2); update(cell_f, 1 + normal() / 50); }}
            setup {{ printf("%d\n", rand()); }}
            steering {{ record("draw", uniform()); record("sum", region_sum(All, d));
              printf("%.17g %.17g\n", region_mean(All, d), region_prod(All, f));
              if (step % 7 == 6) cpt_set_param(&gain, uniform()); }}"#
        );
        let scratch = with_model("rounded sums", model);
        let run = |flags: &str| {
            let size = size(extent, dimension);
            let run = format!("run m.cpt -q --size {size} --steps 40 --records r.csv {flags}");
            scratch.camelot(&run).succeeded()
        };
        let (text, records) = (run("").stdout, scratch.read("r.csv"));
        let mut draws = scratch.column("r.csv", "draw");
        for placement in PLACEMENTS {
            let command = run(placement).printed(&text).command;
            assert_eq!(scratch.read("r.csv"), records, "{command}");
        }
        run("--seed 2");
        draws.extend(scratch.column("r.csv", "draw"));
        draws.sort_by(f64::total_cmp);
        draws.dedup();
        assert!(draws.len() == 80 && draws[0] >= 0.0 && draws[79] < 1.0, "{draws:?}");
    }
}

#[test]
fn cells_outside_the_domain_count_in_no_reduction() {
    let scratch = with_model(
        "domain reductions",
        r#"cadef { dimension 2; state (int z; char on); boundary fixed; domain z;
                region R (start+1:end-1, :); }
        { update(cell_on, 1); }
        steering { printf("%ld %ld %ld %.4f %ld %ld %d\n", region_sum(R, z), region_min(R, z),
          region_count(R, on), region_mean(R, z), region_prod(R, on), region_band(R, on),
          (int)region_land(R, on)); }"#,
    );
    let z = |[x, y, _]: [i64; 3]| if y < 4 || (x * y) % 5 == 0 { -9999 } else { x + y };
    let text: String = cells_in([1, 300, 1, 12, 1, 1]).map(|c| format!("{}\n", z(c))).collect();
    let header = "ncols 300\nnrows 12\nxllcorner 0\nyllcorner 0\ncellsize 5\nNODATA_value -9999\n";
    scratch.write("z.asc", header.to_owned() + &text);
    let inside: Vec<_> = cells_in([2, 299, 1, 12, 1, 1]).map(z).filter(|&z| z > 0).collect();
    let (sum, count) = (inside.iter().sum::<i64>(), inside.len());
    let line = format!("{sum} 6 {count} {:.4} 1 1 1\n", sum as f64 / count as f64);
    for placement in PLACEMENTS {
        let run = format!("run m.cpt -q --load z=z.asc --steps 20 {placement}");
        scratch.camelot(&run).succeeded().printed(&line.repeat(20));
    }
}

#[test]
fn cells_see_regions_when_they_are_active() {
    let scratch = with_model(
        "regions in cells",
        "cadef { dimension 2; state (int h, visits; double far, seen);
                 region (zone (255,258,3,4,1,1, 20,32,4)); }
         { int ok;
           double most = MaxRegion(zone_h, &ok), least = MinRegion(zone_h, &ok);
           double sum = SumRegion(zone_h, &ok), mean = AvgRegion(zone_h, &ok);
           update(cell_seen, cell_seen + most + 2 * least + 3 * sum + 4 * mean + ok);
           update(cell_visits, cell_visits + InRegion(zone));
           update(cell_far, Distance(zone));
           update(cell_h, GetX + step); }",
    );
    let seen = [20.0, 24.0, 28.0, 32.0].map(|step| {
        let [least, mean, most] = [255.0, 256.5, 258.0].map(|x| x + step - 1.0);
        most + 2.0 * least + 3.0 * 8.0 * mean + 4.0 * mean + 1.0
    });
    for placement in PLACEMENTS {
        let saves = "--save seen=s.csv --save visits=v.csv --save far=f.csv";
        scratch
            .camelot(&format!("run m.cpt -q --size 270x9 --steps 50 {saves} {placement}"))
            .succeeded();
        let [s, v, f] = ["s.csv", "v.csv", "f.csv"].map(|name| scratch.cells(name));
        for (i, [x, y, _]) in cells_in([1, 270, 1, 9, 1, 1]).enumerate() {
            let far = ((x - x.clamp(255, 258)) as f64).hypot((y - y.clamp(3, 4)) as f64);
            let visits = if far == 0.0 { 4.0 } else { 0.0 };
            assert_eq!([s[i], v[i]], [seen.iter().sum(), visits], "{x},{y} {placement}");
            assert!((f[i] - far).abs() < 1e-4, "{x},{y} is {far} away, not {}", f[i]);
        }
    }
}

#[test]
fn a_run_ends_by_steps_abort_or_assertion() {
    let scratch = with_model(
        "endings",
        r#"cadef { dimension 2; state (int h); parameter (int stop 37, int fail 1000); }
        { update(cell_h, cell_h + 1); }
        setup { if (stop == 0) cpt_abort(); }
        steering { autonomic { efficiency 0.8; minimum_efficiency 0.6; check_every 10; deadline 99; }
          assert(region_max(All, h) < fail);
          if (region_max(All, h) == stop) { printf("stop\n"); cpt_abort(); printf("after\n"); } }"#,
    );
    for placement in PLACEMENTS {
        let run = format!("run m.cpt -q --size 300x20 --save h=h.csv --report r.json {placement}");
        for (flags, steps, cause, text) in [
            ("", 37, "cpt_abort", "stop\n"),
            ("--steps 36", 36, "steps", ""),
            ("--set stop=0", 0, "cpt_abort", ""),
        ] {
            scratch.camelot(&format!("{run} {flags}")).succeeded().printed(text);
            let report = scratch.json("r.json");
            assert_eq!((&report["steps"], &report["stopped_by"]), (&steps.into(), &cause.into()));
            assert_eq!(scratch.cells("h.csv"), [f64::from(steps); 6000]);
        }
        let failed = scratch.camelot(&format!("{run} --set fail=23"));
        failed.exited_with(1).mentions(&["m.cpt:5", "step 22"]);
    }
}
