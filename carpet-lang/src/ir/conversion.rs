//! The conversions of a `printf` format. They can be made only here, so none can be `%n`, or be
//! given an argument of another type than it reads.

use super::Ty;

/// A conversion that takes exactly one argument: a number of [`Self::ty`].
#[derive(Clone, Debug)]
pub struct NumberConversion {
    format: String,
    ty: Ty,
}

/// A conversion that takes exactly one argument: a string.
#[derive(Clone, Debug)]
pub struct TextConversion(String);

pub enum Conversion {
    Percent,
    Number(NumberConversion),
    Text(TextConversion),
}

impl Conversion {
    /// Reads what follows a `%`, and gives the text after it too.
    pub fn parse(text: &[u8]) -> Option<(Conversion, &[u8])> {
        let mut at = 0;
        let mut skip = |set: &[u8], most: usize| {
            at += text[at..].iter().take(most).take_while(|byte| set.contains(byte)).count();
            at
        };
        let digits = b"0123456789";
        skip(b"-+ #0", 5);
        let width_end = skip(digits, 3);
        let prefix_end = if skip(b".", 1) > width_end { skip(digits, 3) } else { width_end };
        let size_end = skip(b"hlLz", 2);
        let letter = char::from(*text.get(size_end)?);
        let prefix = str::from_utf8(&text[..prefix_end]).ok()?;
        let size = str::from_utf8(&text[prefix_end..size_end]).ok()?;
        let number = |ty, size| {
            Conversion::Number(NumberConversion { format: format!("%{prefix}{size}{letter}"), ty })
        };
        let conversion = match letter {
            _ if size == "hL" => return None,
            '%' => Conversion::Percent,
            's' => Conversion::Text(TextConversion(format!("%{prefix}s"))),
            'c' => number(Ty::I32, ""),
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A' => number(Ty::F64, ""),
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => match size {
                _ if size.contains(['l', 'z']) => number(Ty::I64, "ll"),
                "h" | "hh" => number(Ty::I32, size),
                _ => number(Ty::I32, ""),
            },
            _ => return None,
        };
        Some((conversion, &text[size_end + 1..]))
    }
}

impl NumberConversion {
    pub fn character() -> NumberConversion {
        NumberConversion { format: "%c".into(), ty: Ty::I32 }
    }

    /// For C's `printf`.
    pub fn format(&self) -> &str {
        &self.format
    }

    /// It is `int`, `long` or `double`.
    pub fn ty(&self) -> Ty {
        self.ty
    }
}

impl TextConversion {
    pub fn whole() -> TextConversion {
        TextConversion("%s".into())
    }

    /// For C's `printf`.
    pub fn format(&self) -> &str {
        &self.0
    }
}
