//! Lua 5.4's tables as they lie in memory.
//!
//! Through the C API an entry costs six calls and a hash look-up, which was a third of a large
//! call's time. These records are those of `lobject.h` and `lstate.h` in the Lua that `Cargo.toml`
//! pins. `probe.rs` checks them before the first VM starts, and a property test compares
//! what they give with what `next` gives.

use std::ffi::{c_int, c_uint, c_void};
use std::slice;

use mlua_sys::{self as ffi, lua_State};

use crate::engines::lua::vm::NULL;

/// A tag has the type in its low four bits, and a variant of that type in the next two.
const TYPE_BITS: u8 = 0x0f;
const SECOND_VARIANT: u8 = 0x10;
/// Set in a table's flags when `array_limit` may be less than the array's size.
const LIMIT_IS_A_HINT: u8 = 0x80;
/// Set in the colour of an object that the collector has finished with.
const BLACK: u8 = 0x20;
/// Set there too while a write to the object must be logged: see `sharing.rs`.
const SHARED: u8 = 0x80;

/// A value as it was read.
#[derive(Clone, Copy)]
pub(in super::super) enum Item<'v> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(&'v [u8]),
    Table(&'v Table),
    /// A light userdata other than `null`.
    Token(usize),
    /// Something that is not data, with the words that describe it.
    Other(&'static str),
}

/// Lua's `Value`.
#[repr(C)]
#[derive(Clone, Copy)]
union Payload {
    pointer: *const c_void,
    integer: i64,
    float: f64,
}

/// A value as Lua stores it. The tag always says which field of the payload is set.
#[repr(C)]
#[derive(Clone, Copy)]
pub(in super::super) struct TValue {
    payload: Payload,
    tag: u8,
}

/// Lua's `Node`: one place in a table's hash part. It starts as a [`TValue`] does.
#[repr(C)]
pub(in super::super) struct Bucket {
    payload: Payload,
    tag: u8,
    key_tag: u8,
    /// The distance to the next bucket of the chain.
    next: c_int,
    key: Payload,
}

/// The start of Lua's `Table`.
#[repr(C)]
pub(in super::super) struct Table {
    next_object: *const c_void,
    tag_and_colour: [u8; 2],
    flags: u8,
    log_of_buckets: u8,
    array_limit: c_uint,
    array: *const TValue,
    buckets: *const Bucket,
    last_free: *const Bucket,
    metatable: *const Table,
}

/// Lua's `TString`, which its bytes follow.
#[repr(C)]
struct StringHeader {
    next_object: *const c_void,
    tag_colour_and_extra: [u8; 3],
    short_length: u8,
    hash: c_uint,
    long_length: usize,
}

/// The start of Lua's `lua_State`.
#[repr(C)]
struct Coroutine {
    next_object: *const c_void,
    tag_colour_status_and_hook: [u8; 4],
    calls: u16,
    /// The first free cell of its stack.
    top: *mut TValue,
}

impl TValue {
    /// Where the cell at a depth of a coroutine's stack lies, until the stack moves. The top one is 1.
    ///
    /// # Safety
    /// The coroutine is alive.
    #[inline(always)]
    pub unsafe fn address_on_stack(state: *mut lua_State, depth: usize) -> *const Self {
        // SAFETY: by this function's contract.
        unsafe { (*state.cast::<Coroutine>()).top.wrapping_sub(depth) }
    }

    /// # Safety
    /// The coroutine is alive and has room, and this is a value of its VM.
    #[inline(always)]
    pub unsafe fn push_onto(&self, state: *mut lua_State) {
        // SAFETY: by this function's contract. A write to a stack needs no barrier for the collector.
        unsafe {
            let top = &mut (*state.cast::<Coroutine>()).top;
            ((**top).payload, (**top).tag) = (self.payload, self.tag);
            *top = top.add(1);
        }
    }

    /// # Safety
    /// The coroutine is alive, and its frame has that many values, none of which is to be closed.
    #[inline(always)]
    pub unsafe fn pop_from(state: *mut lua_State, count: usize) {
        // SAFETY: by this function's contract.
        unsafe {
            let top = &mut (*state.cast::<Coroutine>()).top;
            *top = top.sub(count);
        }
    }

    #[inline(always)]
    pub fn of_integer(integer: i64) -> Self {
        let (payload, tag) = (Payload { integer }, ffi::LUA_TNUMBER as u8);
        Self { payload, tag }
    }

    #[inline(always)]
    pub fn of_float(float: f64) -> Self {
        let (payload, tag) = (Payload { float }, ffi::LUA_TNUMBER as u8 | SECOND_VARIANT);
        Self { payload, tag }
    }

    #[inline(always)]
    pub fn of_boolean(flag: bool) -> Self {
        let tag = ffi::LUA_TBOOLEAN as u8 | (SECOND_VARIANT * u8::from(flag));
        Self {
            tag,
            ..Self::of_integer(0)
        }
    }

    /// One of Lua's nine.
    #[inline(always)]
    pub fn type_number(&self) -> usize {
        usize::from(self.tag & TYPE_BITS)
    }

    #[inline(always)]
    pub fn table(&self) -> Option<*mut Table> {
        let is_table = c_int::from(self.tag & TYPE_BITS) == ffi::LUA_TTABLE;
        // SAFETY: a table is held by its pointer.
        is_table.then(|| unsafe { self.payload.pointer.cast_mut().cast() })
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        c_int::from(self.tag & TYPE_BITS) == ffi::LUA_TNIL
    }

    #[inline(always)]
    pub fn item(&self) -> Item<'_> {
        // SAFETY: the cell is in a live table, which keeps what it refers to alive.
        unsafe { decode(self.tag, &self.payload) }
    }
}

