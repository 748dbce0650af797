//! Sizes as Redis reads them, and durations.

use evictlab_sdk::Micros;

/// `1k` is 1000 and `1kb` is 1024; fractions are refused.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(lower.len()));
    let unit: u64 = match unit {
        "" | "b" => 1,
        "k" => 1000,
        "kb" => 1 << 10,
        "m" => 1_000_000,
        "mb" => 1 << 20,
        "g" => 1_000_000_000,
        "gb" => 1 << 30,
        _ => {
            return Err(format!(
                "{text:?} is not a size; write a whole number and b, k, kb, m, mb, g or gb, as in 512mb"
            ));
        }
    };
    match (number.parse::<u64>(), number.parse::<f64>()) {
        (Ok(whole), _) => whole.checked_mul(unit).filter(|&bytes| bytes < 1 << 62),
        (_, Ok(fraction)) if number.contains('.') => {
            let whole = format_bytes((fraction * unit as f64) as u64);
            return Err(format!("Redis refuses a fraction in a size such as {text:?}; write {whole}"));
        }
        _ => None,
    }
    .ok_or_else(|| format!("{text:?} is not a size that a server could have; write one such as 512mb"))
}

/// The shortest text that [`parse_bytes`] reads back exactly.
pub fn format_bytes(bytes: u64) -> String {
    let units =
        [("gb", 1 << 30), ("g", 1_000_000_000), ("mb", 1 << 20), ("m", 1_000_000), ("kb", 1 << 10), ("k", 1000)];
    let unit = units.into_iter().find(|(_, size)| bytes > 0 && bytes.is_multiple_of(*size));
    unit.map_or(bytes.to_string(), |(name, size)| format!("{}{name}", bytes / size))
}

/// `90s`, `5m`, `1h30m`, `2d`, `250ms`, or `0`.
pub fn parse_duration(text: &str) -> Result<Micros, String> {
    let in_days = jiff::SpanRelativeTo::days_are_24_hours();
    let duration = text.trim().parse::<jiff::Span>().and_then(|span| span.to_duration(in_days));
    match duration.map(|duration| u64::try_from(duration.as_micros())) {
        Ok(Ok(micros)) => Ok(micros),
        _ if text.trim() == "0" => Ok(0),
        _ => Err(format!("{text:?} is not a duration; write a number and a unit, as in 250ms, 90s, 5m or 1h30m")),
    }
}

/// The fraction that `20%` stands for, if the text ends in a percent sign.
pub fn parse_percent(text: &str) -> Option<Result<f64, String>> {
    let number = text.trim().strip_suffix('%')?.trim().parse::<f64>().ok();
    let share = number.filter(|number| number.is_finite() && *number >= 0.0).map(|number| number / 100.0);
    Some(share.ok_or_else(|| format!("{text:?} is not a share; write one such as 10%")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_redis() {
        assert_eq!(parse_bytes("230m"), Ok(230_000_000));
        assert_eq!(parse_bytes("230MB"), Ok(241_172_480));
        assert!(parse_bytes("1.5gb").unwrap_err().ends_with("write 1536mb"));
        for bad in ["", "mb", "-1", "1tb", "1 mb", "99999999999gb", "1.2.3"] {
            assert!(parse_bytes(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn durations_need_a_unit() {
        assert_eq!(
            ["0", "250ms", "1h30m", "1d"].map(parse_duration),
            [0, 250_000, 5_400_000_000, 86_400_000_000].map(Ok)
        );
        assert!(parse_duration("5").is_err() && parse_duration("-5s").is_err());
    }
}
