//! Making many strings at once, which lets Lua look them all up side by side.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mlua_sys::lua_State;

use super::tables::ListBuilder;
use crate::engines::lua::vm::{Index, Stack, Stopped};

/// Lua's `LUA_MAXSLICES`.
const MAX_SLICES: usize = 64;

#[repr(C)]
struct Slice {
    start: *const u8,
    length: usize,
}

// Added to Lua by `build/patches/13-string-table.patch`.
unsafe extern "C" {
    fn lua_pushslices(state: *mut lua_State, slices: *const Slice, count: c_int);
}

impl Stack<'_> {
    /// Pushes the next texts as strings, and says how many: `most`, unless they end or that is over 64.
    #[inline(always)]
    pub fn push_texts<'t>(
        &mut self,
        texts: &mut impl Iterator<Item = &'t [u8]>,
        most: Index,
    ) -> Index {
        assert!((0..=self.room - self.top).contains(&most));
        let (mut slices, mut count) = ([const { MaybeUninit::uninit() }; MAX_SLICES], 0);
        for (slice, text) in slices.iter_mut().take(most as usize).zip(texts) {
            let (start, length) = (text.as_ptr(), text.len());
            slice.write(Slice { start, length });
            count += 1;
        }
        // SAFETY: that many slices have been written, and there is room for their strings.
        unsafe { lua_pushslices(self.state, slices.as_ptr().cast(), count) };
        self.top += count;
        count
    }

    /// Pushes a list of the parts of a text, and keeps the call's limits.
    #[inline(always)]
    pub fn push_parts<'t>(
        &mut self,
        mut parts: impl Iterator<Item = &'t [u8]>,
    ) -> Result<Index, Stopped> {
        let mut list = ListBuilder::new(self);
        loop {
            let most = ListBuilder::most_at_once(self);
            let count = self.push_texts(&mut parts, most);
            list.add_many(self, count)?;
            if count < most {
                return Ok(list.finish(self));
            }
        }
    }
}
