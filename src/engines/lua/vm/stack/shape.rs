//! What Rust keeps in a VM, and how it recognises the tables that it made.
//!
//! An empty table could be a map or a list. So a table from outside gets a metatable, hidden from
//! fences, whose first item is its [`Shape`]. The second item, if any, holds the entries that must read
//! as absent but still be part of a result: nulls, and a key of `config` named `get`. When a fence sets
//! a metatable of its own, the hidden one moves to [`Slot::DisplacedMetatables`].

use crate::engines::lua::vm::{Index, Kind, Stack};

/// The token that is `null`.
pub(crate) const NULL: usize = 0;

/// What a table stands for. It is stored as a token.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Map = 1,
    List,
    Datetime,
    Error,
}

impl Shape {
    pub const ALL: [(Self, &str); 4] = [
        (Self::Map, "map"),
        (Self::List, "list"),
        (Self::Datetime, "datetime"),
        (Self::Error, "error"),
    ];

    pub(in super::super) fn of_token(token: usize) -> Option<Self> {
        Some(Self::ALL.get(token.checked_sub(1)?)?.0)
    }
}

/// A place in the registry. The prelude, in `lua-stdlib/sandbox/`, fills most.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Slot {
    /// The coroutine in which fences run.
    Root,
    /// Compiled fences and modules, by id.
    Chunks,
    /// The functions of `operators.lua`, once a library has needed one.
    Operators,
    /// The `_ENV` of fences and modules.
    Globals,
    /// The current call's.
    Config,
    /// The strings `config` and `result`.
    ConfigName,
    ResultName,
    /// `xpcall`, and the message handler around a fence.
    ProtectedCall,
    Handler,
    MapMetatable,
    ConfigMetatable,
    DatetimeMetatable,
    ErrorMetatable,
    DisplacedMetatables,
    SetMetatable,
    ExpectNil,
    Undo,
    ToString,
}

impl Slot {
    /// Lua itself uses the registry's keys 1 and 2.
    pub(in super::super) fn key(self) -> i64 {
        self as i64 + 3
    }
}

impl Stack<'_> {
    /// Fills the slots in order, so that Lua keeps them in an array and not by their hashes.
    pub fn make_slots(&mut self) {
        let registry = self.push_registry();
        for key in Slot::Root.key()..=Slot::ToString.key() {
            self.push_boolean(false);
            self.set_item(registry, key);
        }
        self.pop();
    }

    /// Needs two free slots, and allocates nothing.
    pub fn shape(&mut self, table: Index) -> Option<Shape> {
        self.push_metatable(table)?;
        let metatable = self.top;
        let shape = self.shape_of_metatable(metatable).or_else(|| {
            let displaced = self.push_slot(Slot::DisplacedMetatables);
            self.push_copy(table);
            self.look_up(displaced);
            self.keep_top_at(metatable);
            self.shape_of_metatable(metatable)
        });
        self.pop();
        shape
    }

    pub fn shape_of_metatable(&mut self, metatable: Index) -> Option<Shape> {
        if self.kind(metatable) != Kind::Table {
            return None;
        }
        let first = self.push_item(metatable, 1);
        let token = (self.kind(first) == Kind::Token).then(|| self.address(first));
        self.pop();
        Shape::of_token(token?)
    }
}
