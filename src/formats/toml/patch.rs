//! The smallest replacement that makes a TOML document mean another value.

use toml_edit::{Datetime, Document, DocumentMut, Item, TableLike, Value as Toml};

use super::{arrays, of_item, of_table, of_value, read};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::lines::{line_start, next_line};
use crate::formats::splice::{self, Splice};
use crate::formats::yaml::{Action, Change};
use crate::formats::{Step, decimals, descend};
use crate::value::{Map, Value};

/// Makes the change to `text`. The splice has been tried: the new text means what was intended.
pub(crate) fn patch(text: &str, change: &Change<'_>) -> Result<Vec<Splice>> {
    let is_right = |splices: &Vec<Splice>| {
        let patched = splice::apply(text, 0..text.len(), splices);
        read(&patched, 1).is_ok_and(|value| is_same(&value, change.new))
    };
    let splices = match in_place(text, change).map(|it| vec![it]).filter(is_right) {
        Some(splices) => return Ok(splices),
        None => vec![reprinted(text, change.new)?],
    };
    Some(splices).filter(is_right).ok_or_else(unwritable)
}

/// Sets a scalar, or removes a key's lines, which leaves the comments above them.
fn in_place(text: &str, change: &Change<'_>) -> Option<Splice> {
    fn enter<'a>(item: &'a Item, step: &Step) -> Option<&'a Item> {
        match step {
            Step::Key(key) => item.get(key),
            Step::Index(index) => item.get(*index),
            Step::Match(_) => None,
        }
    }
    let document = Document::parse(text).ok()?;
    let item = change.steps.iter().try_fold(document.as_item(), enter)?;
    match (change.action, descend(change.new, change.steps).ok()?) {
        (Action::Spell(digits), _) => Some(Splice::replace(item.span()?, digits)),
        (Action::Increment, sum) if *sum != of_item(item) => {
            let digits = decimals::written_like(sum, &text[item.span()?]);
            Some(Splice::replace(item.span()?, digits))
        }
        (Action::Remove(step @ Step::Key(_)), _) if item.is_table() => {
            let span = enter(item, step)?.as_value()?.span()?;
            let lines = line_start(text, span.start)..next_line(text, span.end);
            Some(Splice::replace(lines, ""))
        }
        (_, Value::List(_) | Value::Map(_)) => None,
        (_, new) if *new == of_item(item) => Some(Splice::insert(0, "")),
        (_, new) => {
            let span = item.span()?;
            let written = like(item.as_value()?, &text[span.clone()], new).ok()?;
            Some(Splice::replace(span, written.to_string()))
        }
    }
}

fn reprinted(text: &str, new: &Value) -> Result<Splice> {
    let mut document: DocumentMut = text.parse().map_err(|_| unwritable())?;
    // The printer gathers dotted keys that were written apart.
    let Some(entries) = new.as_map().filter(|_| document.to_string() == text) else {
        return Err(unwritable());
    };
    update_table(document.as_table_mut(), entries)?;
    let printed = document.to_string();
    let (old, new) = (text.split_inclusive('\n'), printed.split_inclusive('\n'));
    let same = |(one, other): (&str, &str)| (one == other).then_some(one.len());
    let head: usize = old.zip(new).map_while(same).sum();
    let (old, new) = (
        text[head..].split_inclusive('\n'),
        printed[head..].split_inclusive('\n'),
    );
    let tail: usize = old.rev().zip(new.rev()).map_while(same).sum();
    Ok(Splice::replace(
        head..text.len() - tail,
        &printed[head..printed.len() - tail],
    ))
}

fn update_table(table: &mut dyn TableLike, entries: &Map) -> Result<()> {
    let keys: Vec<_> = table.iter().map(|(key, _)| key.to_owned()).collect();
    for key in keys.iter().filter(|key| !entries.contains_key(key)) {
        table.remove(key);
    }
    for (key, new) in entries.iter() {
        match table.get_mut(key) {
            Some(item) => update_item(item, new)?,
            None => drop(table.insert(key, Item::Value(written(new)?))),
        }
    }
    Ok(())
}

