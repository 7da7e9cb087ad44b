//! Shows a result to minijinja without copying it. A value is converted only when it is read.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value as Dynamic};
use parking_lot::Mutex;

use super::measured::Extent;
use crate::template::Subject;
use crate::value::{Map, Value};

/// A longer string is converted once and shared. Otherwise a loop could copy it without being
/// charged fuel for that.
const LONGEST_COPIED: usize = 256;

/// What a template can name: `data`, `result`, `config` and the keys of the data.
pub(super) fn variables(subject: Arc<dyn Subject>) -> Dynamic {
    Dynamic::from_object(Variables {
        subject,
        long_strings: Mutex::default(),
    })
}

struct Variables {
    subject: Arc<dyn Subject>,
    /// By their addresses in the subject.
    long_strings: Mutex<HashMap<usize, Dynamic>>,
}

/// A list or a map in the subject. minijinja's values can't borrow, so it holds the path there.
pub(super) struct View {
    variables: Arc<Variables>,
    path: Path,
    extent: OnceLock<Extent>,
}

enum Path {
    Data,
    Config,
    /// The position of an entry of the data.
    InData(usize),
    /// The position of an item or an entry, which is quicker to follow than a key.
    In(Arc<View>, usize),
}

enum Container<'a> {
    List(&'a [Value]),
    Map(&'a Map),
}

impl<'a> Container<'a> {
    fn of(value: &'a Value) -> Self {
        match value {
            Value::Map(map) => Self::Map(map),
            other => Self::List(other.as_list().unwrap_or_default()),
        }
    }

    fn child(self, position: usize) -> Self {
        Self::of(match self {
            Self::List(items) => &items[position],
            Self::Map(map) => map.value_at(position),
        })
    }
}

impl Variables {
    fn convert(self: &Arc<Self>, value: &Value, path: impl FnOnce() -> Path) -> Dynamic {
        match value {
            Value::Null => ().into(),
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::Float(number) => (*number).into(),
            Value::String(text) | Value::Datetime(text) => self.string(text),
            Value::List(_) | Value::Map(_) => self.view(path()),
        }
    }

    fn string(&self, text: &str) -> Dynamic {
        if text.len() <= LONGEST_COPIED {
            return text.into();
        }
        let mut converted = self.long_strings.lock();
        let entry = converted.entry(text.as_ptr().addr());
        entry.or_insert_with(|| text.into()).clone()
    }

    fn view(self: &Arc<Self>, path: Path) -> Dynamic {
        Dynamic::from_object(View {
            variables: self.clone(),
            path,
            extent: OnceLock::new(),
        })
    }
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Dynamic) -> Option<Dynamic> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Dynamic> {
        let data = self.subject.data();
        Some(match name {
            "data" | "result" => self.convert(data, || Path::Data),
            "config" => self.view(Path::Config),
            _ => {
                let (position, value) = data.as_map()?.get_with_position(name)?;
                self.convert(value, || Path::InData(position))
            }
        })
    }
}

impl View {
    pub fn extent(&self) -> Extent {
        *self.extent.get_or_init(|| match self.container() {
            Container::List(items) => Extent::of_list(items),
            Container::Map(map) => Extent::of_map(map),
        })
    }

    fn container(&self) -> Container<'_> {
        let subject = &self.variables.subject;
        match &self.path {
            Path::Config => Container::Map(subject.config()),
            Path::Data => Container::of(subject.data()),
            Path::InData(position) => Container::of(subject.data()).child(*position),
            Path::In(outer, position) => outer.container().child(*position),
        }
    }
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match self.container() {
            Container::List(_) => ObjectRepr::Seq,
            Container::Map(_) => ObjectRepr::Map,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Dynamic) -> Option<Dynamic> {
        if let Some(key) = key.as_str() {
            return self.get_value_by_str(key);
        }
        let (Container::List(items), index) = (self.container(), key.as_usize()?) else {
            return None;
        };
        let path = || Path::In(self.clone(), index);
        Some(self.variables.convert(items.get(index)?, path))
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Dynamic> {
        let Container::Map(map) = self.container() else {
            return None;
        };
        let (position, value) = map.get_with_position(key)?;
        Some(
            self.variables
                .convert(value, || Path::In(self.clone(), position)),
        )
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.container() {
            Container::List(items) => Enumerator::Seq(items.len()),
            Container::Map(map) => {
                Enumerator::Values(map.keys().map(|key| self.variables.string(key)).collect())
            }
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(match self.container() {
            Container::List(items) => items.len(),
            Container::Map(map) => map.len(),
        })
    }

    /// A key named `items` must not hide Python's method.
    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        _: &str,
        _: &[Dynamic],
    ) -> Result<Dynamic, Error> {
        Err(ErrorKind::UnknownMethod.into())
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Variables")
    }
}

impl fmt::Debug for View {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("View")
    }
}
