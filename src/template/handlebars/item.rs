//! A value as a template sees it, borrowed from the result or from the template.

use std::cmp::Ordering;

use crate::template::Subject;
use crate::value::Value;
use crate::value::flat::{self, Children};

#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    List(Children<'a>),
    Map(Children<'a>),
    /// The whole result, which also answers to the names `data`, `result` and `config`.
    Root(&'a Subject),
}

impl<'a> From<flat::Item<'a>> for Item<'a> {
    fn from(item: flat::Item<'a>) -> Self {
        match item {
            flat::Item::Null => Self::Null,
            flat::Item::Bool(flag) => Self::Bool(flag),
            flat::Item::Int(number) => Self::Int(number),
            flat::Item::Float(number) => Self::Float(number),
            flat::Item::Text(text) => Self::Text(text),
            flat::Item::List(items) => Self::List(items),
            flat::Item::Map(map) => Self::Map(map),
        }
    }
}

impl Item<'_> {
    pub fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    /// The same value, without the root's extra names.
    pub fn plain(self) -> Self {
        match self {
            Self::Root(subject) => subject.data.root().into(),
            other => other,
        }
    }

    /// One step of a path. What isn't there is null.
    pub fn get(self, name: &str) -> Self {
        match (self, name) {
            (Self::Map(map), _) => map.get(name).map_or(Self::Null, Self::from),
            (Self::Root(_), "data" | "result") => self.plain(),
            (Self::Root(subject), "config") => subject.config.root().into(),
            (Self::Root(_), _) => self.plain().get(name),
            (Self::List(_) | Self::Text(_), "length") => Self::count(self.length()),
            _ => name.parse().map_or(Self::Null, |index| self.at(index)),
        }
    }

    pub fn at(self, index: usize) -> Self {
        match self.plain() {
            Self::List(items) => items.at(index).map_or(Self::Null, Self::from),
            _ => Self::Null,
        }
    }

    pub fn length(self) -> usize {
        match self.plain() {
            Self::Text(text) => text.chars().count(),
            Self::List(children) | Self::Map(children) => children.len(),
            _ => 0,
        }
    }

    pub fn is_true(self) -> bool {
        match self.plain() {
            Self::Bool(flag) => flag,
            Self::Int(number) => number != 0,
            Self::Float(number) => number != 0.0,
            Self::Text(text) => !text.is_empty(),
            other => other.length() > 0,
        }
    }

    /// A text is never equal to a number, but 20.0 is 20.
    pub fn equals(self, other: Self) -> bool {
        match (self.plain(), other.plain()) {
            (Self::Null, Self::Null) => true,
            (Self::List(left), Self::List(right)) => left.values().eq(right.values()),
            (Self::Map(left), Self::Map(right)) => flat::Item::Map(left) == flat::Item::Map(right),
            (Self::Text(left), Self::Text(right)) => left == right,
            (Self::Text(_), _) | (_, Self::Text(_)) => false,
            (left, right) => left.compare(right) == Some(Ordering::Equal),
        }
    }

    /// Beside a number, a text counts as the number that it spells.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self.plain(), other.plain()) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            (Self::Text(left), Self::Text(right)) => Some(left.cmp(right)),
            (Self::Bool(left), Self::Bool(right)) => Some(left.cmp(&right)),
            (left, right) => left.number()?.partial_cmp(&right.number()?),
        }
    }

    fn number(self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text(text) => text.parse().ok().filter(|it: &f64| it.is_finite()),
            _ => None,
        }
    }

    pub fn write(self, out: &mut String) {
        match self {
            Self::Null => {}
            Self::Bool(flag) => out.push_str(if flag { "true" } else { "false" }),
            Self::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
            Self::Float(number) => out.push_str(&Value::Float(number).to_string()),
            Self::Text(text) => out.push_str(text),
            Self::List(items) => {
                out.push('[');
                for (index, item) in items.values().enumerate() {
                    out.push_str(if index > 0 { ", " } else { "" });
                    Item::from(item).write(out);
                }
                out.push(']');
            }
            Self::Map(_) => out.push_str("[object]"),
            Self::Root(_) => self.plain().write(out),
        }
    }
}
