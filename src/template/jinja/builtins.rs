//! Python's methods, and bounds for the built-ins that allocate before they are charged.

use std::borrow::Cow;

use minijinja::value::{Kwargs, Rest, StringInput, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value as Dynamic, filters};
use minijinja_contrib::pycompat;

use super::guard::Guard;
use super::measured::SLOT;
use super::{program, text, widths};

const PPRINT_INDENT: usize = 4;
/// The letters that end a `%` field for a decimal integer.
const INTEGER_TYPES: [char; 2] = ['d', 'i'];

pub(super) fn install(environment: &mut Environment<'_>) {
    environment.remove_global("debug");
    text::install(environment);
    environment.add_filter(program::PERCENT, text::percent);

    environment.set_unknown_method_callback(|state, value, method, arguments| {
        if let Some(pattern) = value.as_str().filter(|_| method == "format") {
            check_format(state, pattern, '{', arguments)?;
            return widths::format(pattern, &widths::BRACES, arguments, |pattern| {
                pycompat::unknown_method_callback(state, &pattern.into(), method, arguments)
            });
        }
        if let Some(string) = value.as_str().filter(|_| method.ends_with("strip")) {
            let characters = arguments.first().and_then(Dynamic::as_str);
            Guard::current().check_search(string, characters.unwrap_or_default())?;
        }
        if let Some(string) = value.as_str()
            && let Some(outcome) = text::method(string, method, arguments)?
        {
            return Ok(outcome);
        }
        pycompat::unknown_method_callback(state, value, method, arguments)
    });

    let trim = |text: StringInput<'_>, characters: Option<Cow<'_, str>>| {
        let searched = characters.as_deref().unwrap_or_default();
        let checked = Guard::current().check_search(text.as_str(), searched);
        checked.map(|()| filters::trim(text, characters))
    };
    environment.add_filter("trim", trim);

    let format = |state: &mut State, pattern: &Dynamic, mut arguments: Rest<ValueOrKwargs>| {
        let values = arguments.iter().cloned().map(ValueOrKwargs::into_value);
        let values: Vec<_> = values.collect();
        let Some(text) = pattern.as_str() else {
            return filters::format(state, pattern, arguments);
        };
        check_format(state, text, '%', &values)?;
        truncate_for_integer_fields(text, &mut arguments.0);
        widths::format(text, &widths::PERCENT, &values, |text| {
            let text = match pattern.is_safe() {
                true => Dynamic::from_safe_string(text.to_owned()),
                false => text.into(),
            };
            filters::format(state, &text, Rest(arguments.0.clone()))
        })
    };
    environment.add_filter("format", format);

    let tojson = |state: &State, value: &Dynamic, indent: Option<Dynamic>, named: Kwargs| {
        let indent = indent.or(named.get("indent")?);
        let width = indent.as_ref().map_or(0, |it| it.as_usize().unwrap_or(2));
        check_indented(state, value, width)?;
        filters::tojson(value, indent, named)
    };
    environment.add_filter("tojson", tojson);

    environment.add_filter("pprint", |state: &State, value: &Dynamic| {
        check_indented(state, value, PPRINT_INDENT).map(|()| filters::pprint(value))
    });
}

/// Python's `%d` takes a float, which is what Lua's `/` always gives.
fn truncate_for_integer_fields(pattern: &str, arguments: &mut [ValueOrKwargs]) {
    // Most patterns, such as `%.2f`, need no search for their fields.
    if !pattern.contains(INTEGER_TYPES) {
        return;
    }
    let fields = (widths::PERCENT.find_iter(pattern)).filter(|field| field.as_str() != "%%");
    for (argument, field) in arguments.iter_mut().zip(fields) {
        if pattern[field.end()..].starts_with(INTEGER_TYPES)
            && !argument.is_integer()
            && let Ok(number) = f64::try_from(argument.clone().into_value())
            && number.abs() < i128::MAX as f64
        {
            *argument = Dynamic::from(number as i128).into();
        }
    }
}

/// Any field may show the largest argument, and any number in a field may be a width.
fn check_format(
    state: &State,
    pattern: &str,
    opener: char,
    arguments: &[Dynamic],
) -> Result<(), Error> {
    let mut largest = 0;
    for argument in arguments {
        largest = Guard::current()
            .measure(state, argument.clone())?
            .1
            .size
            .max(largest);
    }
    let mut size = 0_usize;
    for field in pattern.split(opener).skip(1) {
        let is_end = |next: char| next == '}' || opener == '%' && next.is_ascii_alphabetic();
        let field = field.split(is_end).next().unwrap_or_default();
        let numbers = field.split(|character: char| !character.is_ascii_digit());
        let widths = numbers.filter_map(|digits| digits.parse().ok());
        size = widths.fold(size.saturating_add(largest), usize::saturating_add);
    }
    Guard::current().check_size(size)
}

fn check_indented(state: &State, value: &Dynamic, width: usize) -> Result<(), Error> {
    let (_, extent) = Guard::current().measure(state, value.clone())?;
    let most_lines = extent.size / SLOT;
    Guard::current().check_size(most_lines.saturating_mul(extent.depth.saturating_mul(width)))
}