impl Bucket {
    /// The key and the value, unless the bucket is empty: its key may then be a freed object.
    #[inline(always)]
    pub fn entry(&self) -> Option<(Item<'_>, &TValue)> {
        let value = self.value();
        // SAFETY: the key of a full bucket is alive.
        (!value.is_empty()).then(|| (unsafe { decode(self.key_tag, &self.key) }, value))
    }

    #[inline(always)]
    pub fn value(&self) -> &TValue {
        // SAFETY: Lua itself reads a bucket as a cell.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// The key, if there is one and it is a string.
    #[inline(always)]
    pub fn name(&self) -> Option<&[u8]> {
        // SAFETY: the key is a string, and alive.
        self.has_name()
            .then(|| unsafe { bytes_of(self.key_tag, &self.key) })
    }

    /// Whether both are empty, or have one and the same string as their key.
    #[inline(always)]
    pub fn has_name_of(&self, other: &Self) -> bool {
        if self.value().is_empty() {
            return other.value().is_empty();
        }
        // SAFETY: a string is held by its pointer.
        self.has_name() && other.has_name() && unsafe { self.key.pointer == other.key.pointer }
    }

    #[inline(always)]
    fn has_name(&self) -> bool {
        !self.value().is_empty() && c_int::from(self.key_tag & TYPE_BITS) == ffi::LUA_TSTRING
    }
}

impl Table {
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The cells of the keys from 1 on, some of which may be empty.
    #[inline(always)]
    pub fn array(&self) -> &[TValue] {
        let size = match self.array_limit as usize {
            0 => return &[],
            limit if self.flags & LIMIT_IS_A_HINT == 0 => limit,
            limit => limit.next_power_of_two(),
        };
        // SAFETY: that is `luaH_realasize`, and Lua sets the tag of every cell.
        unsafe { slice::from_raw_parts(self.array, size) }
    }

    /// The places of all other keys.
    #[inline(always)]
    pub fn buckets(&self) -> &[Bucket] {
        // SAFETY: there is always at least one, and Lua sets the tags of all.
        unsafe { slice::from_raw_parts(self.buckets, 1 << self.log_of_buckets) }
    }

    #[inline(always)]
    pub fn metatable(&self) -> Option<&Self> {
        // SAFETY: a live table keeps its metatable alive.
        unsafe { self.metatable.as_ref() }
    }

    /// How many items and other entries it has room for.
    pub fn room(&self) -> (usize, usize) {
        let has_own_buckets = !self.last_free.is_null();
        let entries = self.buckets().len() * usize::from(has_own_buckets);
        (self.array().len(), entries)
    }

    /// Takes over another table's cells and buckets as they lie, which needs no hashing. It can't
    /// if their room differs, or if the collector would not look at this table again.
    pub fn copy_contents(&mut self, source: &Self) -> bool {
        let (items, entries) = source.room();
        if self.room() != (items, entries) || self.needs_barrier() {
            return false;
        }
        // SAFETY: each table owns that many of both, and buckets are chained by their distances.
        unsafe {
            if items > 0 {
                (self.array.cast_mut()).copy_from_nonoverlapping(source.array, items);
            }
            if entries > 0 {
                (self.buckets.cast_mut()).copy_from_nonoverlapping(source.buckets, entries);
                self.last_free =
                    (self.buckets).offset(source.last_free.offset_from(source.buckets));
            }
        }
        // The other flags remember which metamethods it lacks.
        self.flags &= LIMIT_IS_A_HINT;
        true
    }

