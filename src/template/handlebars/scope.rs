//! What a path such as `../name` or `@index` leads to inside blocks and partials.

use handlebars::{Path, PathSeg};

use super::item::Item;

/// The template has one, and `each`, `with` and a partial each open another.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub this: Item<'a>,
    /// Those of `as |value key|`, or a partial's named arguments. Inner scopes see them too.
    pub names: &'a [(&'a str, Item<'a>)],
    pub iteration: Option<&'a Iteration<'a>>,
    pub outer: Option<&'a Scope<'a>>,
}

/// Where the nearest `each` has got to.
pub(super) struct Iteration<'a> {
    pub index: usize,
    pub is_last: bool,
    /// Null in a list.
    pub key: Item<'a>,
}

impl<'a> Scope<'a> {
    pub fn root(this: Item<'a>) -> Self {
        Self {
            this,
            names: &[],
            iteration: None,
            outer: None,
        }
    }

    pub fn inner(&'a self, this: Item<'a>, names: &'a [(&'a str, Item<'a>)]) -> Self {
        Self {
            this,
            names,
            iteration: self.iteration,
            outer: Some(self),
        }
    }

    pub fn resolve(&self, path: &Path) -> Item<'a> {
        let (segments, text) = match path {
            Path::Local((levels, name, _)) => return self.of_iteration(*levels, name),
            Path::Relative((segments, text)) => (segments, text),
        };
        let names = segments.iter().filter_map(|segment| match segment {
            PathSeg::Named(name) => Some(name.as_str()),
            _ => None,
        });
        if text.starts_with("@root") {
            let root = self.outwards().last().unwrap_or(self);
            return names.fold(root.this, Item::get);
        }
        if let Some(named) = names.clone().next().and_then(|name| self.named(name)) {
            return names.skip(1).fold(named, Item::get);
        }
        // The only other kind of segment is `../`.
        let levels = segments.len() - names.clone().count();
        let start = self.outwards().nth(levels).unwrap_or(self);
        names.fold(start.this, Item::get)
    }

    fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    fn named(&self, name: &str) -> Option<Item<'a>> {
        let mut names = self.outwards().flat_map(|scope| scope.names);
        names.find(|(own, _)| *own == name).map(|(_, item)| *item)
    }

    fn of_iteration(&self, levels: usize, name: &str) -> Item<'a> {
        let iteration = self.outwards().nth(levels).and_then(|it| it.iteration);
        match (iteration, name) {
            (Some(iteration), "index") => Item::count(iteration.index),
            (Some(iteration), "key") => iteration.key,
            (Some(iteration), "first") => Item::Bool(iteration.index == 0),
            (Some(iteration), "last") => Item::Bool(iteration.is_last),
            _ => Item::Null,
        }
    }
}
