//! The settings that may change only a run's speed, and the check that they do.

use fastrand::Rng;

use crate::generator::Pick;
use crate::grid::Saved;
use crate::harness::Scratch;
use crate::scenario::{Edges, Scenario, Subject};

/// The plainest way to run a model, with which every other must agree.
pub const REFERENCE: &str =
    "--backend interpreter --threads 1 --nodes 1 --without fusion,quiet-tiles";

const KERNEL_TECHNIQUES: [&str; 7] = [
    "bit-planes",
    "narrow-lanes",
    "branch-skipping",
    "row-sharing",
    "unrolling",
    "usual-case",
    "face-sharing",
];

/// Compares every engine with the reference, on awkward sizes and random schedules.
pub fn assert_same_bits(
    scratch: &Scratch,
    subject: &Subject,
    edges: &Edges,
    engines: &[Engine],
    rng: &mut Rng,
) {
    for scenario in Scenario::awkward(subject, edges, rng) {
        let arguments = scenario.prepare(scratch, subject, rng);
        let run = |flags: &str, prefix| {
            Saved::run(scratch, &format!("{arguments} {flags}"), prefix, &subject.substates)
        };
        let expected = run(REFERENCE, "expected");
        for engine in engines {
            for _ in
                0..1 + usize::from(engine.backend == "native") + usize::from(engine.gpu.is_some())
            {
                let mut flags = engine.with_random_schedule(rng);
                if !["--nodes", "--shares", "--device"].iter().any(|it| flags.contains(it))
                    && rng.bool()
                {
                    flags += &random_blocks(&scenario.size[..subject.dimension], rng);
                }
                let found = run(&flags, "found");
                expected.assert_same_bits(&found, subject.dimension);
            }
        }
    }
}

/// Cuts each axis that is long enough.
fn random_blocks(size: &[usize], rng: &mut Rng) -> String {
    let counts = size.iter().zip([256, 1, 1]).map(|(cells, unit)| {
        let most = cells.div_ceil(unit);
        rng.pick(&[1, 2, 2, 2, 3]).min(most).to_string()
    });
    format!(" --blocks {}", counts.collect::<Vec<_>>().join("x"))
}

/// A back end and its code. Each compiled one costs a compilation; its schedules cost nothing if it is cached.
pub struct Engine {
    backend: &'static str,
    /// The interpreter has none.
    vectors: Option<&'static str>,
    without: Vec<&'static str>,
    /// As `--device` takes it.
    gpu: Option<String>,
}

impl Engine {
    /// The interpreter, then each compiler with each vector width that it has for this CPU, with every
    /// technique on.
    pub fn all() -> Vec<Self> {
        let plain = |backend, vectors| Self { backend, vectors, without: vec![], gpu: None };
        let mut all = vec![plain("interpreter", None)];
        for vectors in vector_widths() {
            all.push(plain("native", Some(vectors)));
            all.extend((vectors != "avx512").then(|| plain("cranelift", Some(vectors))));
        }
        all
    }

    pub fn with_cranelift(&self) -> Self {
        Self { backend: "cranelift", without: self.without.clone(), gpu: self.gpu.clone(), ..*self }
    }

    /// Successive turns go through the vector widths.
    pub fn without(techniques: &[&'static str], turn: u64) -> Self {
        let widths = vector_widths();
        Self {
            backend: "native",
            vectors: Some(widths[turn as usize % widths.len()]),
            without: techniques.to_vec(),
            gpu: None,
        }
    }

    /// Successive turns go through the techniques too.
    pub fn without_one(turn: u64) -> Self {
        Self::without(&[KERNEL_TECHNIQUES[turn as usize % KERNEL_TECHNIQUES.len()]], turn)
    }

    pub fn without_some(turn: u64, rng: &mut Rng) -> Self {
        let techniques: Vec<_> = KERNEL_TECHNIQUES.into_iter().filter(|_| rng.bool()).collect();
        Self::without(&techniques, turn)
    }

    /// On this device, alone or beside processors.
    pub fn on(self, gpu: &str) -> Self {
        Self { gpu: Some(gpu.into()), ..self }
    }

    pub fn flags(&self) -> String {
        self.flags_also_without(&[])
    }

    pub fn with_random_schedule(&self, rng: &mut Rng) -> String {
        let without: Vec<_> = ["fusion", "quiet-tiles", "in-place"]
            .into_iter()
            .filter(|_| rng.u8(..5) == 0)
            .collect();
        let mut flags = self.flags_also_without(&without);
        if !without.contains(&"fusion") && rng.u8(..4) > 0 {
            flags += &format!(" --fuse {}", rng.pick(&[1, 1, 1, 2, 2, 3, 4, 6, 8]));
        }
        if rng.u8(..4) > 0 {
            let (width, height) = (rng.pick(&[7, 16, 40, 64, 200, 600]), rng.pick(&[1, 2, 5, 16]));
            flags += &format!(" --tile {width}x{height} --threads {}", rng.pick(&[1, 1, 2, 3, 4]));
        }
        if let Some(gpu) = &self.gpu {
            let placements = [
                "GPU",
                "GPU",
                "GPU --nodes 3 --balance off",
                "cpu,GPU --shares 1,5,2,2",
                "GPU,cpu --balance off",
                "GPU,cpu --nodes 3 --balance random --check-every 3",
            ];
            return format!("{flags} --device {}", rng.pick(&placements).replace("GPU", gpu));
        }
        flags
            + match rng.u8(..6) {
                2 => rng.pick(&[
                    " --nodes 2 --balance random",
                    " --nodes 5 --balance random --check-every 2",
                    " --nodes 9 --balance random --check-every 4",
                ]),
                0 => rng.pick(&[" --nodes 2", " --nodes 3", " --nodes 7"]),
                1 => rng.pick(&[" --shares 1,5,0,2", " --shares 0,1", " --shares 20,1,1,9"]),
                _ => "",
            }
    }

    fn flags_also_without(&self, others: &[&str]) -> String {
        let backend = match self.vectors {
            Some(vectors) => format!("--backend {} --vectors {vectors}", self.backend),
            None => "--backend interpreter".into(),
        };
        match [&self.without[..], others].concat().join(",") {
            list if list.is_empty() => backend,
            list => format!("{backend} --without {list}"),
        }
    }
}

fn vector_widths() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let wide = {
        use std::is_x86_feature_detected as has;
        let avx512 = has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        [avx512.then_some("avx512"), (has!("avx2") && has!("fma")).then_some("avx2")]
    };
    #[cfg(not(target_arch = "x86_64"))]
    let wide = [None];
    wide.into_iter().flatten().chain(["baseline"]).collect()
}
