//! Stores a list of numbers for each rank as runs, so that it does not grow with the ranks.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first number, whether the others count up from it or repeat it, and how many there are.
type Run = (usize, bool, usize);

pub fn serialize<S: Serializer>(numbers: &[usize], to: S) -> Result<S::Ok, S::Error> {
    let mut runs = Vec::<Run>::new();
    for &number in numbers {
        match runs.last_mut() {
            Some((first, rises, count)) if (*rises || *count == 1) && number == *first + *count => {
                (*rises, *count) = (true, *count + 1)
            }
            Some((first, false, count)) if number == *first => *count += 1,
            _ => runs.push((number, false, 1)),
        }
    }
    runs.serialize(to)
}

pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<usize>, D::Error> {
    let runs = Vec::<Run>::deserialize(from)?.into_iter();
    let numbers = runs.flat_map(|(first, rises, count)| {
        (0..count).map(move |at| first + at * usize::from(rises))
    });
    Ok(numbers.collect())
}
