//! Numbers and hashes, as drivers write them and as spreadsheets write them back.

use crate::results::{Role, Statistic, Value};

/// Spreadsheets show numbers from here up with an exponent, and save what they show.
const ROUNDED_FROM: f64 = 1e11;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("a spreadsheet has rounded it, and the digits are gone; use the original file")]
    Rounded,
    #[error("that could be a fraction or thousands; save the file without thousands separators")]
    Ambiguous,
    #[error("that is not a number")]
    NotANumber,
    #[error("a count cannot be negative")]
    Negative,
    #[error("that is not a hexadecimal hash")]
    NotAHash,
}

/// The first `length` of eight bytes as decimal digits, which is what nearly every cell is. All are
/// converted at once, since the end of a loop over them would be mispredicted.
#[inline]
pub fn short_integer(bytes: [u8; 8], length: usize) -> Option<u32> {
    let each = |byte| u64::from_ne_bytes([byte; 8]);
    if !(1..=8).contains(&length) {
        return None;
    }
    let digits = (u64::from_le_bytes(bytes) ^ each(b'0')) << (64 - 8 * length);
    if (digits | digits.wrapping_add(each(0x80 - 10))) & each(0x80) != 0 {
        return None;
    }
    // Each step joins neighbours, of which the first is the more significant.
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
}

pub fn plain_integer(cell: &[u8]) -> Option<u64> {
    if !(1..=19).contains(&cell.len()) {
        return None;
    }
    cell.iter().try_fold(0, |number: u64, byte| {
        byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0'))
    })
}

pub fn hexadecimal(cell: &[u8]) -> Result<u128, Unreadable> {
    let cell = cell.trim_ascii();
    let cell = cell.strip_prefix(b"'").unwrap_or(cell);
    let digits = cell.strip_prefix(b"0x").or(cell.strip_prefix(b"0X")).unwrap_or(cell);
    let mut seen = 0;
    let mut half = |digits: &[u8]| {
        let values = digits.iter().map(|&byte| HEX_DIGITS[usize::from(byte)]);
        values.inspect(|value| seen |= value).fold(0, |sum, value| sum << 4 | u64::from(value))
    };
    let hash = match digits.split_last_chunk::<16>() {
        Some((high, low)) => u128::from(half(high)) << 64 | u128::from(half(low)),
        None => half(digits).into(),
    };
    if seen < 16 && (1..=32).contains(&digits.len()) {
        return Ok(hash);
    }
    let as_number = String::from_utf8_lossy(cell).replace(',', ".").parse::<f64>();
    Err(if as_number.is_ok() { Unreadable::Rounded } else { Unreadable::NotAHash })
}

/// A table, because whether a hash's next digit is a letter cannot be predicted.
const HEX_DIGITS: [u8; 256] = {
    let (mut table, mut byte) = ([u8::MAX; 256], 0);
    while byte < table.len() {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit as u8;
        }
        byte += 1;
    }
    table
};

/// Any cell of a statistic. `delimiter` hints at the locale: a file with commas has decimal points.
pub fn value<'a>(cell: &'a str, of: &Statistic, delimiter: u8) -> Result<Value<'a>, Unreadable> {
    let cell = cell.trim();
    if let Ok(integer) = cell.parse() {
        return Ok(Value::Integer(integer));
    }
    if of.is_known() && cell.starts_with(|c: char| c == '-' || c.is_alphabetic()) {
        return Err(if cell.starts_with('-') {
            Unreadable::Negative
        } else {
            Unreadable::NotANumber
        });
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell)) {
        return Ok(Value::Integer(truth as u64));
    }
    if let Some(Ok(hash)) = cell.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16)) {
        let is_text = of.role == Role::Measure && !of.is_known();
        return Ok(if is_text { Value::Text(cell) } else { Value::Integer(hash) });
    }
    let is_count = of.is_known() || of.role == Role::Hash;
    let plain = without_locale(cell, is_count, delimiter)?;
    let whole = plain.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|byte| byte == b'0'));
    if let Ok(integer) = whole.map_or(plain.as_str(), |(whole, _)| whole).parse() {
        return Ok(Value::Integer(integer));
    }
    let Ok(float) = plain.parse::<f64>() else {
        let may_be_text = !of.is_known() || cell.is_empty();
        return if may_be_text { Ok(Value::Text(cell)) } else { Err(Unreadable::NotANumber) };
    };
    let Some((mantissa, exponent)) = plain.split_once(['e', 'E']) else {
        return Ok(Value::Float(float));
    };
    if of.role == Role::Hash && !exponent.starts_with('+') {
        return Ok(Value::Text(cell));
    }
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).count().min(f64::DIGITS as usize);
    let lost_digits = float.abs() >= 10f64.powi(digits as i32);
    if lost_digits && (of.role == Role::Hash || float.abs() >= ROUNDED_FROM) {
        return Err(Unreadable::Rounded);
    }
    Ok(Value::Float(float))
}

/// With a decimal point, and no marks between thousands. What is no such number comes back as it is.
fn without_locale(cell: &str, is_count: bool, delimiter: u8) -> Result<String, Unreadable> {
    let is_mark = |c| matches!(c, '.' | ',' | ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}');
    let marks: Vec<char> = cell.chars().filter(|&c| is_mark(c)).collect();
    let groups: Vec<&str> = cell.split(is_mark).collect();
    let are_thousands = |groups: &[&str]| {
        let first = groups[0].trim_start_matches('-');
        let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && is_digits(first)
            && groups[1..].iter().all(|group| group.len() == 3 && is_digits(group))
    };
    let ends_in_fraction = match marks[..] {
        [] => return Ok(cell.into()),
        [mark @ ('.' | ',')] if are_thousands(&groups) => match delimiter {
            b',' => mark == '.',
            _ if is_count => return Err(Unreadable::Ambiguous),
            _ => true,
        },
        ['.' | ','] => true,
        [first, .., last @ ('.' | ',')] => first != last,
        _ => false,
    };
    let (whole, fraction) = groups.split_at(groups.len() - usize::from(ends_in_fraction));
    Ok(match fraction {
        _ if whole.len() > 1 && !are_thousands(whole) => cell.into(),
        [fraction] => format!("{}.{fraction}", whole.concat()),
        _ => whole.concat(),
    })
}

#[test]
fn short_integers_are_read_like_any_other() {
    for model in [*b"99999999", *b"10203040", *b"00000007", *b"87654321"] {
        for (place, byte) in (0..8).flat_map(|place| (0..=u8::MAX).map(move |byte| (place, byte))) {
            let mut bytes = model;
            bytes[place] = byte;
            for length in 0..=8 {
                assert_eq!(
                    short_integer(bytes, length).map(u64::from),
                    plain_integer(&bytes[..length])
                );
            }
        }
    }
    assert_eq!(short_integer(*b"12345678", 9), None);
}
