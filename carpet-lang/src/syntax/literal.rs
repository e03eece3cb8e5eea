//! Reads numbers, characters and strings as C writes them.

use crate::ir::{Bits, Ty};

pub fn number(written: &str) -> Result<(Ty, Bits), String> {
    let text = written.to_ascii_lowercase();
    let is_hex = text.starts_with("0x");
    let is_float = text.contains(if is_hex { ['.', 'p'] } else { ['.', 'e'] });
    let value = if is_float { float(&text, is_hex) } else { integer(&text) };
    value.ok_or_else(|| match text.bytes().all(|byte| byte.is_ascii_digit()) {
        true if text.starts_with('0') => format!("`{written}` starts with 0, so it must be octal"),
        true => format!("`{written}` is too large for a whole number"),
        false if is_float && text.ends_with('l') => "CARPET has no `long double`".into(),
        false => format!("`{written}` is not a number"),
    })
}

fn float(text: &str, is_hex: bool) -> Option<(Ty, Bits)> {
    let (ty, digits) = text.strip_suffix('f').map_or((Ty::F64, text), |digits| (Ty::F32, digits));
    let bits = match (is_hex, ty) {
        (true, _) => ty.of_f64(hexadecimal_float(&digits[2..])?),
        (false, Ty::F32) => digits.parse::<f32>().ok()?.to_bits().into(),
        (false, _) => digits.parse::<f64>().ok()?.to_bits(),
    };
    Some((ty, bits))
}

fn hexadecimal_float(digits: &str) -> Option<f64> {
    let (mantissa, exponent) = digits.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    Some(libm::scalbn(mantissa as f64, exponent))
}

fn integer(text: &str) -> Option<(Ty, Bits)> {
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, digits),
        _ => (10, digits),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let allowed = |ty: &Ty| {
        let sign_fits = match suffix.contains('u') {
            true => !ty.is_signed(),
            false => ty.is_signed() || radix != 10 || *ty == Ty::U64,
        };
        let holds = ty.to_integer(ty.convert(Ty::U64, value)) == value.into();
        sign_fits && holds && (ty.width() == 64 || !suffix.contains('l'))
    };
    Some(([Ty::I32, Ty::U32, Ty::I64, Ty::U64].into_iter().find(allowed)?, value))
}

pub fn character(quoted: &str) -> Result<(Ty, Bits), String> {
    match string(quoted)?[..] {
        [byte] => Ok((Ty::I32, byte as i8 as Bits)),
        _ => Err("a character constant holds one byte".into()),
    }
}

pub fn string(quoted: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let written = crate::source::bytes_of(&quoted[1..quoted.len() - 1]);
    let mut rest = &written[..];
    while let [byte, after @ ..] = rest {
        rest = after;
        if *byte != b'\\' {
            bytes.push(*byte);
            continue;
        }
        let (radix, digits, most) = match rest {
            [b'x', digits @ ..] => (16, digits, 2),
            _ => (8, rest, 3),
        };
        let values = digits.iter().take(most).map_while(|&d| char::from(d).to_digit(radix));
        let (count, code) = values.fold((0, 0), |(count, code), d| (count + 1, code * radix + d));
        if count > 0 {
            bytes.push(code as u8);
            rest = &digits[count..];
        } else {
            let known = b"abfnrtv\\'\"?%\n".iter().position(|letter| rest.first() == Some(letter));
            let meanings = b"\x07\x08\x0c\n\r\t\x0b\\'\"?%";
            bytes.extend(meanings.get(known.ok_or("unknown escape after `\\`")?));
            rest = &rest[1..];
        }
    }
    Ok(bytes)
}
