//! Durations and sizes, as people type them.

use std::time::Duration;

use crate::limits::{KIB, MAX_DURATION, MIB};

/// Turns seconds from a fence or a file into a duration; `None` if they are negative or NaN.
pub(crate) fn duration_from_seconds(seconds: f64) -> Option<Duration> {
    (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_DURATION.as_secs_f64())))
}

/// Reads `300ms`, `2s`, `1.5 min`, `1h30m` or `1d`. A bare number is seconds.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let cause = explain_capital_m(text);
    let refusal = || format!("`{text}` is not a duration such as 300ms, 2s, 5m, 1h or 1d{cause}");
    if !cause.is_empty() {
        return Err(refusal());
    }
    let lowered = text.to_ascii_lowercase();
    let mut rest = lowered.trim();
    let mut seconds = 0.0;
    loop {
        let (number, unit, tail) = split_quantity(rest).ok_or_else(refusal)?;
        seconds += number
            * match unit {
                "ms" => 0.001,
                "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                "h" | "hr" | "hour" | "hours" => 3_600.0,
                "d" | "day" | "days" => 86_400.0,
                _ => return Err(refusal()),
            };
        if tail.is_empty() {
            return duration_from_seconds(seconds).ok_or_else(refusal);
        }
        if unit.is_empty() {
            return Err(refusal());
        }
        rest = tail;
    }
}

/// Says why a duration such as `6M` is refused, to end a message with. Empty for any other text.
pub(crate) fn explain_capital_m(text: &str) -> &'static str {
    let mut units = text.split(|c: char| !c.is_ascii_alphabetic());
    match units.any(|unit| unit == "M") {
        true => ": a capital `M` could mean months, so write `m` for minutes, or a number of days",
        false => "",
    }
}

/// Reads `64MiB`, `512k` or `1 GB`; every unit is a power of 1024. A bare number is bytes.
pub(crate) fn parse_size(text: &str) -> Result<usize, String> {
    let refusal = || format!("`{text}` is not a size such as 512KiB, 64MiB or 1GiB");
    let lowered = text.to_ascii_lowercase();
    let Some((number, unit, "")) = split_quantity(lowered.trim()) else {
        return Err(refusal());
    };
    let scale = match unit {
        "" | "b" => 1,
        "k" | "kb" | "kib" => KIB,
        "m" | "mb" | "mib" => MIB,
        "g" | "gb" | "gib" => 1024 * MIB,
        _ => return Err(refusal()),
    };
    Ok((number * scale as f64) as usize)
}

/// Splits off a leading number and the letters after it.
fn split_quantity(text: &str) -> Option<(f64, &str, &str)> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text[..text.len() - after_number.len()].parse().ok()?;
    let from_unit = after_number.trim_start();
    let tail = from_unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &from_unit[..from_unit.len() - tail.len()];
    Some((number, unit, tail.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::describe_size;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (text, millis) in [
            ("300ms", 300),
            ("2", 2_000),
            ("1.5 Min", 90_000),
            ("1h30m", 5_400_000),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "soon", "-1s", "1 2", "2 fortnights", "6M", "1h 30 M"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_are_read_and_described() {
        assert_eq!(parse_size("64 MiB"), Ok(64 * MIB));
        assert_eq!(parse_size("512k").map(describe_size).unwrap(), "512 KiB");
        assert!(parse_size("1 ton").is_err());
    }
}
