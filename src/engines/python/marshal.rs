//! Plain data in version 4 of Python's `marshal` format, to JSON.
//!
//! Python writes that format several times as fast as JSON, and with exact types, so the checks of
//! the contract are made here in the same pass. What isn't plainly data within the limits is not
//! judged: it goes back to the worker's careful encoder, which converts it or words the error.

use std::ops::Range;

use crate::formats::json;
use crate::limits::Limits;

/// Set in the tag of a value that may be referred to again.
const SHARED: u8 = 0x80;
const REFERENCE: u8 = b'r';
const END_OF_MAP: u8 = b'0';

/// The JSON that the careful encoder would write, or `None`.
pub(super) fn to_json(input: &[u8], limits: &Limits) -> Option<Vec<u8>> {
    let mut reader = Reader {
        input,
        out: Vec::with_capacity(input.len() * 2),
        shared: Vec::with_capacity(32),
        size: limits.output_size,
    };
    reader.value(limits.nesting)?;
    Some(reader.out)
}

struct Reader<'a> {
    input: &'a [u8],
    out: Vec<u8>,
    /// Each one's place in `out`, and its levels. `None` while it is open, when a reference to it
    /// is a cycle.
    shared: Vec<Option<(Range<usize>, usize)>>,
    size: usize,
}

impl Reader<'_> {
    /// Writes one value of at most `room` levels, and gives its levels.
    fn value(&mut self, room: usize) -> Option<usize> {
        let [tag] = self.take()?;
        let (start, index) = (self.out.len(), self.shared.len());
        if tag & SHARED != 0 {
            self.shared.push(None);
        }
        let levels = match tag & !SHARED {
            REFERENCE => self.repeat(room)?,
            b'{' => self.map(room.checked_sub(1)?)? + 1,
            kind @ (b'[' | b'(' | b')') => self.list(kind == b')', room.checked_sub(1)?)? + 1,
            kind => self.scalar(kind).map(|()| 0)?,
        };
        if tag & SHARED != 0 {
            self.shared[index] = Some((start..self.out.len(), levels));
        }
        (self.out.len() <= self.size).then_some(levels)
    }

    fn repeat(&mut self, room: usize) -> Option<usize> {
        let index = self.count(false)?;
        let (place, levels) = self.shared.get(index)?.clone()?;
        self.out.extend_from_within(place);
        (levels <= room).then_some(levels)
    }

    fn list(&mut self, short: bool, room: usize) -> Option<usize> {
        let mut levels = 0;
        self.out.push(b'[');
        for index in 0..self.count(short)? {
            if index > 0 {
                self.out.push(b',');
            }
            levels = levels.max(self.value(room)?);
        }
        self.out.push(b']');
        Some(levels)
    }

    /// Keys can't collide if all are strings, or none is.
    fn map(&mut self, room: usize) -> Option<usize> {
        let mut levels = 0;
        let mut all_quoted = None;
        self.out.push(b'{');
        while *self.input.first()? != END_OF_MAP {
            if all_quoted.is_some() {
                self.out.push(b',');
            }
            let quoted = self.key()?;
            if *all_quoted.get_or_insert(quoted) != quoted {
                return None;
            }
            self.out.push(b':');
            levels = levels.max(self.value(room)?);
        }
        self.take::<1>()?;
        self.out.push(b'}');
        Some(levels)
    }

    /// Gives whether the key had to be quoted, as a number does.
    fn key(&mut self) -> Option<bool> {
        let (start, index) = (self.out.len(), self.shared.len());
        self.value(0)?;
        if self.out[start] == b'"' {
            return Some(false);
        }
        self.out.insert(start, b'"');
        if let Some(shared) = self.shared.get_mut(index) {
            *shared = Some((start + 1..self.out.len(), 0));
        }
        self.out.push(b'"');
        Some(true)
    }

    /// Bytes are not among these: any object with a buffer, such as an array, is written as bytes.
    fn scalar(&mut self, kind: u8) -> Option<()> {
        match kind {
            b'N' => self.out.extend_from_slice(b"null"),
            b'T' => self.out.extend_from_slice(b"true"),
            b'F' => self.out.extend_from_slice(b"false"),
            b'i' => {
                let number = i32::from_le_bytes(self.take()?);
                self.integer(number.into());
            }
            b'l' => self.long()?,
            b'g' => self.float()?,
            b'z' | b'Z' | b'a' | b'A' | b'u' | b't' => {
                let length = self.count(matches!(kind, b'z' | b'Z'))?;
                let text = self.input.split_off(..length)?;
                self.text(text)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn text(&mut self, text: &[u8]) -> Option<()> {
        if json::is_plain(text) {
            self.out.push(b'"');
            self.out.extend_from_slice(text);
            self.out.push(b'"');
        } else {
            json::write(&mut self.out, str::from_utf8(text).ok()?);
        }
        Some(())
    }

    fn integer(&mut self, number: i64) {
        let mut digits = itoa::Buffer::new();
        self.out.extend_from_slice(digits.format(number).as_bytes());
    }

    /// A count that bears the sign, and then digits of 15 bits, the lowest first.
    fn long(&mut self) -> Option<()> {
        let count = i32::from_le_bytes(self.take()?);
        if count.unsigned_abs() > 5 {
            return None;
        }
        let mut magnitude = 0;
        for place in 0..count.abs() {
            magnitude |= i128::from(u16::from_le_bytes(self.take()?)) << (15 * place);
        }
        self.integer((magnitude * i128::from(count.signum())).try_into().ok()?);
        Some(())
    }

    fn float(&mut self) -> Option<()> {
        let number = f64::from_le_bytes(self.take()?);
        if number == 0.0 || (1e-4..1e16).contains(&number.abs()) {
            json::write(&mut self.out, &number);
            return Some(());
        }
        // Python's exponent has a sign and two digits or more. NaN and infinity have none.
        let text = format!("{number:e}");
        let (digits, exponent) = text.split_once('e')?;
        let exponent: i32 = exponent.parse().ok()?;
        self.out.extend(format!("{digits}e{exponent:+03}").bytes());
        Some(())
    }

    fn count(&mut self, short: bool) -> Option<usize> {
        match short {
            true => self.take().map(|[count]| count.into()),
            false => u32::from_le_bytes(self.take()?).try_into().ok(),
        }
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.input.split_first_chunk()?;
        self.input = rest;
        Some(*bytes)
    }
}