fn update_item(item: &mut Item, new: &Value) -> Result<()> {
    let are_maps =
        |items: &[Value]| !items.is_empty() && items.iter().all(|it| it.as_map().is_some());
    match (&mut *item, new) {
        (Item::Value(value), _) => update_value(value, new)?,
        (Item::Table(table), Value::Map(entries))
            if !entries.is_empty() || !table.is_implicit() =>
        {
            update_table(table, entries)?;
        }
        (Item::ArrayOfTables(tables), Value::List(items)) if are_maps(items) => {
            let old: Vec<_> = tables.iter().map(|table| of_table(table)).collect();
            // Tables are printed in their old places, so one is added only at the end.
            for index in splice::difference(&old, items).0.rev() {
                tables.remove(index);
            }
            for (index, entries) in items.iter().filter_map(Value::as_map).enumerate() {
                if index == tables.len() {
                    tables.push(Default::default());
                }
                update_table(tables.get_mut(index).ok_or_else(unwritable)?, entries)?;
            }
        }
        _ => *item = Item::Value(written(new)?),
    }
    Ok(())
}

fn update_value(value: &mut Toml, new: &Value) -> Result<()> {
    let old = of_value(value);
    match (&mut *value, &old, new) {
        _ if old == *new => {}
        (Toml::InlineTable(table), _, Value::Map(entries)) => {
            let length = table.len();
            update_table(table, entries)?;
            // The space before the closing brace belongs to the last value.
            if table.len() != length && !table.to_string().contains('\n') {
                table.fmt();
            }
        }
        (Toml::Array(array), Value::List(before), Value::List(after)) => {
            let (removed, added) = splice::difference(before, after);
            removed.rev().for_each(|index| arrays::remove(array, index));
            for index in added {
                arrays::insert(array, index, written(&after[index])?);
            }
            for (item, new) in array.iter_mut().zip(after) {
                update_value(item, new)?;
            }
        }
        _ => {
            let decor = std::mem::take(value.decor_mut());
            *value = like(value, value.to_string().trim(), new)?;
            *value.decor_mut() = decor;
        }
    }
    Ok(())
}

/// The new value as a date, or in single quotes, if the old one was and it can be.
fn like(old: &Toml, source: &str, new: &Value) -> Result<Toml> {
    let kept = new.as_str().and_then(|text| match old {
        Toml::Datetime(_) => text.parse::<Datetime>().ok().map(Toml::from),
        _ if source.starts_with('\'') && !text.contains('\'') => format!("'{text}'").parse().ok(),
        _ => None,
    });
    kept.map_or_else(|| written(new), Ok)
}

fn written(value: &Value) -> Result<Toml> {
    Ok(match value {
        Value::Null => return Err(ErrorKind::BadRequest.because("TOML has no null")),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        // On one line, so that no line of it can end the front matter.
        Value::String(text) | Value::Datetime(text) => {
            let quoted = Value::from(text.as_str())
                .to_string()
                .replace('\x7f', "\\u007f");
            quoted.parse().map_err(|_| unwritable())?
        }
        Value::List(items) => Toml::Array(items.iter().map(written).collect::<Result<_>>()?),
        Value::Map(map) => {
            let entries = map.iter().map(|(key, item)| Ok((key, written(item)?)));
            Toml::InlineTable(entries.collect::<Result<_>>()?)
        }
    })
}

/// Keys may come in another order, and a time has more than one spelling.
fn is_same(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Map(map), Value::Map(others)) => {
            let agrees = |(key, item)| others.get(key).is_some_and(|other| is_same(item, other));
            map.len() == others.len() && map.iter().all(agrees)
        }
        (Value::List(items), Value::List(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(a, b)| is_same(a, b))
        }
        (Value::String(text), Value::String(other)) if text != other => {
            (other.parse::<Datetime>()).is_ok_and(|moment| moment.to_string() == *text)
        }
        _ => actual == wanted,
    }
}

fn unwritable() -> Error {
    ErrorKind::BadRequest
        .because("the change can't be written as TOML without disturbing other values")
        .with_hint("edit the file")
}
