//! Golly's run-length encoding.

use super::{MOST_CELLS, Run, integer, lines};
use crate::error::{Result, bail, quoted};

/// States count `A` to `X`, then `pA` to `pX`, and so on.
pub const LETTERS: u8 = 24;

pub fn parse(text: &[u8], visit: &mut dyn FnMut(Run)) -> Result<()> {
    let mut lines = lines(text).filter(|(_, line)| !matches!(line, [] | [b'#', ..])).peekable();
    let mut last_row = 0;
    if let Some((number, header)) = lines.next_if(|(_, line)| line.contains(&b'=')) {
        let (Some(columns), Some(rows)) = (size(header, b"x"), size(header, b"y")) else {
            bail!("line {number}: {} is not a header like `x = 3, y = 2`", quoted(header));
        };
        // Golly lets cells stray beyond the declared size, so it is only the least size.
        last_row = (rows - 1).max(0);
        visit(Run { x: 0, y: last_row, length: columns.max(1), state: 0 });
    }
    visit(Run { x: 0, y: 0, length: 1, state: 0 });

    let (mut x, mut y, mut count, mut prefix) = (0, 0, 0, 0);
    for (number, line) in lines {
        for &symbol in line.iter().filter(|byte| !byte.is_ascii_whitespace()) {
            let length = count.max(1);
            match (symbol, prefix) {
                (b'!', 0) => return Ok(()),
                (b'0'..=b'9', 0) => {
                    count = count * 10 + i64::from(symbol - b'0');
                    if count > MOST_CELLS as i64 {
                        bail!("line {number}: a run is longer than {MOST_CELLS} cells");
                    }
                    continue;
                }
                (b'p'..=b'y', 0) => {
                    prefix = symbol - b'o';
                    continue;
                }
                (b'$', 0) => (x, y) = (0, y + length),
                (b'b' | b'.', 0) => x += length,
                (b'o', 0) | (b'A'..=b'X', _) => {
                    let letter = if symbol == b'o' { 1 } else { symbol - b'A' + 1 };
                    let Some(state) = (prefix * LETTERS).checked_add(letter) else {
                        bail!("line {number}: a state is above 255, which is `yO`");
                    };
                    visit(Run { x, y, length, state });
                    x += length;
                }
                _ => bail!("line {number}: {} has no place in an RLE pattern", quoted(&[symbol])),
            }
            (count, prefix) = (0, 0);
        }
    }
    // Golly does without the closing `!` too.
    if (count, prefix) != (0, 0) || y < last_row {
        bail!("the file is cut short: it ends before the pattern does");
    }
    Ok(())
}

fn size(header: &[u8], axis: &[u8]) -> Option<i64> {
    header.split(|&byte| byte == b',').find_map(|entry| {
        let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
        integer(&value[1..])
            .filter(|&size| size >= 0 && name.trim_ascii().eq_ignore_ascii_case(axis))
    })
}
