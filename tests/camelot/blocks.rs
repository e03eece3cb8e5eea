//! A grid that is cut along several axes gives the files, text and sums of one node.

use serde_json::json;

use crate::outputs::{with_endless_model, with_model};

/// Reads its corners, sums floats over a region that crosses the cuts, and prints from cells.
const MIXER: &str = r#"
cadef {
  dimension 3; state (float t, char mark); neighbor n = moore(1);
  region Part (200:400, 3:11, 2:9);
}
init { update(cell_t, uniform()); }
{
  update(cell_t, (n[0]_t + n[8]_t + n[25]_t + uniform()) / 3.1f);
  update(cell_mark, cell_t > 0.9f);
  if (step == 7 && uniform() < 0.0005f) printf("%d %d %d\n", GetX, GetY, GetZ);
}
steering { printf("%a %a\n", region_sum(Part, t), region_sum(All, t)); }"#;

fn transports() -> &'static [&'static str] {
    if cfg!(feature = "mpi") { &["threads", "mpi"] } else { &["threads"] }
}

#[test]
fn blocks_give_the_results_of_one_node_through_a_checkpoint() {
    let scratch = with_model("blocks", MIXER);
    scratch.camelot("run m.cpt --size 600x13x11 --steps 0 --save t=start.npy").succeeded();
    let results = |first: &str, then: &str| {
        let start = "run m.cpt --load t=start.npy --boundary torus --steps 9 --checkpoint c.ckpt";
        let mut printed = scratch.camelot(&format!("{start} {first}")).succeeded().stdout;
        let resume = "resume c.ckpt --steps 20 --save t=t.npy --save mark=mark.npy --save t=t.png";
        printed += &scratch.camelot(&format!("{resume} {then}")).succeeded().stdout;
        (printed, ["t.npy", "mark.npy", "t.png"].map(|name| scratch.bytes(name)))
    };
    let expected = results("--backend interpreter", "--backend interpreter");
    assert!(expected.0.lines().count() > 30);
    for transport in transports() {
        let [first, then] =
            ["2x2x2", "3x2x1"].map(|it| format!("--blocks {it} --transport {transport}"));
        assert!(results(&first, &then) == expected, "{transport}");
    }
}

#[test]
fn the_report_has_each_block() {
    let scratch = with_endless_model("blocks reported");
    let run = "run endless.cpt --size 512x90 --steps 5 --blocks 2x3 --balance off --report r.json";
    scratch.camelot(run).succeeded().mentions(&["blocks at the end: 256x30 on `0`"]);
    let nodes = scratch.json("r.json")["nodes"].take();
    assert_eq!(nodes[3]["block"], json!([[257, 512], [31, 60]]));
    assert_eq!(scratch.rows("r.json").into_values().collect::<Vec<_>>(), [15; 6]);
}

#[test]
fn blocks_that_do_not_fit_are_refused() {
    let scratch = with_endless_model("blocks refused");
    for (flags, complaint) in [
        ("--blocks 2x2x2", "has dimension 2"),
        ("--blocks 2x2 --nodes 3", "makes 4 blocks, and there are 3 nodes"),
        ("--blocks 3x1", "300 cells make at most 2, since it is cut at multiples of 256"),
        ("--blocks 1x9", "along y, whose 8 cells make at most 8"),
    ] {
        let run = format!("run endless.cpt --size 300x8 --steps 1 {flags}");
        scratch.camelot(&run).exited_with(2).mentions(&[complaint]);
    }
}

/// An order goes down a tree, so the first rank speaks to a few others however many there are.
#[test]
#[cfg(feature = "mpi")]
fn the_messages_of_the_busiest_rank_do_not_grow_with_the_ranks() {
    let scratch = with_endless_model("traffic");
    let messages = |ranks: usize| {
        let run =
            format!("run endless.cpt --size 64x{} --steps 40 --fuse 2 --balance off", 16 * ranks);
        scratch
            .camelot(&format!("{run} --nodes {ranks} --transport mpi --report r.json"))
            .succeeded();
        let traffic = scratch.json("r.json")["traffic"].take();
        ["sweep", "batch"].map(|purpose| traffic[purpose]["messages"].as_f64().unwrap())
    };
    // Two halos each way; and an order and a reply for each of four branches and for the one above,
    // once for the steps and perhaps once for their timings.
    for [sweep, batch] in [6, 18].map(messages) {
        assert!((3.0..=4.0).contains(&sweep) && (2.0..=20.0).contains(&batch), "{sweep} {batch}");
    }
}

/// So many nodes are not heard with every batch.
#[test]
fn the_report_has_the_time_of_each_of_many_nodes() {
    let scratch = with_endless_model("many timings");
    let run = "run endless.cpt --size 64x240 --steps 30 --nodes 12 --balance off --report r.json";
    scratch.camelot(run).succeeded();
    let nodes = scratch.json("r.json")["nodes"].take();
    let times = nodes.as_array().unwrap().iter().map(|node| node["compute"].as_f64().unwrap());
    assert_eq!(times.filter(|&seconds| seconds > 0.0).count(), 12);
}
