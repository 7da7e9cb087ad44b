//! Looking at single values on the stack.

use mlua::ffi;

use super::layout::{Cell, Item};
use crate::engines::lua::vm::{Index, Stack};

unsafe extern "C-unwind" {
    /// mlua's own cuts the length down to a `usize`.
    fn lua_rawlen(state: *mut ffi::lua_State, at: Index) -> ffi::lua_Unsigned;
}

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

impl<'a> Stack<'a> {
    /// The value where it lies, which spares the calls of Lua's API. The cell must not be kept across
    /// [`Self::bytes`], in which the collector may move the stack.
    #[inline(always)]
    pub(in super::super) fn cell(&self, at: Index) -> Option<&Cell> {
        // SAFETY: the index is in use, and the stack stays as it is while it is borrowed.
        (self.holds(at))
            .then(|| unsafe { &*Cell::address_on_stack(self.state, (self.top - at + 1) as usize) })
    }

    #[inline(always)]
    pub(in super::super) fn item(&self, at: Index) -> Item<'_> {
        self.cell(at).map_or(Item::Null, Cell::item)
    }

    #[inline]
    pub fn kind(&self, at: Index) -> Kind {
        use Kind::*;
        const KINDS: [Kind; 9] = [
            Nil, Boolean, Token, Number, String, Table, Function, Userdata, Coroutine,
        ];
        KINDS[self.cell(at).map_or(0, Cell::type_number)]
    }

    /// An integer, and not a float or a string that has the value of one.
    pub fn exact_integer(&self, at: Index) -> Option<i64> {
        match self.item(at) {
            Item::Integer(number) => Some(number),
            _ => None,
        }
    }

    pub fn is_truthy(&self, at: Index) -> bool {
        // SAFETY: the index is in use.
        self.holds(at) && unsafe { ffi::lua_toboolean(self.state, at) } != 0
    }

    /// The integer that Lua's own functions would take this value for.
    pub fn integer(&self, at: Index) -> Option<i64> {
        if let Some(number) = self.exact_integer(at) {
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
    pub fn argument_bytes(&self, position: Index) -> Option<&'a [u8]> {
        // SAFETY: arguments stay on the stack for `'a`.
        unsafe { self.unbounded_bytes(self.argument(position)) }
    }

    /// As [`Self::bytes`], for an upvalue.
    pub fn upvalue_bytes(&mut self, position: u8) -> Option<&'a [u8]> {
        let at = self.push_upvalue(position);
        let is_string = self.kind(at) == Kind::String;
        // SAFETY: the running function keeps its upvalues alive for `'a`, and none ever changes.
        let bytes = is_string.then(|| unsafe { self.unbounded_bytes(at) });
        self.pop();
        bytes?
    }

    /// What identifies a table, a function, a coroutine or a token. For most else, 0.
    pub fn address(&self, at: Index) -> usize {
        if !self.holds(at) {
            return 0;
        }
        // SAFETY: the index is in use.
        unsafe { ffi::lua_topointer(self.state, at) }.addr()
    }

    /// `rawlen` of a table or a string, or `usize::MAX` if it is more.
    pub fn length(&self, at: Index) -> usize {
        if !self.holds(at) {
            return 0;
        }
        // SAFETY: the index is in use.
        let length = unsafe { lua_rawlen(self.state, at) };
        usize::try_from(length).unwrap_or(usize::MAX)
    }

    /// Turns a number into its text.
    #[cold]
    fn spell(&self, at: Index) {
        // SAFETY: the index is in use, as it holds a number.
        unsafe { self.collecting(|| _ = ffi::lua_tostring(self.state, at)) };
    }

    /// # Safety
    /// The value must stay alive for `'b`.
    #[inline]
    unsafe fn unbounded_bytes<'b>(&self, at: Index) -> Option<&'b [u8]> {
        // SAFETY: the index is in use, and Lua neither moves nor changes a string that is alive.
        unsafe {
            if self.kind(at) == Kind::Number {
                self.spell(at);
            }
            match self.item(at) {
                Item::Text(bytes) => Some(&*std::ptr::from_ref(bytes)),
                _ => None,
            }
        }
    }
}
