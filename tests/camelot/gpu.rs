//! GPU nodes. They run on OpenCL's first device, which is PoCL's where there is no GPU, or on the one
//! that `CAMELOT_TEST_DEVICE` names.

use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;

use crate::generator::{Flavour, seeds};
use crate::harness::{Outcome, REPOSITORY, Running, Scratch, signal};
use crate::outputs::{with_endless_model, with_model};
use crate::scenario::Edges;
use crate::variations::{Engine, REFERENCE, assert_same_bits};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// Most of its cells sleep, and the order of its sum matters.
const MIXED: &str = r#"cadef {
  dimension 2; boundary clamp;
  state (double h; int hits);
  neighbor cross[4] ([0,-1]N, [-1,0]W, [1,0]E, [0,1]S);
  parameter (double rate 0.2);
}
init { update(cell_h, GetX % 17 == 3 && GetY < 9 ? uniform() : 0); }
{
  update(cell_h, cell_h + rate * (N_h + W_h + E_h + S_h - 4 * cell_h));
  update(cell_hits, cell_hits + (cell_h > 0.1));
}
steering {
  if (step % 5 == 4) printf("%a %a %ld\n", region_sum(All, h), region_max(All, h), region_count(All, hits));
}"#;

fn device() -> Option<&'static str> {
    static FOUND: LazyLock<Option<String>> = LazyLock::new(|| {
        let has_opencl =
            std::fs::read_dir("/etc/OpenCL/vendors").is_ok_and(|mut it| it.next().is_some());
        std::env::var("CAMELOT_TEST_DEVICE").ok().or(has_opencl.then(|| "opencl".into()))
    });
    FOUND.as_deref().or_else(|| skip("OpenCL has no device"))
}

#[allow(clippy::explicit_write, reason = "the test runner would swallow `eprintln!`")]
fn skip<T>(reason: &str) -> Option<T> {
    writeln!(io::stderr(), "skipped a test: {reason}").unwrap();
    None
}

impl Scratch {
    /// Starts `camelot` with these variables in its environment.
    fn start_with(&self, variables: &str, arguments: &str) -> Running<'_> {
        self.spawn("env", &format!("{variables} {} {arguments}", env!("CARGO_BIN_EXE_camelot")))
    }

    /// The variables under which OpenCL has the fault of this name in `faulty_opencl.c`.
    fn with_fault(&self, fault: &str) -> String {
        self.write("faulty.c", include_str!("samples/faulty_opencl.c"));
        let build = format!(
            "-shared -fPIC -D{fault} faulty.c -o {fault}.so -Wl,--no-as-needed -l:libOpenCL.so.1"
        );
        self.execute("gcc", &build).succeeded();
        format!("OPENCL_DYLIB_PATH={}", self.path(&format!("{fault}.so")).display())
    }
}

/// Each placement must print, save and end as the interpreter does. `GPU` stands for the device.
fn assert_like_the_interpreter(
    scratch: &Scratch,
    run: &str,
    files: &[&str],
    placements: &[&str],
) -> Outcome {
    let results = |flags: &str| {
        let outcome = scratch.camelot(&format!("run m.cpt -q {run} {flags}"));
        (files.iter().map(|file| scratch.bytes(file)).collect::<Vec<_>>(), outcome)
    };
    let (saved, expected) = results(REFERENCE);
    for placement in placements.iter().zip(std::iter::repeat(device()).flatten()) {
        let (files, found) =
            results(&format!("--device {}", placement.0.replace("GPU", placement.1)));
        assert!(
            (found.code, &found.stderr) == (expected.code, &expected.stderr),
            "{found}\n{expected}"
        );
        assert!(files == saved, "{found}");
        found.printed(&expected.stdout);
    }
    expected
}

const PLACEMENTS: [&str; 4] = [
    "GPU",
    "GPU --fuse 1",
    "cpu,GPU --shares 1,3,2,1 --fuse 3",
    "GPU,cpu --nodes 3 --balance random --check-every 4",
];

