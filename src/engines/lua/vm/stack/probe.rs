//! Checks once that the Lua in this program lays its values out as [`super::layout`] expects.

use std::sync::LazyLock;

use mlua_sys::{self as ffi, lua_State};

use super::layout::{Item, TValue};
use crate::error::{ErrorKind, Result};

/// Has every kind of value, in an array of six and in two buckets. Its first item is its metatable.
const SAMPLE: &std::ffi::CStr = c"local metatable = {}
    return setmetatable({metatable, 7, 0.5, true, 'short', LONG, a = false, b = 1}, metatable)";
const LONG: [u8; 300] = [b'x'; 300];

pub(in super::super) fn check_layout() -> Result<()> {
    static FITS: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: the state is this block's own, and has room for the few values of the probe.
        unsafe {
            let state = ffi::luaL_newstate();
            if state.is_null() {
                return false;
            }
            let fits = probe(state).is_some();
            ffi::lua_close(state);
            fits
        }
    });
    FITS.then_some(()).ok_or_else(|| {
        ErrorKind::Unavailable
            .because("the Lua in this program doesn't lay out its values as Lua 5.4.9 does")
            .with_hint("build with the `lua-src` that moonfence pins, and Lua's default settings")
    })
}

/// Sizes and tags are compared before the pointers beside them are followed.
///
/// # Safety
/// The state is new.
unsafe fn probe(state: *mut lua_State) -> Option<()> {
    let expect = |holds: bool| holds.then_some(());
    // SAFETY: by this function's contract. Nothing runs while the sample is read.
    unsafe {
        expect(ffi::lua_version(state) == 504.0)?;
        ffi::luaL_requiref(state, c"_G".as_ptr(), ffi::luaopen_base, 1);
        ffi::lua_pushlstring(state, LONG.as_ptr().cast(), LONG.len());
        ffi::lua_setglobal(state, c"LONG".as_ptr());
        expect(TValue::count_in_frame(state) == ffi::lua_gettop(state))?;
        let below = TValue::address_on_stack(state, 1).addr();
        expect(ffi::luaL_loadstring(state, SAMPLE.as_ptr()) == ffi::LUA_OK)?;
        expect(TValue::address_on_stack(state, 2).addr() == below)?;
        expect(ffi::lua_pcall(state, 0, 1, 0) == ffi::LUA_OK)?;

        let table = (*TValue::address_on_stack(state, 1)).table()?;
        expect(table.addr() == ffi::lua_topointer(state, -1).addr())?;
        let table = &*table;
        expect(table.room() == (6, 2))?;
        let items: Vec<_> = table.array().iter().map(TValue::item).collect();
        let [
            Item::Table(metatable),
            Item::Integer(7),
            Item::Float(0.5),
            Item::Boolean(true),
            Item::Text(b"short"),
            Item::Text(long),
        ] = items[..]
        else {
            return None;
        };
        expect(long == LONG && table.metatable()?.address() == metatable.address())?;
        let first = table.buckets().iter().find(|it| it.name() == Some(b"a"))?;
        expect(matches!(first.value().item(), Item::Boolean(false)))?;

        // A closure on top lies where it would under a frame with no values.
        ffi::lua_pushinteger(state, 7);
        ffi::lua_pushcclosure(state, ffi::luaopen_base, 1);
        let upvalue = TValue::upvalue(state, 0, 1)?;
        expect(upvalue.is_same(&TValue::of_integer(7))?)
    }
}
