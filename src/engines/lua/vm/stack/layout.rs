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
/// The whole tag of a string that Lua interns, so that equal ones have the same address.
const SHORT_STRING: u8 = 0x40 | ffi::LUA_TSTRING as u8;
/// The whole tag of a function in C that has upvalues.
const C_CLOSURE: u8 = 0x60 | ffi::LUA_TFUNCTION as u8;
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

/// Lua's `CClosure`, which its upvalues follow.
#[repr(C)]
struct Closure {
    next_object: *const c_void,
    tag_and_colour: [u8; 2],
    upvalue_count: u8,
    gray_list: *const c_void,
    function: *const c_void,
    upvalues: [TValue; 0],
}

/// The start of Lua's `lua_State`.
#[repr(C)]
struct Coroutine {
    next_object: *const c_void,
    tag_colour_status_and_hook: [u8; 4],
    calls: u16,
    /// The first free cell of its stack.
    top: *mut TValue,
    global_state: *const c_void,
    /// Lua's `CallInfo`, which starts with the cell of the function that is running.
    frame: *const *const TValue,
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

    /// Copies a cell of a coroutine's stack over another, by their depths.
    ///
    /// # Safety
    /// The coroutine is alive, and its frame has both.
    #[inline(always)]
    pub unsafe fn copy_on_stack(state: *mut lua_State, from: usize, to: usize) {
        // SAFETY: by this function's contract.
        unsafe {
            let value = (*Self::address_on_stack(state, from)).copy();
            let cell = Self::address_on_stack(state, to).cast_mut();
            ((*cell).payload, (*cell).tag) = (value.payload, value.tag);
        }
    }

    /// Lua's `lua_gettop`.
    ///
    /// # Safety
    /// The coroutine is alive.
    #[inline(always)]
    pub unsafe fn count_in_frame(state: *mut lua_State) -> c_int {
        let coroutine = state.cast::<Coroutine>();
        // SAFETY: a coroutine always has a frame, whose values follow its function.
        unsafe { (*coroutine).top.offset_from(*(*coroutine).frame) as c_int - 1 }
    }

    /// # Safety
    /// The running function is a closure in C, whose first upvalue is a light userdata.
    #[inline(always)]
    pub unsafe fn first_upvalue(state: *mut lua_State) -> *const c_void {
        // SAFETY: by this function's contract.
        unsafe {
            let function = *(*state.cast::<Coroutine>()).frame;
            let closure = (*function).payload.pointer.cast::<Closure>();
            let upvalues = (&raw const (*closure).upvalues).cast::<Self>();
            (*upvalues).payload.pointer
        }
    }

    /// An upvalue, from 1, of the closure that is running in a frame with this many values.
    ///
    /// # Safety
    /// The frame is a function's, and the upvalue isn't changed for `'v`.
    #[inline(always)]
    pub unsafe fn upvalue<'v>(state: *mut lua_State, top: c_int, position: u8) -> Option<&'v Self> {
        // SAFETY: a function lies just under its frame's values, which keeps it alive.
        unsafe {
            let function = &*Self::address_on_stack(state, top as usize + 1);
            if function.tag != C_CLOSURE {
                return None;
            }
            let closure = function.payload.pointer.cast::<Closure>();
            let upvalues = (&raw const (*closure).upvalues).cast::<Self>();
            let is_there = (1..=(*closure).upvalue_count).contains(&position);
            is_there.then(|| &*upvalues.add(usize::from(position) - 1))
        }
    }

    #[inline(always)]
    pub fn text(&self) -> Option<&[u8]> {
        let is_string = c_int::from(self.tag & TYPE_BITS) == ffi::LUA_TSTRING;
        // SAFETY: the cell is in a live table or stack, which keeps the string alive.
        is_string.then(|| unsafe { bytes_of(self.tag, &self.payload) })
    }

    /// The pointer of a light userdata.
    #[inline(always)]
    pub fn pointer(&self) -> Option<*const c_void> {
        match c_int::from(self.tag) {
            // SAFETY: a light userdata is a pointer.
            ffi::LUA_TLIGHTUSERDATA => Some(unsafe { self.payload.pointer }),
            _ => None,
        }
    }

