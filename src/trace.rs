//! What a call waited for, as a tree of its nested calls, requests and SQL.

use std::time::{Duration, Instant};

use compact_str::CompactString;
use parking_lot::Mutex;

use crate::value::Value;

/// Past this many children of one step, those with the same name are summed.
const MAX_CHILDREN: usize = 100;

/// They are also summed past this many steps at any depth, so that a deep tree stays small too.
const MAX_DESCENDANTS: usize = 2000;

/// Stands for all the names that find no room among the summed children.
const OTHERS: &str = "(others)";

const MAX_SQL_LENGTH: usize = 200;

/// The time of a finished step, or the sum of several with one name.
pub(crate) struct Timing {
    pub name: CompactString,
    pub time: Duration,
    pub count: usize,
    pub children: Timings,
}

/// The children of one step, in the order in which they ended.
#[derive(Default)]
pub(crate) struct Timings {
    list: Vec<Timing>,
    descendants: usize,
    is_summed: bool,
}

/// Collects the children of a step that is under way.
#[derive(Default)]
pub(crate) struct Trace(Mutex<Timings>);

/// A step that is under way. It joins its parent when it is dropped, as it also is at a deadline.
pub(crate) struct Span<'a> {
    parent: &'a Trace,
    name: CompactString,
    started: Instant,
    pub children: Trace,
}

impl<'a> Span<'a> {
    /// `None` if the call isn't traced. The name is then not worked out.
    #[inline]
    pub fn start<N: Into<CompactString>>(
        parent: Option<&'a Trace>,
        name: impl FnOnce() -> N,
    ) -> Option<Self> {
        parent.map(|parent| Self {
            parent,
            name: name().into(),
            started: Instant::now(),
            children: Trace::default(),
        })
    }

    /// Long text is cut after a whole word, because part of a secret would escape masking.
    #[inline]
    pub fn of_sql(parent: Option<&'a Trace>, text: &str) -> Option<Self> {
        Self::start(parent, || {
            let text = text.trim();
            if text.len() <= MAX_SQL_LENGTH {
                return text.to_owned();
            }
            let start = &text[..text.floor_char_boundary(MAX_SQL_LENGTH)];
            let (words, _) = start.rsplit_once(char::is_whitespace).unwrap_or_default();
            format!("{words} …")
        })
    }
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        let children = std::mem::take(&mut self.children);
        let step = children.into_timing(std::mem::take(&mut self.name), self.started);
        self.parent.0.lock().push(step);
    }
}

impl Trace {
    /// Adds a child that ends now, and has none of its own.
    pub fn add_leaf(&self, name: &str, started: Instant) {
        let leaf = Self::default().into_timing(name.into(), started);
        self.0.lock().push(leaf);
    }

    /// Ends the step whose children these are.
    pub fn into_timing(self, name: CompactString, started: Instant) -> Timing {
        Timing {
            name,
            time: started.elapsed(),
            count: 1,
            children: self.0.into_inner(),
        }
    }
}

impl Timing {
    pub fn milliseconds(&self) -> f64 {
        self.time.as_micros() as f64 / 1e3
    }

    /// `mask` takes the secrets out of a name.
    pub fn to_value(&self, mask: &dyn Fn(&str) -> String) -> Value {
        let mut fields = map! {"name" => mask(&self.name), "ms" => self.milliseconds()};
        fields.extend((self.count > 1).then_some(("count", self.count)));
        let children = self.children.iter().map(|child| child.to_value(mask));
        fields.insert("children", children.collect::<Value>());
        fields.into()
    }
}

impl Timings {
    pub const EMPTY: Self = Self {
        list: Vec::new(),
        descendants: 0,
        is_summed: false,
    };

    pub fn iter(&self) -> impl Iterator<Item = &Timing> {
        self.list.iter()
    }

    /// Sums these steps with the others, by name and at every depth.
    pub fn merge(&mut self, others: Self) {
        if !self.is_summed {
            let own = std::mem::take(self);
            self.is_summed = true;
            self.merge(own);
        }
        others.list.into_iter().for_each(|step| self.sum(step));
    }

    fn push(&mut self, step: Timing) {
        if self.is_summed {
            return self.sum(step);
        }
        self.descendants += 1 + step.children.descendants;
        self.list.push(step);
        if self.list.len() > MAX_CHILDREN || self.descendants > MAX_DESCENDANTS {
            self.merge(Self::EMPTY);
        }
    }

    fn sum(&mut self, mut step: Timing) {
        let position = |name: &str| self.list.iter().position(|it| it.name == name);
        let mut same_name = position(&step.name);
        if same_name.is_none() && self.list.len() >= MAX_CHILDREN {
            (step.name, step.children) = (OTHERS.into(), Self::EMPTY);
            same_name = position(OTHERS);
        }
        let index = same_name.unwrap_or_else(|| {
            self.descendants += 1;
            self.list.push(Timing {
                name: step.name,
                time: Duration::ZERO,
                count: 0,
                children: Self::EMPTY,
            });
            self.list.len() - 1
        });
        let total = &mut self.list[index];
        total.time += step.time;
        total.count += step.count;
        self.descendants -= total.children.descendants;
        total.children.merge(step.children);
        self.descendants += total.children.descendants;
    }
}
