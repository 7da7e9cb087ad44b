//! Sums, means and percentiles of a list's keys.

use super::List;
use super::numerals::{Number, Numeral};
use crate::engines::lua::library::{Arguments, Return, operators};
use crate::engines::lua::vm::{Index, Kind, Scalar, Stack};
use crate::error::{Error, ErrorKind, Result};

fn not_a_number(stack: &Stack, key: Index, position: i64) -> Error {
    let found = stack.kind(key).name();
    ErrorKind::FenceError.because(format!("item {position} gives {found}, not a number"))
}

pub(super) fn sum(arguments: &mut Arguments) -> Result<Return> {
    let (_, keys) = arguments.items_and_keys(2)?;
    let stack = &mut *arguments.stack;
    let (mut total, mut added) = (Number::Integer(0), 0);
    let (watch, values) = (stack.watch(), stack.items(keys.at));
    for position in keys.positions() {
        watch.checkpoint()?;
        let Some(number) = Number::of(values.get(position)) else {
            break;
        };
        (total, added) = (total.plus(number), position);
    }
    // Lua's `+` also takes text such as `1e3`, and tables that have `__add`.
    let total = total.push(stack);
    for position in added + 1..keys.positions().end {
        let key = stack.push_item(keys.at, position);
        if stack.kind(key) != Kind::Table && stack.number(key).is_none() {
            return Err(not_a_number(stack, key, position));
        }
        operators::apply(stack, "add", &[total, key])?;
        stack.keep_top_at(total);
    }
    Ok(arguments.give_top())
}

/// Returns what `work` makes of the keys as floats, which is nil if there are too few of them.
fn give(
    arguments: &mut Arguments,
    keys: List,
    fewest: usize,
    work: impl FnOnce(&mut [f64]) -> f64,
) -> Result<Return> {
    let stack = &mut *arguments.stack;
    let mut reservation = stack.watch().reserve();
    reservation.grow(keys.length * size_of::<f64>())?;
    let mut numbers = Vec::with_capacity(keys.length);
    for position in keys.positions() {
        stack.watch().checkpoint()?;
        let number = match stack.items(keys.at).get(position) {
            Scalar::Text(text) if Numeral::of(text) != Numeral::Decimal => None,
            value => Number::of(value),
        };
        let Some(number) = number else {
            let key = stack.push_item(keys.at, position);
            return Err(not_a_number(stack, key, position));
        };
        numbers.push(number.to_float());
    }
    match numbers.len() < fewest {
        true => stack.push_nil(),
        false => stack.push_float(work(&mut numbers)),
    };
    Ok(arguments.give_top())
}

/// Carries along what each addition rounds off, so that the mean of ten times 0.1 is 0.1.
fn exact_sum(numbers: impl Iterator<Item = f64>) -> f64 {
    let (mut total, mut lost) = (0.0, 0.0_f64);
    for number in numbers {
        let sum = total + number;
        let part = sum - total;
        lost += (total - (sum - part)) + (number - part);
        total = sum;
    }
    if lost.is_nan() { total } else { total + lost }
}

fn mean_of(numbers: &[f64]) -> f64 {
    exact_sum(numbers.iter().copied()) / numbers.len() as f64
}

/// The numbers that would be at this place, from 0, and at the next if they were sorted.
/// The last one is its own next.
fn neighbours(numbers: &mut [f64], place: usize) -> (f64, f64) {
    let (_, &mut number, higher) = numbers.select_nth_unstable_by(place, f64::total_cmp);
    let next = higher.iter().copied().reduce(f64::min);
    (number, next.unwrap_or(number))
}

pub(super) fn mean(arguments: &mut Arguments) -> Result<Return> {
    let (_, keys) = arguments.items_and_keys(2)?;
    give(arguments, keys, 1, |numbers| mean_of(numbers))
}

pub(super) fn stdev(arguments: &mut Arguments) -> Result<Return> {
    let (_, keys) = arguments.items_and_keys(2)?;
    give(arguments, keys, 2, |numbers| {
        let mean = mean_of(numbers);
        let squares = numbers.iter().map(|number| (number - mean).powi(2));
        (exact_sum(squares) / (numbers.len() - 1) as f64).sqrt()
    })
}

pub(super) fn median(arguments: &mut Arguments) -> Result<Return> {
    let (_, keys) = arguments.items_and_keys(2)?;
    give(arguments, keys, 1, |numbers| {
        let (below, above) = neighbours(numbers, (numbers.len() - 1) / 2);
        match numbers.len() % 2 {
            0 => below.midpoint(above),
            _ => below,
        }
    })
}

pub(super) fn percentile(arguments: &mut Arguments) -> Result<Return> {
    let (_, keys) = arguments.items_and_keys(3)?;
    let percent = (arguments.stack.number(2)).filter(|it| (0.0..=100.0).contains(it));
    let percent = percent.ok_or_else(|| arguments.bad(2, "a number from 0 to 100 expected"))?;
    give(arguments, keys, 1, |numbers| {
        let rank = (numbers.len() - 1) as f64 * (percent / 100.0);
        let (below, above) = neighbours(numbers, rank as usize);
        match rank.fract() {
            0.0 => below,
            share @ ..0.5 => below + (above - below) * share,
            share => above - (above - below) * (1.0 - share),
        }
    })
}