fn check_flavour(flavour: Flavour, count: u64) {
    let Some(gpu) = device() else { return };
    for seed in seeds(count) {
        let (scratch, rng) =
            (Scratch::new(&format!("GPU {flavour:?} seed {seed}")), &mut Rng::with_seed(seed));
        let subject = flavour.generate(seed, false).install(&scratch);
        let engine =
            if seed % 3 == 2 { Engine::without_some(seed, rng) } else { Engine::without(&[], 0) };
        let edges = Edges::in_turn(seed, subject.dimension, rng);
        assert_same_bits(&scratch, &subject, &edges, &[engine.on(gpu)], rng);
    }
}

#[test]
fn general_programs() {
    check_flavour(Flavour::General, 4);
}

#[test]
fn few_state_programs() {
    check_flavour(Flavour::FewStates, 4);
}

#[test]
fn sparse_programs() {
    check_flavour(Flavour::Sparse, 4);
}

#[test]
fn smooth_programs() {
    check_flavour(Flavour::Smooth, 2);
}

#[test]
fn adaptive_programs() {
    check_flavour(Flavour::Adaptive, 3);
}

#[test]
fn structured_programs() {
    check_flavour(Flavour::Structured, 2);
}

#[test]
fn every_reduction_has_the_order_of_the_processor() {
    let reducers = ["sum", "prod", "min", "max", "count", "mean"];
    let lines = ["f", "d", "n", "b"].iter().flat_map(|name| {
        let each = move |region| {
            reducers
                .map(|it| format!("printf(\"%a\\n\", (double)region_{it}({region}, {name}));\n"))
        };
        ["All", "Box"].into_iter().flat_map(each)
    });
    let steering: String = lines.collect();
    for (dimension, bounds, size) in [
        (1, "250:20031", "40000"),
        (2, "2:599, 3:70", "700x75"),
        (3, "255:258, 2:3, 2:5", "263x9x11"),
    ] {
        let model = format!(
            "cadef {{ dimension {dimension}; state (float f; double d; long n; char b); region Box ({bounds}); }}
            {{ float u = uniform(); update(cell_f, u < 0.5f ? 1 + u / 999 : 1 - u / 2999); update(cell_d, normal());
               update(cell_n, (long)(u * 1e6) * 2 - 999999); update(cell_b, u < 0.3f); }}
            steering {{ {steering} }}"
        );
        let run = format!("--size {size} --steps 2");
        assert_like_the_interpreter(
            &with_model("GPU reductions", model),
            &run,
            &[],
            &[PLACEMENTS[0], PLACEMENTS[2]],
        )
        .succeeded();
    }
}

#[test]
fn the_host_takes_cells_that_print_fault_or_call_its_functions() {
    let scratch = with_model(
        "GPU traps",
        r#"#include <math.h>
        cadef { dimension 2; state (double a; int n); neighbor near[2] ([1,1]Far, [0,-2]Up); parameter (int last 99); }
        process mix { update(cell_a, GetX % 9 == 0 ? erf(Far_a + 0.1 * GetY) : (Up_a + Far_a + 1) / 3); }
        process count {
          if (step % 4 == 1 && GetX == 3 && GetY % 7 == 0) printf("%d %d %a\n", step, GetY, Up_a);
          int turns = 0;
          while (step == last + 1 && GetY > 20 && Far_a < 9) turns += 2;
          update(cell_n, turns + 60 / (GetY > 11 && GetX > 40 ? last - step : 1));
        }"#,
    );
    let run = "--size 70x30 --steps 12";
    let saving = format!("{run} --save a=a.npy --save n=n.npy");
    assert!(
        assert_like_the_interpreter(&scratch, &saving, &["a.npy", "n.npy"], &PLACEMENTS)
            .stdout
            .contains("9 28 ")
    );
    assert_like_the_interpreter(&scratch, &format!("{run} --set last=6"), &[], &PLACEMENTS)
        .exited_with(1)
        .mentions(&["zero"]);
    assert_like_the_interpreter(&scratch, &format!("{run} --set last=-1"), &[], &PLACEMENTS[..1])
        .exited_with(1)
        .mentions(&["loop"]);
}

