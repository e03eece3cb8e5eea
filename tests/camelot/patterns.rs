//! Patterns evolve as they do in Golly.

use std::collections::BTreeMap;
use std::fs;

use crate::grid::Saved;
use crate::outputs::{shared_data, with_model};

fn model(rule: &str) -> String {
    let among = |counts: &str| counts.chars().map(|n| format!(" || n == {n}")).collect::<String>();
    let next = match rule {
        "WireWorld" => "cell_s == 3 ? (n == 1 || n == 2 ? 1 : 3) : cell_s ? cell_s + 1 : 0".into(),
        "/2/3" => "cell_s ? (cell_s + 1) % 3 : n == 2".into(),
        _ => {
            let (born, survives) = rule[1..].split_once("/S").unwrap();
            format!("cell_s ? 0{} : 0{}", among(survives), among(born))
        }
    };
    format!(
        "cadef {{ dimension 2; state (char s); neighbor near = moore(1); }}
         {{ int i, n = 0; for (i = 0; i < 8; i++) n += near_s[i] == 1; update(cell_s, {next}); }}"
    )
}

#[test]
fn every_pattern_reaches_gollys_result() {
    let Some(table) = shared_data("expected-patterns.tsv") else { return };
    for (i, line) in fs::read_to_string(&table).unwrap().lines().skip(1).enumerate() {
        let row: Vec<_> = line.split('\t').collect();
        // A plane of 640 by 640 holds all that any of the unbounded patterns reaches.
        let (rule, grid) = row[1].split_once(':').unwrap_or((row[1], "P640,640"));
        let boundary = if grid.starts_with('T') { "torus" } else { "fixed" };
        let (width, height) = grid[1..].split_once(',').unwrap();
        let scratch = with_model("pattern", model(rule));
        let name = row[0].rsplit('/').next().unwrap();
        fs::copy(table.with_file_name(row[0]), scratch.path(name)).unwrap();
        let run = format!(
            "run m.cpt --load s={name} --size {width}x{height} --boundary {boundary} --steps {} \
             --nodes {}",
            row[5],
            1 + i % 3
        );
        let saved = Saved::run(&scratch, &run, "end", &["s".into()]);
        let width: usize = width.parse().unwrap();
        let (mut xs, mut ys, mut states) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (at, state) in saved.grids[0].1.numbers().into_iter().enumerate() {
            if state != 0.0 {
                xs.push(at % width);
                ys.push(at / width);
                *states.entry(state as u8).or_insert(0) += 1;
            }
        }
        let span = |v: &[usize]| v.iter().max().unwrap() - v.iter().min().unwrap() + 1;
        let states: Vec<_> = states.iter().map(|(state, n)| format!("{state}:{n}")).collect();
        let found = format!("{} {} {} {}", xs.len(), span(&xs), span(&ys), states.join(","));
        assert_eq!(found, row[6..].join(" "), "{}", saved.command);
    }
}

#[test]
fn a_small_pattern_is_centred_rounding_down() {
    let scratch = with_model("centred", model("B3/S23"));
    scratch.write("p.rle", "x = 2, y = 2\n2o$bo!\n");
    let run = "run m.cpt --load s=p.rle --steps 0 --save s=s.csv --size";
    scratch.camelot(&format!("{run} 5x5 --nodes 3")).succeeded();
    let cells = scratch.cells("s.csv");
    assert_eq!((0..25).filter(|&i| cells[i] == 1.0).collect::<Vec<_>>(), [6, 7, 12]);
    scratch.camelot(&format!("{run} 1x5")).exited_with(1).mentions(&["p.rle"]);
}
