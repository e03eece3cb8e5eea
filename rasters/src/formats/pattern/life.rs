//! The formats with two states: plaintext, Life 1.05 and Life 1.06.

use super::{Run, integer, is_comment, lines};
use crate::error::{Result, bail, quoted};

/// A character for each cell. Life 1.05 adds blocks, each placed by `#P x y`.
pub fn drawing(text: &[u8], visit: &mut dyn FnMut(Run)) -> Result<()> {
    let (mut left, mut y) = (0, 0);
    for (number, line) in lines(text) {
        match line.strip_prefix(b"#P") {
            Some(b"") => (left, y) = (0, 0),
            Some(corner) => (left, y) = point(number, corner)?,
            None if is_comment(line) => {}
            None => {
                for (x, symbol) in (left..).zip(line) {
                    let state = match symbol {
                        b'.' => 0,
                        b'O' | b'o' | b'*' => 1,
                        _ => bail!(
                            "line {number}: {} is not a cell (`.`, `O` or `*`)",
                            quoted(&[*symbol])
                        ),
                    };
                    visit(Run { x, y, length: 1, state });
                }
                y += 1;
            }
        }
    }
    Ok(())
}

/// A line for each live cell.
pub fn coordinates(text: &[u8], visit: &mut dyn FnMut(Run)) -> Result<()> {
    for (number, line) in lines(text).filter(|(_, line)| !line.is_empty() && !is_comment(line)) {
        let (x, y) = point(number, line)?;
        visit(Run { x, y, length: 1, state: 1 });
    }
    Ok(())
}

fn point(number: usize, text: &[u8]) -> Result<(i64, i64)> {
    let mut words =
        text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).map(integer);
    match (words.next(), words.next(), words.next()) {
        (Some(Some(x)), Some(Some(y)), None) => Ok((x, y)),
        _ => bail!("line {number}: {} is not two 32-bit coordinates, as in `3 -1`", quoted(text)),
    }
}