#[test]
fn a_flood_study_has_its_series_gauges_and_interventions() {
    let scratch = with_model("GPU flood", include_str!("../../examples/flood.cpt"));
    scratch.write("gauges.csv", "name,x,y\nhigh,35,15\nlow,400,305\n");
    scratch.write("rain.csv", "t,rain\n0,90\n40,300\n100,0\n");
    let run = "--size 90x50 --cell-size 10 --until 200 --series rain=rain.csv --gauges gauges.csv --gauge h \
        --records r.csv --save h=h.npy";
    assert_like_the_interpreter(&scratch, run, &["r.csv", "h.npy"], &PLACEMENTS).succeeded();

    scratch.write("m.cpt", MIXED);
    scratch.write(
        "run.toml",
        "model = 'm.cpt'\nat = ['30 fill h=2 100:140,90:95', '41 set rate=0.1']",
    );
    let run = "run run.toml -q --size 300x200 --save h=h.npy --steps";
    let (expected, cells) = (
        scratch.camelot(&format!("{run} 70 {REFERENCE}")).succeeded().stdout,
        scratch.bytes("h.npy"),
    );
    let Some(gpu) = device() else { return };
    let first =
        scratch.camelot(&format!("{run} 35 --device {gpu} --checkpoint c.ckpt")).succeeded().stdout;
    let rest = scratch.camelot(&format!(
        "resume c.ckpt -q --steps 70 --device cpu,{gpu} --shares 1,1 --report r.json"
    ));
    assert_eq!(first + &rest.succeeded().stdout, expected);
    assert!(scratch.bytes("h.npy") == cells);
    assert!(scratch.json("r.json")["nodes"][1]["device"].as_str().unwrap().starts_with(gpu));
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_share_a_run_between_processors_and_gpus() {
    let placement = "cpu,GPU --nodes 3 --transport mpi --balance random --check-every 6";
    assert_like_the_interpreter(
        &with_model("GPU ranks", MIXED),
        "--size 130x90 --steps 40 --save h=h.npy",
        &["h.npy"],
        &[placement],
    )
    .succeeded();
}

#[test]
fn members_of_a_study_run_side_by_side() {
    let (Some(gpu), scratch) = (device(), with_model("GPU study", MIXED)) else { return };
    let sweep = "sweep m.cpt --size 40x30 --steps 60 --vary rate=0.05:0.2:6 --replicates 2 --mean h=mean.npy --out";
    scratch.camelot(&format!("{sweep} cpu")).succeeded();
    let expected = scratch.bytes("mean.npy");
    scratch
        .camelot(&format!("{sweep} gpu --device {gpu}"))
        .succeeded()
        .mentions(&["12 of them on a GPU"]);
    assert!(scratch.bytes("mean.npy") == expected);
    (1..=12).for_each(|it| {
        assert_eq!(
            scratch.read(&format!("gpu/{it}/printed.txt")),
            scratch.read(&format!("cpu/{it}/printed.txt"))
        )
    });
}

#[test]
fn a_device_that_is_absent_unfit_or_inexact_is_left_out_with_the_reason() {
    let (Some("opencl"), scratch) = (device(), with_model("GPU refusals", MIXED)) else { return };
    let run = "run m.cpt --size 40x30 --steps 5 --device";
    let expected = scratch.camelot(&format!("{run} cpu -q")).succeeded().stdout;
    for (variables, device, cause) in [
        (String::new(), "opencl:99", "number"),
        (String::new(), "cuda:99", "cuda:99 cannot be used"),
        ("OCL_ICD_VENDORS=/nowhere".into(), "opencl", "not installed"),
        (scratch.with_fault("NO_DOUBLE"), "opencl", "no exact `double`"),
        (scratch.with_fault("CARELESS"), "opencl", "is not exact"),
    ] {
        scratch
            .start_with(&variables, &format!("{run} {device}"))
            .finish()
            .exited_with(1)
            .mentions(&[cause]);
        let beside = scratch.start_with(&variables, &format!("{run} cpu,{device} -q")).finish();
        beside.succeeded().mentions(&["warning", cause]).printed(&expected);
    }
    scratch
        .camelot(&format!("{run} opencl --backend interpreter"))
        .exited_with(1)
        .mentions(&["processors only"]);
    scratch.camelot(&format!("{run} gpu")).exited_with(2).mentions(&["cuda", "opencl"]);
    scratch.write(
        "large.cpt",
        MIXED.replace("init {", "int lots[5000]; init { lots[GetX] = 1; if (lots[GetY])"),
    );
    scratch.write("later.toml", "model = 'm.cpt'\nat = ['4 rule large.cpt']\ndevice = 'opencl'");
    scratch
        .camelot("run later.toml --size 40x30 --steps 9")
        .exited_with(1)
        .printed("")
        .mentions(&["large.cpt", "local arrays"]);
    scratch
        .camelot("sweep large.cpt --size 9x9 --steps 2 --replicates 3 --device cpu,opencl")
        .succeeded()
        .mentions(&["local arrays"]);
    let small = scratch.with_fault("SMALL");
    let large = "run m.cpt --size 2000x2000 --steps 2 --report r.json --device";
    scratch
        .start_with(&small, &format!("{large} opencl"))
        .finish()
        .exited_with(1)
        .mentions(&["memory", "opencl:0"]);
    scratch.start_with(&small, &format!("{large} cpu,opencl")).finish().succeeded();
    assert!(scratch.rows("r.json")["opencl:0"] < 200);
}

#[test]
fn a_run_outlasts_the_loss_of_its_gpu() {
    let (Some("opencl"), scratch) = (device(), with_endless_model("GPU loss")) else { return };
    let (variables, run) =
        (scratch.with_fault("LOST"), "run endless.cpt --size 120x90 --steps 2000000000 --device");
    let mut running = scratch.start_with(&variables, &format!("{run} cpu,opencl --balance off"));
    running.until(|| !scratch.read("stdout").is_empty());
    scratch.write("lost", "");
    running.until_it_says("goes on from step");
    signal(running.id(), "INT");
    scratch.assert_as_if_unbroken(running.finish().mentions(&["CL_OUT_OF_RESOURCES"]), "120x90");
    scratch
        .start_with(&variables, &format!("{run} opencl"))
        .finish()
        .exited_with(1)
        .mentions(&["CL_OUT_OF_RESOURCES"]);
}

#[test]
fn only_a_long_run_takes_a_gpu_unasked() {
    let (Some(gpu), scratch) = (device(), with_endless_model("GPU auto")) else { return };
    let (variables, run) = (format!("CAMELOT_GPU={gpu}"), "run endless.cpt --size 120x90 --steps");
    scratch.start_with(&variables, &format!("{run} 50 --report r.json")).finish().succeeded();
    assert_eq!(scratch.rows("r.json").len(), 1);
    let mut running = scratch.start_with(&variables, &format!("{run} 2000000000"));
    running.until_it_says("has been timed");
    signal(running.id(), "INT");
    scratch.assert_as_if_unbroken(running.finish(), "120x90");
}

#[test]
fn cuda_runs_on_a_stand_in_for_its_driver() {
    let scratch = with_model("CUDA", MIXED);
    scratch.write("stand_in.cc", include_str!("samples/cuda_stand_in.cc"));
    scratch.execute("g++", "-shared -fPIC stand_in.cc -o libcuda.so").succeeded();
    let (variables, run) = ("LD_LIBRARY_PATH=.", "run m.cpt -q --size 70x40 --steps 15");
    std::fs::copy(scratch.path("libcuda.so"), scratch.path("libnvrtc.so")).unwrap();
    let expected = scratch.camelot(&format!("{run} {REFERENCE}")).succeeded().stdout;
    let placement = "--device cuda,cpu --shares 2,1,2 --fuse 5 --without quiet-tiles";
    for flags in ["--device cuda", placement] {
        scratch
            .start_with(variables, &format!("{run} {flags}"))
            .finish()
            .succeeded()
            .printed(&expected);
    }
}

/// It has no exact `float`, so these models have none.
#[test]
fn oclgrind_finds_no_race_and_no_stray_access() {
    let Some(()) =
        Path::new(OCLGRIND).exists().then_some(()).or_else(|| skip("there is no Oclgrind"))
    else {
        return;
    };
    let life = r#"cadef { dimension 2; state (char on); neighbor near = moore(1); }
        init { update(cell_on, (GetX * GetX + 3 * GetY) % 7 < 3); }
        { int n = 0; for (int i = 0; i < 8; i++) n += near[i]_on; update(cell_on, n == 3 || n == 2 && cell_on); }
        steering { if (step % 6 == 5) printf("%ld\n", region_sum(All, on)); }"#;
    for model in [life, &MIXED.replace("uniform()", "GetY / 9.0")] {
        let (scratch, run) =
            (with_model("Oclgrind", model), "run m.cpt -q --size 70x20 --steps 12");
        let expected = scratch.camelot(&format!("{run} {REFERENCE}")).succeeded().stdout;
        for placement in ["", "--nodes 2 --balance off --fuse 5 --without quiet-tiles"] {
            let variables = format!(
                "OCL_ICD_VENDORS={OCLGRIND} OCLGRIND_DATA_RACES=1 OCLGRIND_BUILD_OPTIONS=-cl-opt-disable"
            );
            let found = scratch
                .start_with(&variables, &format!("{run} --device opencl {placement}"))
                .finish();
            assert!(found.stderr.lines().all(|line| line.ends_with("generated.")), "{found}");
            found.succeeded().printed(&expected);
        }
    }
}

#[test]
fn cuda_has_no_approximate_flushing_or_contracted_instruction() {
    let Some(python) = crate::tools::python() else { return };
    let scratch = Scratch::new("PTX");
    scratch.write("find.py", "import nvidia.cuda_nvrtc as it; print(it.__path__[0])");
    let variables = format!(
        "LD_LIBRARY_PATH={}/lib",
        scratch.execute(python, "find.py").succeeded().stdout.trim()
    );
    let ptx = |model: &str| {
        scratch
            .start_with(&variables, &format!("check {model} --emit ptx"))
            .finish()
            .succeeded()
            .stdout
    };
    let mut all = vec![ptx(&format!("{REPOSITORY}/examples/gray_scott.cpt"))];
    assert!(all[0].contains("mul.rn.f32") && !all[0].contains("fma."));
    all.extend(
        ["flood", "life", "soil", "landslide"]
            .map(|name| ptx(&format!("{REPOSITORY}/examples/{name}.cpt"))),
    );
    for (flavour, seed) in [Flavour::General, Flavour::FewStates, Flavour::Adaptive]
        .into_iter()
        .flat_map(|it| seeds(3).map(move |seed| (it, seed)))
    {
        all.push(ptx(&flavour.generate(seed, false).install(&scratch).file));
    }
    for instruction in all
        .iter()
        .flat_map(|text| text.split_whitespace())
        .filter(|it| it.ends_with(".f32") || it.ends_with(".f64"))
    {
        let parts: Vec<_> = instruction.split('.').collect();
        // Without a rounding mode, the assembler would be free to contract them.
        let rounds = ["add", "sub", "mul", "div", "rcp", "sqrt", "fma", "mad"].contains(&parts[0]);
        assert!(
            !parts.contains(&"approx") && !parts.contains(&"ftz") && (!rounds || parts[1] == "rn"),
            "{instruction}"
        );
    }
}
