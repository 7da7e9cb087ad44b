//! Shows a result to minijinja without copying it. A value is converted only when it is read.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value as Dynamic};
use parking_lot::Mutex;
use yoke::{Yoke, Yokeable};

use super::measured::Extent;
use crate::template::Subject;
use crate::value::{Map, Value};

/// A longer string is converted once and shared. Otherwise a loop could copy it without being
/// charged fuel for that.
const MAX_COPIED_SIZE: usize = 256;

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

/// A list or a map in the subject. minijinja's values can't borrow, so it keeps the subject alive.
pub(super) struct View {
    container: Yoke<Container<'static>, Arc<Variables>>,
    extent: OnceLock<Extent>,
}

#[derive(Clone, Copy, Yokeable)]
enum Container<'a> {
    List(&'a [Value]),
    Map(&'a Map),
}

impl Variables {
    /// Lists and maps become views. Anything else is converted, and comes back as the error.
    fn open<'a>(&self, value: Option<&'a Value>) -> Result<Container<'a>, Option<Dynamic>> {
        Err(Some(match value.ok_or(None)? {
            Value::List(items) => return Ok(Container::List(items)),
            Value::Map(map) => return Ok(Container::Map(map)),
            Value::Null => ().into(),
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::Float(number) => (*number).into(),
            Value::String(text) | Value::Datetime(text) => self.string(text),
        }))
    }

    fn string(&self, text: &str) -> Dynamic {
        if text.len() <= MAX_COPIED_SIZE {
            return text.into();
        }
        let mut converted = self.long_strings.lock();
        let entry = converted.entry(text.as_ptr().addr());
        entry.or_insert_with(|| text.into()).clone()
    }
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Dynamic) -> Option<Dynamic> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Dynamic> {
        View::or_scalar(Yoke::try_attach_to_cart(self.clone(), |variables| {
            let subject = &variables.subject;
            match name {
                "data" | "result" => variables.open(Some(subject.data())),
                "config" => Ok(Container::Map(subject.config())),
                _ => variables.open(subject.data().get(name)),
            }
        }))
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
        *self.container.get()
    }

    fn child(
        &self,
        find: impl for<'a> FnOnce(Container<'a>) -> Option<&'a Value>,
    ) -> Option<Dynamic> {
        let variables = self.container.backing_cart();
        let open = self
            .container
            .try_map_project_cloned(|container, _| variables.open(find(*container)));
        Self::or_scalar(open)
    }

    fn or_scalar(
        opened: Result<Yoke<Container<'static>, Arc<Variables>>, Option<Dynamic>>,
    ) -> Option<Dynamic> {
        let extent = OnceLock::new();
        let view = |container| Some(Dynamic::from_object(Self { container, extent }));
        opened.map_or_else(|scalar| scalar, view)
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
        self.child(|container| match container {
            Container::List(items) => items.get(key.as_usize()?),
            Container::Map(_) => None,
        })
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Dynamic> {
        self.child(|container| match container {
            Container::List(_) => None,
            Container::Map(map) => map.get(key),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.container() {
            Container::List(items) => Enumerator::Seq(items.len()),
            Container::Map(map) => {
                let variables = self.container.backing_cart();
                Enumerator::Values(map.keys().map(|key| variables.string(key)).collect())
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