    /// Changes an item in the array. It can't if the table needs a barrier.
    #[inline(always)]
    pub fn replace_item(&mut self, place: usize, value: &TValue) -> bool {
        let can = place < self.array().len() && !self.needs_barrier();
        if can {
            // SAFETY: the cell is in the table's own array.
            unsafe { *self.array.add(place).cast_mut() = *value };
        }
        can
    }

    /// The first key and value at or after a place, which counts the array and then the buckets.
    /// The place moves past them.
    #[inline(always)]
    pub fn entry_from(&self, place: &mut usize) -> Option<(TValue, TValue)> {
        let array = self.array();
        while let Some(cell) = array.get(*place) {
            *place += 1;
            if !cell.is_empty() {
                return Some((TValue::of_integer(*place as i64), *cell));
            }
        }
        loop {
            let bucket = self.buckets().get(*place - array.len())?;
            *place += 1;
            if !bucket.value().is_empty() {
                let (payload, tag) = (bucket.key, bucket.key_tag);
                return Some((TValue { payload, tag }, *bucket.value()));
            }
        }
    }

    /// Changes the value in a full bucket. It can't if the table needs a barrier.
    #[inline]
    pub fn replace_value(&mut self, place: usize, value: &TValue) -> bool {
        assert!(self.buckets()[place].has_name());
        if self.needs_barrier() {
            return false;
        }
        // SAFETY: the bucket is there, and as it is full, it is the table's own.
        let bucket = unsafe { &mut *self.buckets.add(place).cast_mut() };
        (bucket.payload, bucket.tag) = (value.payload, value.tag);
        true
    }

    /// Whether a write must go through Lua's API, which tells the collector or the undo log.
    #[inline(always)]
    fn needs_barrier(&self) -> bool {
        self.tag_and_colour[1] & (BLACK | SHARED) != 0
    }

    /// The value whose key is another table, found as Lua's `hashpointer` finds it.
    pub fn value_for(&self, key: &Self) -> Option<Item<'_>> {
        let buckets = self.buckets();
        let mut at = key.address() as c_uint as usize % ((buckets.len() - 1) | 1);
        loop {
            let bucket = buckets.get(at)?;
            match bucket.entry() {
                Some((Item::Table(own), value)) if std::ptr::eq(own, key) => {
                    return Some(value.item());
                }
                _ if bucket.next == 0 => return None,
                _ => at = at.checked_add_signed(bucket.next as isize)?,
            }
        }
    }
}

/// # Safety
/// The tag is the payload's, and what that refers to stays alive and unchanged for `'v`.
#[inline(always)]
unsafe fn decode<'v>(tag: u8, payload: &Payload) -> Item<'v> {
    let is_second = tag & SECOND_VARIANT != 0;
    // SAFETY: by this function's contract, each arm reads the field that was written.
    unsafe {
        match c_int::from(tag & TYPE_BITS) {
            ffi::LUA_TSTRING => Item::Text(bytes_of(tag, payload)),
            ffi::LUA_TNUMBER if is_second => Item::Float(payload.float),
            ffi::LUA_TNUMBER => Item::Integer(payload.integer),
            ffi::LUA_TTABLE => Item::Table(&*payload.pointer.cast()),
            ffi::LUA_TBOOLEAN => Item::Boolean(is_second),
            ffi::LUA_TNIL => Item::Null,
            ffi::LUA_TLIGHTUSERDATA if payload.pointer.addr() == NULL => Item::Null,
            ffi::LUA_TLIGHTUSERDATA => Item::Token(payload.pointer.addr()),
            ffi::LUA_TFUNCTION => Item::Other("a function"),
            ffi::LUA_TTHREAD => Item::Other("a coroutine"),
            _ => Item::Other("a userdata"),
        }
    }
}

/// # Safety
/// As for [`decode`], and the tag is a string's.
#[inline(always)]
unsafe fn bytes_of<'v>(tag: u8, payload: &Payload) -> &'v [u8] {
    // SAFETY: by this function's contract.
    unsafe {
        let header = payload.pointer.cast::<StringHeader>();
        let length = if tag & SECOND_VARIANT != 0 {
            (*header).long_length
        } else {
            (*header).short_length.into()
        };
        slice::from_raw_parts(header.add(1).cast(), length)
    }
}
