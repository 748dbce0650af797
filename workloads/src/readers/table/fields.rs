//! Single fields, as programs and spreadsheets write them.

use crate::error::quoted;
use crate::{Micros, Op, Request, flag};

/// The numbers that a plain trace gives to the commands beyond GET, SET and DEL.
const FIRST_OTHER_COMMAND: u8 = 3;

/// The csv crate unquotes only a field that begins with its quote, not one after a space.
#[inline(always)]
pub(super) fn trim(field: &[u8]) -> &[u8] {
    match field {
        [first, .., last] if *first > b' ' && *last > b' ' => field,
        [] => field,
        _ => trim_spaces(field),
    }
}

#[inline(never)]
fn trim_spaces(field: &[u8]) -> &[u8] {
    match field.trim_ascii() {
        [b'"', inside @ .., b'"'] if field[0] == b' ' => inside,
        trimmed => trimmed,
    }
}

#[inline(always)]
pub(super) fn digits(field: &[u8]) -> Option<u64> {
    // Sizes vary in length from row to row, so a loop over their digits would mispredict its end.
    if let len @ 1..=4 = field.len() {
        let digits =
            [0, 1, 2, 3].map(|back| field[(len - 1).saturating_sub(back)].wrapping_sub(b'0') * u8::from(back < len));
        let number = digits.iter().zip([1, 10, 100, 1000]).map(|(&digit, place)| u64::from(digit) * place).sum();
        return (digits.into_iter().fold(0, u8::max) <= 9).then_some(number);
    }
    if field.is_empty() || field.len() > 19 {
        return str::from_utf8(field).ok()?.parse().ok();
    }
    field.iter().try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0')))
}

/// `1,000` and `1.000` mean a thousand in some places and one in others.
fn may_be_thousands(field: &[u8]) -> bool {
    matches!(field, [b'1'..=b'9', .., b'.' | b',', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']) && field.len() <= 7
}

fn float(field: &[u8]) -> Option<f64> {
    str::from_utf8(field).ok()?.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

#[inline(always)]
pub(super) fn whole_number(field: &[u8]) -> Option<u64> {
    digits(field).or_else(|| {
        float(field).filter(|number| number.fract() == 0.0 && !may_be_thousands(field)).map(|number| number as u64)
    })
}

/// A count of units of `unit_ns` nanoseconds, in microseconds.
#[inline(always)]
fn micros(field: &[u8], unit_ns: u64, decimal_comma: bool) -> Option<Micros> {
    plain_seconds(field).filter(|_| unit_ns == 1_000_000_000).or_else(|| any_micros(field, unit_ns, decimal_comma))
}

/// Microseconds, from up to twelve digits and perhaps a point with up to six more.
#[inline(always)]
fn plain_seconds(field: &[u8]) -> Option<Micros> {
    const SCALES: [u64; 7] = [1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let (mut number, mut point) = (0u64, None);
    for (index, &byte) in field.iter().enumerate() {
        match byte {
            b'0'..=b'9' => number = number.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b'.' if point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    let scale = SCALES.get(point.map_or(0, |point| field.len() - point - 1))?;
    (1..=12).contains(&point.unwrap_or(field.len())).then(|| number * scale)
}

#[inline(never)]
fn any_micros(field: &[u8], unit_ns: u64, decimal_comma: bool) -> Option<Micros> {
    let point = field.iter().position(|&byte| byte == b'.' || (byte == b',' && decimal_comma));
    let (whole, fraction) = point.map_or((field, &b"0"[..]), |point| (&field[..point], &field[point + 1..]));
    match (digits(whole), digits(fraction)) {
        (Some(whole), Some(0)) => Some((u128::from(whole) * u128::from(unit_ns) / 1000).min(u64::MAX.into()) as u64),
        _ => {
            let pointed: Vec<_> =
                field.iter().map(|&byte| if byte == b',' && decimal_comma { b'.' } else { byte }).collect();
            float(&pointed).map(|number| (number * unit_ns as f64 / 1000.0).round() as u64)
        }
    }
}

#[inline]
pub(super) fn time(field: &[u8], unit_ns: u64, decimal_comma: bool) -> Result<Micros, String> {
    micros(field, unit_ns, decimal_comma).or_else(|| date(field)).ok_or_else(|| {
        format!(
            "time is {}; write seconds, such as 12.5, or a date with the year first, such as 2026-12-31 23:59:58.5",
            quoted(field)
        )
    })
}

/// A date without a zone is taken as UTC.
#[cold]
fn date(field: &[u8]) -> Option<Micros> {
    let text = str::from_utf8(field).ok()?.trim_end_matches(" UTC").replace('/', "-");
    let civil = || text.parse::<jiff::civil::DateTime>().and_then(|civil| jiff::tz::Offset::UTC.to_timestamp(civil));
    u64::try_from(text.parse().or_else(|_| civil()).ok()?.as_microsecond()).ok()
}

/// In milliseconds. Empty, 0 and Redis's -1 mean none.
#[inline]
pub(super) fn ttl(field: &[u8], unit_ns: u64, decimal_comma: bool) -> Result<u64, String> {
    if field.is_empty() || field == b"-1" {
        return Ok(0);
    }
    let ambiguous = decimal_comma && may_be_thousands(field);
    let ttl = micros(field, unit_ns, decimal_comma)
        .filter(|_| !ambiguous)
        .map(|micros| micros.div_ceil(1000).min(Request::MAX_TTL));
    ttl.ok_or_else(|| {
        format!("ttl is {}; write seconds without a thousands separator, or nothing for no TTL", quoted(field))
    })
}

#[inline(always)]
pub(super) fn operation(word: &[u8], size: u32, ttl: u64) -> Result<Request, String> {
    match word {
        b"get" => Ok(Request::get(size, ttl)),
        b"set" => Ok(Request::set(size, ttl)),
        _ => any_operation(word, size, ttl),
    }
}

#[inline(never)]
fn any_operation(word: &[u8], size: u32, ttl: u64) -> Result<Request, String> {
    let other = |op, number, flags| Request {
        op,
        size,
        argument: ttl,
        flags,
        command: FIRST_OTHER_COMMAND + number,
        ..Request::default()
    };
    let mut lower = [0; 12];
    let lower = lower.get_mut(..word.len()).map(|lower| {
        lower.iter_mut().zip(word).for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
        &*lower
    });
    Ok(match lower.unwrap_or_default() {
        b"get" | b"gets" | b"get_lease" | b"read" => Request::get(size, ttl),
        b"set" | b"setex" | b"set_lease" | b"write" | b"put" | b"update" => Request::set(size, ttl),
        b"del" | b"delete" | b"unlink" => Request::del(),
        b"add" | b"setnx" => Request::set(size, ttl).with(flag::IF_ABSENT),
        b"replace" | b"cas" => Request::set(size, ttl).with(flag::IF_PRESENT),
        b"incr" | b"decr" => other(Op::Incr, 0, flag::GROWS),
        b"append" | b"prepend" => other(Op::Append, 1, flag::GROWS),
        b"expire" => other(if ttl == 0 { Op::Persist } else { Op::Expire }, 2, 0),
        b"exists" => other(Op::Peek, 3, 0),
        _ => {
            return Err(format!(
                "op is {}; write get, set, del, add, replace, incr, append, expire or exists",
                quoted(word)
            ));
        }
    })
}
