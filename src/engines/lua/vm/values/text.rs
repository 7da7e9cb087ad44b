//! Lua's strings as text, checked in one pass for both UTF-8 and JSON's escapes.

use crate::formats::json;

/// Up to this length, a look at each byte is faster than the standard library's check.
const SHORT: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Text<'t> {
    pub text: &'t str,
    /// Known to need no escape.
    pub is_plain: bool,
}

impl<'t> Text<'t> {
    /// `None` if the bytes are not UTF-8.
    #[inline(always)]
    pub fn of(bytes: &'t [u8]) -> Option<Self> {
        let is_plain = bytes.len() <= SHORT && json::is_plain(bytes);
        let text = if is_plain {
            // SAFETY: ASCII is UTF-8.
            unsafe { str::from_utf8_unchecked(bytes) }
        } else {
            str::from_utf8(bytes).ok()?
        };
        Some(Self { text, is_plain })
    }

    /// # Safety
    /// [`Self::of`] has found these bytes to be plain.
    #[inline(always)]
    pub unsafe fn of_plain(bytes: &'t [u8]) -> Self {
        // SAFETY: by this function's contract, they are ASCII.
        let (text, is_plain) = (unsafe { str::from_utf8_unchecked(bytes) }, true);
        Self { text, is_plain }
    }
}
