//! What a processor can run.

use camelot_codegen::Vectors;
use serde::{Deserialize, Serialize};

/// Nodes with equal ones run the same library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Processor {
    pub architecture: String,
    pub vectors: Vectors,
    /// The value of rustc's `target-feature` for each kind of vectors up to its own. Features are
    /// named one by one, since for some Intel processors `target-cpu=native` keeps to 256 bits.
    features: Vec<String>,
}

impl Processor {
    pub fn here() -> Processor {
        let vectors = widest_vectors();
        let kinds = [Vectors::Baseline, Vectors::Avx2, Vectors::Avx512];
        let lists = kinds[..=vectors as usize].iter().map(|&kind| {
            let present = features(kind).into_iter().filter(|feature| feature.present);
            present.map(|feature| format!("+{}", feature.name)).collect::<Vec<_>>().join(",")
        });
        Processor {
            architecture: std::env::consts::ARCH.into(),
            vectors,
            features: lists.collect(),
        }
    }

    /// The widest of its vectors up to `most`, and the features to build them with.
    pub fn within(&self, most: Vectors) -> (Vectors, &str) {
        let vectors = self.vectors.min(most);
        (vectors, &self.features[vectors as usize])
    }
}

/// The widest vectors of this processor, as far as `CAMELOT_VECTORS` allows.
pub fn widest_vectors() -> Vectors {
    let has_all =
        |vectors| features(vectors).iter().all(|feature| feature.present || !feature.needed);
    let wide: &[_] =
        if cfg!(target_arch = "x86_64") { &[Vectors::Avx512, Vectors::Avx2] } else { &[] };
    let widest =
        wide.iter().copied().find(|&vectors| has_all(vectors)).unwrap_or(Vectors::Baseline);
    let allowed = std::env::var("CAMELOT_VECTORS").ok().and_then(|name| name.parse().ok());
    allowed.map_or(widest, |allowed| widest.min(allowed))
}

struct Feature {
    name: &'static str,
    needed: bool,
    present: bool,
}

#[cfg(target_arch = "x86_64")]
fn features(vectors: Vectors) -> Vec<Feature> {
    macro_rules! listed {
        ([$($needed:tt)*] [$($welcome:tt)*]) => {
            vec![
                $(Feature { name: $needed, needed: true, present: is_x86_feature_detected!($needed) },)*
                $(Feature { name: $welcome, needed: false, present: is_x86_feature_detected!($welcome) },)*
            ]
        };
    }
    let avx2 = listed!(["avx2" "fma"] ["bmi1" "bmi2" "popcnt"]);
    let avx512 = listed!(["avx512f" "avx512bw" "avx512dq" "avx512vl"] ["avx512vbmi" "avx512vbmi2"]);
    [avx2, avx512].into_iter().take(vectors as usize).flatten().collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn features(_: Vectors) -> Vec<Feature> {
    Vec::new()
}
