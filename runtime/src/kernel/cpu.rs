//! What this processor can run.

use carpet_lang::Vectors;

pub fn widest_vectors() -> Vectors {
    let has_all =
        |vectors| features(vectors).iter().all(|feature| feature.present || !feature.needed);
    let wide =
        [Vectors::Avx512, Vectors::Avx2].into_iter().filter(|_| cfg!(target_arch = "x86_64"));
    wide.into_iter().find(|&vectors| has_all(vectors)).unwrap_or(Vectors::Baseline)
}

/// The value of rustc's `target-feature`. Features are named one by one, since for some Intel
/// processors `target-cpu=native` keeps to 256 bits.
pub fn feature_list(vectors: Vectors) -> String {
    let present = features(vectors).into_iter().filter(|feature| feature.present);
    present.map(|feature| format!("+{}", feature.name)).collect::<Vec<_>>().join(",")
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
