//! Shows a result to minijinja without copying it. A value is converted only when it is read.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value as Dynamic};
use parking_lot::Mutex;

use super::measured::Extent;
use crate::template::Subject;
use crate::value::Flat;
use crate::value::flat::{Children, Item, Span};

/// A longer string is converted once and shared. Otherwise a loop could copy it without being
/// charged fuel for that.
const MAX_COPIED_SIZE: usize = 256;

/// What a template can name: `data`, `result`, `config` and the keys of the data.
pub(super) fn variables(subject: &Subject) -> Dynamic {
    Dynamic::from_object(Variables {
        data: Converter::of(&subject.data),
        config: Converter::of(&subject.config),
    })
}

#[derive(Debug)]
struct Variables {
    data: Arc<Converter>,
    config: Arc<Converter>,
}

/// Makes minijinja's values from the parts of one flat value.
#[derive(Debug)]
struct Converter {
    flat: Arc<Flat>,
    /// By their addresses in the flat value.
    long_strings: Mutex<HashMap<usize, Dynamic>>,
}

/// A list or a map. minijinja's values can't borrow, so it keeps the whole value alive.
#[derive(Debug)]
pub(super) struct View {
    converter: Arc<Converter>,
    span: Span,
    is_map: bool,
    extent: OnceLock<Extent>,
}

impl Converter {
    fn of(flat: &Arc<Flat>) -> Arc<Self> {
        Arc::new(Self {
            flat: flat.clone(),
            long_strings: Mutex::default(),
        })
    }

    #[inline(always)]
    fn convert(self: &Arc<Self>, item: Item<'_>) -> Dynamic {
        match item {
            Item::Null => ().into(),
            Item::Bool(flag) => flag.into(),
            Item::Int(number) => number.into(),
            Item::Float(number) => number.into(),
            Item::Text(text) if text.len() <= MAX_COPIED_SIZE => text.into(),
            Item::Text(text) => self.long_string(text),
            Item::List(children) | Item::Map(children) => Dynamic::from_object(View {
                converter: self.clone(),
                span: children.span,
                is_map: matches!(item, Item::Map(_)),
                extent: OnceLock::new(),
            }),
        }
    }

    #[inline(never)]
    fn long_string(&self, text: &str) -> Dynamic {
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
        let Variables { data, config } = &**self;
        Some(match (name, data.flat.root()) {
            ("data" | "result", root) => data.convert(root),
            ("config", _) => config.convert(config.flat.root()),
            (_, Item::Map(map)) => data.convert(map.get(name)?),
            _ => return None,
        })
    }
}

impl View {
    pub fn extent(&self) -> Extent {
        let kind = if self.is_map { Item::Map } else { Item::List };
        *(self.extent).get_or_init(|| Extent::of_data(kind(self.children())))
    }

    fn children(&self) -> Children<'_> {
        self.converter.flat.children(self.span)
    }
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match self.is_map {
            true => ObjectRepr::Map,
            false => ObjectRepr::Seq,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Dynamic) -> Option<Dynamic> {
        match self.is_map {
            true => self.get_value_by_str(key.as_str()?),
            false => Some(self.converter.convert(self.children().at(key.as_usize()?)?)),
        }
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Dynamic> {
        let map = self.is_map.then(|| self.children())?;
        Some(self.converter.convert(map.get(key)?))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        if !self.is_map {
            return Enumerator::Seq(self.children().len());
        }
        let keys = self.children().entries().map(|(key, _)| Item::Text(key));
        Enumerator::Values(keys.map(|key| self.converter.convert(key)).collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.children().len())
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
