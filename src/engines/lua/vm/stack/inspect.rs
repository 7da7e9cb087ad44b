//! Looking at single values on the stack.

use mlua_sys as ffi;

use super::layout::{Item, TValue};
use crate::engines::lua::vm::{Index, Stack};

/// Lua's types, by the numbers that it gives them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Nil,
    Boolean,
    /// A light userdata: a number that only Rust can make.
    Token,
    Number,
    String,
    Table,
    Function,
    Userdata,
    Coroutine,
}

impl Kind {
    /// As messages name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean => "boolean",
            Self::Token => "null",
            Self::Number => "number",
            Self::String => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Userdata => "userdata",
            Self::Coroutine => "thread",
        }
    }
}

/// A value as it is, with no conversion between strings and numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Scalar<'v> {
    Nil,
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(&'v [u8]),
    /// A table, a function or the like.
    Other,
}

impl<'v> Scalar<'v> {
    #[inline(always)]
    pub(super) fn of(cell: &'v TValue) -> Self {
        match cell.item() {
            Item::Null if cell.is_empty() => Self::Nil,
            Item::Null => Self::Null,
            Item::Boolean(flag) => Self::Boolean(flag),
            Item::Integer(number) => Self::Integer(number),
            Item::Float(number) => Self::Float(number),
            Item::Text(bytes) => Self::Text(bytes),
            _ => Self::Other,
        }
    }
}

impl<'a> Stack<'a> {
    /// The value in place, which avoids a call of Lua's API. The cell must not be kept across
    /// [`Self::bytes`], in which the collector may move the stack.
    #[inline(always)]
    pub(in super::super) fn cell(&self, at: Index) -> Option<&TValue> {
        // SAFETY: the index is in use, and the stack stays as it is while it is borrowed.
        (self.holds(at)).then(|| unsafe {
            &*TValue::address_on_stack(self.state, (self.top - at + 1) as usize)
        })
    }

    #[inline(always)]
    pub(in super::super) fn item(&self, at: Index) -> Item<'_> {
        self.cell(at).map_or(Item::Null, TValue::item)
    }

    #[inline(always)]
    pub fn kind(&self, at: Index) -> Kind {
        use Kind::*;
        const KINDS: [Kind; 9] = [
            Nil, Boolean, Token, Number, String, Table, Function, Userdata, Coroutine,
        ];
        KINDS[self.cell(at).map_or(0, TValue::type_number)]
    }

    #[inline(always)]
    pub fn scalar(&self, at: Index) -> Scalar<'_> {
        self.cell(at).map_or(Scalar::Nil, Scalar::of)
    }

    /// Lua's `rawequal`.
    #[inline(always)]
    pub fn are_same(&self, one: Index, other: Index) -> bool {
        let (Some(left), Some(right)) = (self.cell(one), self.cell(other)) else {
            return self.kind(one) == self.kind(other);
        };
        // SAFETY: both indices are in use.
        (left.is_same(right))
            .unwrap_or_else(|| unsafe { ffi::lua_rawequal(self.state, one, other) != 0 })
    }

    #[inline]
    pub fn is_truthy(&self, at: Index) -> bool {
        // SAFETY: the index is in use.
        self.holds(at) && unsafe { ffi::lua_toboolean(self.state, at) } != 0
    }

    /// The integer that Lua's own functions would take this value for.
    #[inline]
    pub fn integer(&self, at: Index) -> Option<i64> {
        if let Item::Integer(number) = self.item(at) {
            return Some(number);
        }
        let mut fits = 0;
        // SAFETY: the index is in use.
        let number =
            (self.holds(at)).then(|| unsafe { ffi::lua_tointegerx(self.state, at, &mut fits) });
        number.filter(|_| fits != 0)
    }

    /// The number that Lua's own functions would take this value for.
    pub fn number(&self, at: Index) -> Option<f64> {
        let mut fits = 0;
        // SAFETY: the index is in use.
        let number =
            (self.holds(at)).then(|| unsafe { ffi::lua_tonumberx(self.state, at, &mut fits) });
        number.filter(|_| fits != 0)
    }

    /// The bytes of a string, or of a number, which becomes a string where it stands.
    pub fn bytes(&self, at: Index) -> Option<&[u8]> {
        // SAFETY: the string can't leave the stack while the stack is borrowed.
        unsafe { self.unbounded_bytes(at) }
    }

    /// As [`Self::bytes`], for an argument.
    #[inline]
    pub fn argument_bytes(&self, position: Index) -> Option<&'a [u8]> {
        // SAFETY: arguments stay on the stack for `'a`.
        unsafe { self.unbounded_bytes(self.argument(position)) }
    }

    /// The bytes of an argument that is a string, and not a number.
    #[inline(always)]
    pub fn argument_string(&self, position: Index) -> Option<&'a [u8]> {
        let text = self.cell(self.argument(position))?.text()?;
        // SAFETY: arguments stay on the stack for `'a`, and Lua never moves a string.
        Some(unsafe { &*std::ptr::from_ref(text) })
    }

    /// What identifies a table, a function, a coroutine or a token. For most else, 0.
    pub fn address(&self, at: Index) -> usize {
        if !self.holds(at) {
            return 0;
        }
        // SAFETY: the index is in use.
        unsafe { ffi::lua_topointer(self.state, at) }.addr()
    }

    /// # Safety
    /// The value must stay alive for `'b`.
    #[inline]
    unsafe fn unbounded_bytes<'b>(&self, at: Index) -> Option<&'b [u8]> {
        // SAFETY: the index is in use, and Lua neither moves nor changes a string that is alive.
        unsafe {
            if self.kind(at) == Kind::Number {
                ffi::lua_tostring(self.state, at);
            }
            match self.item(at) {
                Item::Text(bytes) => Some(&*std::ptr::from_ref(bytes)),
                _ => None,
            }
        }
    }
}
