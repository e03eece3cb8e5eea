//! The settings that decide a run's result: size, steps, boundary, domain and seed.

use fastrand::Rng;

use crate::generator::Pick;
use crate::harness::Scratch;

/// What scenarios need to know of a model or run file in a scratch folder.
pub struct Subject {
    pub file: String,
    pub dimension: usize,
    pub substates: Vec<String>,
    /// The scalar substate that the domain's map is loaded into.
    pub map_layer: String,
    /// Whether the model has the parameter `level`, which then takes the value of the seed.
    pub has_level: bool,
    /// If so, it wraps round only on an even number of rows.
    pub is_hexagonal: bool,
    /// How many cell updates the interpreter does in about a tenth of a second.
    pub updates: usize,
}

/// A kernel is compiled for each of these, so tests use few.
#[derive(Clone)]
pub struct Edges {
    pub boundary: String,
    pub has_domain: bool,
}

impl Edges {
    /// Twelve successive turns meet each boundary, and a mixed one, with and without a domain.
    pub fn in_turn(turn: u64, dimension: usize, rng: &mut Rng) -> Self {
        let mut words = ["torus", "fixed", "clamp"];
        let boundary = words.get(turn as usize % 4).map(|word| word.to_string());
        rng.shuffle(&mut words);
        Self {
            boundary: boundary.unwrap_or(words[..dimension].join(",")),
            has_domain: dimension == 2 && turn % 3 == 2,
        }
    }
}

pub struct Scenario {
    pub size: [usize; 3],
    pub steps: usize,
    pub seed: u64,
    pub edges: Edges,
}

impl Scenario {
    /// A tiny grid, one narrower than a vector, one of many tiles, and one of long rows.
    pub fn awkward(subject: &Subject, edges: &Edges, rng: &mut Rng) -> [Self; 4] {
        let shapes: [(&[usize], usize); 4] = [
            (&[1, 1, 2, 3], rng.pick(&[1, 1, 2, 3])),
            (&[5, 7, 15, 17], 24),
            (&[33, 63, 64, 65, 65, 100, 129], 90),
            (&[257, 512, 513, 513, 700, 700, 1100], 20),
        ];
        shapes.map(|(widths, most_rows)| {
            let width = rng.pick(widths);
            let affordable = subject.updates / (width * most_rows.div_ceil(3));
            // Primes, which are multiples of no fused count but their own.
            let primes = [5, 7, 11, 13, 23, 37];
            let count = primes.iter().filter(|&&steps| steps <= affordable).count().max(1);
            let steps = rng.pick(&primes[count / 2..count]);
            let most_rows = (subject.updates / (width * steps)).clamp(1, most_rows);
            let rows = rng.usize(most_rows.div_ceil(2)..=most_rows);
            let rows = if subject.is_hexagonal { rows.next_multiple_of(2) } else { rows };
            let layers = rng.usize(1..=rows.min(9));
            let size = [[width, 1, 1], [width, rows, 1], [width, rows / layers, layers]];
            let size = size[subject.dimension - 1];
            Self { size, steps, seed: rng.u64(1..=3), edges: edges.clone() }
        })
    }

    /// Writes `domain.asc` if there is a domain, and returns the arguments of `camelot`.
    pub fn prepare(&self, scratch: &Scratch, subject: &Subject, rng: &mut Rng) -> String {
        let Self { steps, seed, edges: Edges { boundary, has_domain }, .. } = self;
        let Subject { file, map_layer, .. } = subject;
        let size: Vec<_> = self.size[..subject.dimension].iter().map(usize::to_string).collect();
        let size = size.join("x");
        let mut arguments =
            format!("run {file} --size {size} --steps {steps} --seed {seed} --boundary {boundary}");
        if subject.has_level {
            arguments += &format!(" --set level={seed}");
        }
        if *has_domain {
            scratch.write("domain.asc", self.map(rng));
            arguments += &format!(" --load {map_layer}=domain.asc --domain {map_layer}");
        }
        arguments
    }

    /// Zeros and ones, with scattered holes and one hole that can swallow whole tiles and slabs.
    fn map(&self, rng: &mut Rng) -> String {
        let [width, height, _] = self.size;
        let mut text = format!("ncols {width}\nnrows {height}\n");
        text += "xllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -9999\n";
        let (left, top) = (rng.usize(..width), rng.usize(..height));
        let lake = (left..left + width / 2, top..top + height / 3);
        for y in 0..height {
            for x in 0..width {
                let is_hole = lake.0.contains(&x) && lake.1.contains(&y) || rng.u8(..16) == 0;
                // The first cell stays, since an empty domain may be refused.
                text += if is_hole && x + y > 0 { "-9999 " } else { rng.pick(&["0 ", "1 "]) };
            }
            text += "\n";
        }
        text
    }
}