    /// Field by field: reading all 16 bytes just after Lua has written the two would stall the processor.
    #[inline(always)]
    pub fn copy(&self) -> Self {
        let (payload, tag) = (self.payload, self.tag);
        Self { payload, tag }
    }

    /// Lua's `rawequal`, where a look at the two cells settles it.
    #[inline(always)]
    pub fn is_same(&self, other: &Self) -> Option<bool> {
        if self.tag != other.tag {
            return (self.type_number() != other.type_number()).then_some(false);
        }
        // SAFETY: each arm reads the field that the tag names.
        unsafe {
            match self.item() {
                Item::Integer(number) => Some(number == other.payload.integer),
                Item::Float(number) => Some(number == other.payload.float),
                _ if self.tag == SHORT_STRING || self.table().is_some() => {
                    Some(self.payload.pointer == other.payload.pointer)
                }
                _ => None,
            }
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

    /// Changes the metatable, without a look for `__gc`. It can't if the table needs a barrier.
    ///
    /// # Safety
    /// The metatable is a live table of the same VM.
    #[inline(always)]
    pub unsafe fn replace_metatable(&mut self, metatable: *const Self) -> bool {
        let is_possible = !self.needs_barrier();
        if is_possible {
            self.metatable = metatable;
        }
        is_possible
    }

    /// Changes items in the array, from a position on. It can't if the table needs a barrier.
    #[inline(always)]
    pub fn replace_items(&mut self, first: i64, values: &[TValue]) -> bool {
        let last = first.wrapping_add(values.len() as i64 - 1);
        let (Some(start), Some(_), false) = (
            self.place_of(first),
            self.place_of(last),
            self.needs_barrier(),
        ) else {
            return false;
        };
        // SAFETY: the cells are in the table's own array.
        let cells =
            unsafe { slice::from_raw_parts_mut(self.array.add(start).cast_mut(), values.len()) };
        for (cell, value) in cells.iter_mut().zip(values) {
            (cell.payload, cell.tag) = (value.payload, value.tag);
        }
        true
    }

    /// Changes an item in the array. It can't if the table needs a barrier.
    #[inline(always)]
    pub fn replace_item(&mut self, position: i64, value: &TValue) -> bool {
        let Some(place) = self.place_of(position).filter(|_| !self.needs_barrier()) else {
            return false;
        };
        // SAFETY: the cell is in the table's own array.
        let cell = unsafe { &mut *self.array.add(place).cast_mut() };
        (cell.payload, cell.tag) = (value.payload, value.tag);
        true
    }

    /// Sets a field whose key is a short string, if the key is there or its first bucket is free.
    /// It can't otherwise, nor if the table needs a barrier.
    #[inline(always)]
    pub fn replace_field(&mut self, key: &TValue, value: &TValue) -> bool {
        if key.tag != SHORT_STRING || self.needs_barrier() || self.last_free.is_null() {
            return false;
        }
        let (first, found) = self.search(key);
        let place = match found {
            // SAFETY: both are among the table's buckets.
            Some(bucket) => unsafe {
                std::ptr::from_ref(bucket).offset_from_unsigned(self.buckets)
            },
            None if self.buckets()[first].value().is_empty() && !value.is_empty() => first,
            None => return false,
        };
        // SAFETY: with `last_free` set the buckets are the table's own. Lua too gives an empty bucket
        // a new key and leaves it in its chain.
        let bucket = unsafe { &mut *self.buckets.add(place).cast_mut() };
        (bucket.key, bucket.key_tag) = (key.payload, key.tag);
        (bucket.payload, bucket.tag) = (value.payload, value.tag);
        // The other flags remember which metamethods it lacks.
        self.flags &= LIMIT_IS_A_HINT;
        true
    }

    /// Where a position is in the array, if it is.
    #[inline(always)]
    fn place_of(&self, position: i64) -> Option<usize> {
        let place = position.cast_unsigned().wrapping_sub(1);
        // The limit is never more than the size, and is quicker to read.
        let is_inside = place < u64::from(self.array_limit) || place < self.array().len() as u64;
        is_inside.then_some(place as usize)
    }

    /// The array's cell for a position, which may be empty.
    #[inline(always)]
    pub fn cell(&self, position: i64) -> Option<&TValue> {
        // SAFETY: the place is in the array.
        (self.place_of(position)).map(|place| unsafe { &*self.array.add(place) })
    }

    /// The value at a position, unless it is nil.
    #[inline(always)]
    pub fn item(&self, position: i64) -> Option<&TValue> {
        let cell = match self.cell(position) {
            None if !self.last_free.is_null() => self.hashed_item(position),
            cell => cell,
        };
        cell.filter(|cell| !cell.is_empty())
    }

    /// Found as Lua's `hashint` finds it.
    #[inline(never)]
    fn hashed_item(&self, position: i64) -> Option<&TValue> {
        let first = position.cast_unsigned() % ((self.buckets().len() as u64 - 1) | 1);
        let bucket = self.find(first as usize, |bucket| {
            // SAFETY: an integer's tag is its type's number.
            c_int::from(bucket.key_tag) == ffi::LUA_TNUMBER
                && unsafe { bucket.key.integer == position }
        });
        bucket.map(Bucket::value)
    }

    /// The value for a key, which may be nil. `None` unless the key is a short string.
    #[inline(always)]
    pub fn field(&self, key: &TValue) -> Option<TValue> {
        const NIL: TValue = TValue {
            payload: Payload { integer: 0 },
            tag: ffi::LUA_TNIL as u8,
        };
        if key.tag != SHORT_STRING {
            return None;
        }
        let value = self.search(key).1.map(Bucket::value);
        Some((value.filter(|value| !value.is_empty())).map_or(NIL, TValue::copy))
    }

    /// For a key that is a short string, the place of its first bucket, and the bucket that has it.
    #[inline(always)]
    fn search(&self, key: &TValue) -> (usize, Option<&Bucket>) {
        assert!(key.tag == SHORT_STRING);
        // SAFETY: both keys are strings, and the one that is followed is alive.
        unsafe {
            let hash = (*key.payload.pointer.cast::<StringHeader>()).hash as usize;
            let first = hash & (self.buckets().len() - 1);
            let found = self.find(first, |bucket| {
                bucket.key_tag == SHORT_STRING && bucket.key.pointer == key.payload.pointer
            });
            (first, found)
        }
    }

    /// Searches the chain of buckets that starts at a place.
    #[inline(always)]
    fn find(&self, mut place: usize, is_wanted: impl Fn(&Bucket) -> bool) -> Option<&Bucket> {
        loop {
            let bucket = self.buckets().get(place)?;
            if is_wanted(bucket) {
                return Some(bucket);
            }
            if bucket.next == 0 {
                return None;
            }
            place = place.wrapping_add_signed(bucket.next as isize);
        }
    }

    /// The first key and value at or after a place, which counts the array and then the buckets.
    /// The place moves past them.
    #[inline(always)]
    pub fn entry_from(&self, place: &mut usize) -> Option<(TValue, TValue)> {
        let array = self.array();
        while let Some(cell) = array.get(*place) {
            *place += 1;
            if !cell.is_empty() {
                return Some((TValue::of_integer(*place as i64), cell.copy()));
            }
        }
        loop {
            let bucket = self.buckets().get(*place - array.len())?;
            *place += 1;
            if !bucket.value().is_empty() {
                let (payload, tag) = (bucket.key, bucket.key_tag);
                return Some((TValue { payload, tag }, bucket.value().copy()));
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
        let first = key.address() as c_uint as usize % ((self.buckets().len() - 1) | 1);
        let bucket = self.find(first, |bucket| {
            matches!(bucket.entry(), Some((Item::Table(own), _)) if std::ptr::eq(own, key))
        });
        Some(bucket?.value().item())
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
