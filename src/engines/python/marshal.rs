//! Writes JSON for values in version 4 of Python's `marshal` format, and checks them as it goes.
//!
//! Python writes that format several times as fast as JSON, and with exact types. A value that holds
//! a type for which JSON has no place, such as a set, is converted by `worker/values.py` and sent again.

use std::ops::Range;

use crate::error::{Error, ErrorKind};
use crate::formats::json;
use crate::limits::{Limits, describe_size};

/// Set in the tag of a value that may be referred to again.
const SHARED: u8 = 0x80;
const REFERENCE: u8 = b'r';
const END_OF_MAP: u8 = b'0';
const BYTES: u8 = b's';
/// The first item of the tuple that the worker puts in place of what isn't data.
const NOT_DATA: u8 = b'S';
/// Most keys fit in this many bytes, with their quotes.
const SHORT: usize = 16;

#[derive(Debug)]
pub(super) enum Refusal {
    NeedsConversion,
    /// It breaks the contract's rules for data, or a limit.
    Invalid(Error),
}

/// Takes one value off the input. An error names the path to the fault, starting from `name`.
pub(super) fn take_json(
    input: &mut &[u8],
    name: &str,
    limits: &Limits,
) -> Result<Vec<u8>, Refusal> {
    let mut reader = Reader {
        input,
        out: Vec::with_capacity(input.len() * 2),
        shared: Vec::with_capacity(32),
        size: limits.output_size,
        path: Vec::new(),
    };
    let fault = match reader.value(limits.nesting) {
        Ok(_) => {
            *input = reader.input;
            return Ok(reader.out);
        }
        Err(fault) => *fault,
    };
    let over = |words: String| ErrorKind::Limit.because(format!("`{name}` is {words}"));
    Err(Refusal::Invalid(match fault {
        Fault::Unreadable => return Err(Refusal::NeedsConversion),
        Fault::TooDeep => over(format!("nested more than {} levels deep", limits.nesting)),
        Fault::TooLarge => over(format!("larger than {}", describe_size(limits.output_size))),
        Fault::NotData { words, hint } => {
            let path: String = reader.path.into_iter().rev().collect();
            let error = ErrorKind::BadResult.because(format!("`{name}{path}` {words}"));
            hint.into_iter().fold(error, Error::with_hint)
        }
    }))
}

/// Takes one value off the input, if it is `bytes`.
pub(super) fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let ([tag, length @ ..], rest) = input.split_first_chunk::<5>()?;
    let length = usize::try_from(u32::from_le_bytes(*length)).ok()?;
    let (bytes, rest) = rest
        .split_at_checked(length)
        .filter(|_| tag & !SHARED == BYTES)?;
    *input = rest;
    Some(bytes)
}

enum Fault {
    Unreadable,
    TooDeep,
    TooLarge,
    NotData { words: String, hint: Option<String> },
}

/// The fault is boxed so that the usual outcome fits in registers.
type Outcome<T> = Result<T, Box<Fault>>;

#[cold]
fn not_data(words: &str, hint: Option<&str>) -> Box<Fault> {
    let (words, hint) = (words.to_owned(), hint.map(str::to_owned));
    Box::new(Fault::NotData { words, hint })
}

struct Reader<'a> {
    input: &'a [u8],
    out: Vec<u8>,
    /// Each one's place in `out`, and its levels. `None` while it is open, when a reference to it
    /// is a cycle.
    shared: Vec<Option<(Range<usize>, usize)>>,
    size: usize,
    /// The steps to a fault, innermost first.
    path: Vec<String>,
}

impl Reader<'_> {
    /// Writes one value of at most `room` levels, and gives its levels.
    ///
    /// Most values are references, since rows repeat their keys. Those are read without a call.
    #[inline(always)]
    fn value(&mut self, room: usize) -> Outcome<usize> {
        let levels = match self.take()? {
            [REFERENCE] => self.repeat(room)?,
            [tag] => self.new_value(tag, room)?,
        };
        match self.out.len() <= self.size {
            true => Ok(levels),
            false => Err(Fault::TooLarge.into()),
        }
    }

    fn new_value(&mut self, tag: u8, room: usize) -> Outcome<usize> {
        let (start, index) = (self.out.len(), self.shared.len());
        if tag & SHARED != 0 {
            self.shared.push(None);
        }
        let inner_room = || room.checked_sub(1).ok_or(Fault::TooDeep);
        let levels = match tag & !SHARED {
            b')' if self.input.get(1) == Some(&NOT_DATA) && self.input[0] == 2 => {
                return Err(self.workers_refusal()?);
            }
            b'{' => self.map(inner_room()?)? + 1,
            kind @ (b'[' | b'(' | b')') => self.list(kind == b')', inner_room()?)? + 1,
            kind => self.scalar(kind).map(|()| 0)?,
        };
        if tag & SHARED != 0 {
            self.shared[index] = Some((start..self.out.len(), levels));
        }
        Ok(levels)
    }

    /// Reads why a value isn't data, and after a line break perhaps a hint.
    #[cold]
    fn workers_refusal(&mut self) -> Outcome<Box<Fault>> {
        self.take::<2>()?;
        let text = String::from_utf8_lossy(take_bytes(&mut self.input).ok_or(Fault::Unreadable)?);
        Ok(match text.split_once('\n') {
            Some((words, hint)) => not_data(words, Some(hint)),
            None => not_data(&text, None),
        })
    }

    #[inline(always)]
    fn repeat(&mut self, room: usize) -> Outcome<usize> {
        let index = self.count(false)?;
        let Some((place, levels)) = self.shared.get(index).ok_or(Fault::Unreadable)?.clone() else {
            return Err(not_data("is a cycle: it contains itself", None));
        };
        let end = self.out.len() + place.len();
        // Copying a fixed number of bytes is two instructions, and any other a call of `memmove`.
        match self.out[place.start..].first_chunk::<SHORT>().copied() {
            Some(chunk) if place.len() <= SHORT => self.out.extend_from_slice(&chunk),
            _ => self.out.extend_from_within(place),
        }
        self.out.truncate(end);
        Ok((levels <= room).then_some(levels).ok_or(Fault::TooDeep)?)
    }

    #[inline(never)]
    fn list(&mut self, short: bool, room: usize) -> Outcome<usize> {
        let mut levels = 0;
        self.out.push(b'[');
        for index in 0..self.count(short)? {
            if index > 0 {
                self.out.push(b',');
            }
            let item = self.value(room);
            levels = levels.max(item.inspect_err(|_| self.path.push(format!("[{index}]")))?);
        }
        self.out.push(b']');
        Ok(levels)
    }

    /// Keys can't collide if all are strings, or none is. The worker compares those of a mix.
    #[inline(never)]
    fn map(&mut self, room: usize) -> Outcome<usize> {
        let mut levels = 0;
        let mut all_quoted = None;
        self.out.push(b'{');
        while self.input.first() != Some(&END_OF_MAP) {
            if all_quoted.is_some() {
                self.out.push(b',');
            }
            let start = self.out.len();
            let quoted = self.key()?;
            if *all_quoted.get_or_insert(quoted) != quoted {
                return Err(Fault::Unreadable.into());
            }
            let key = start..self.out.len();
            self.out.push(b':');
            let item = self.value(room);
            levels = levels.max(item.inspect_err(|_| self.path.push(step_to(&self.out[key])))?);
        }
        self.take::<1>()?;
        self.out.push(b'}');
        Ok(levels)
    }

    /// Gives whether the key had to be quoted, as a number does.
    #[inline(always)]
    fn key(&mut self) -> Outcome<bool> {
        let (start, index) = (self.out.len(), self.shared.len());
        self.value(0).map_err(|fault| match *fault {
            Fault::TooLarge => fault,
            _ => Fault::Unreadable.into(),
        })?;
        let is_bare = self.out[start] != b'"';
        if is_bare {
            self.quote_key(start, index);
        }
        Ok(is_bare)
    }

    /// Quotes the key that was written from `start` on. If it is shared, it has this index.
    #[cold]
    fn quote_key(&mut self, start: usize, index: usize) {
        if let Some(text) = in_python_notation(&self.out[start..]) {
            self.out.truncate(start);
            self.out.extend(text.bytes());
        }
        self.out.insert(start, b'"');
        if let Some(shared) = self.shared.get_mut(index) {
            *shared = Some((start + 1..self.out.len(), 0));
        }
        self.out.push(b'"');
    }

    /// Bytes are not among these: any object with a buffer, such as an array, is written as bytes.
    #[inline(always)]
    fn scalar(&mut self, kind: u8) -> Outcome<()> {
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
                let text = self.input.split_off(..length).ok_or(Fault::Unreadable)?;
                self.text(text)?;
            }
            _ => return Err(Fault::Unreadable.into()),
        }
        Ok(())
    }

    fn text(&mut self, text: &[u8]) -> Outcome<()> {
        if json::is_plain(text) {
            self.out.push(b'"');
            self.out.extend_from_slice(text);
            self.out.push(b'"');
        } else {
            let hint = Some("encode binary data as base64");
            let text = str::from_utf8(text).map_err(|_| not_data("is not valid UTF-8", hint))?;
            json::write(&mut self.out, text);
        }
        Ok(())
    }

    fn integer(&mut self, number: i64) {
        let mut digits = itoa::Buffer::new();
        self.out.extend_from_slice(digits.format(number).as_bytes());
    }

    /// A count that bears the sign, and then digits of 15 bits, the lowest first.
    fn long(&mut self) -> Outcome<()> {
        let too_large = || not_data("is outside the signed 64-bit range of integers", None);
        let count = i32::from_le_bytes(self.take()?);
        if count.unsigned_abs() > 5 {
            return Err(too_large());
        }
        let mut magnitude = 0;
        for place in 0..count.abs() {
            magnitude |= i128::from(u16::from_le_bytes(self.take()?)) << (15 * place);
        }
        let number = magnitude * i128::from(count.signum());
        self.integer(number.try_into().map_err(|_| too_large())?);
        Ok(())
    }

    fn float(&mut self) -> Outcome<()> {
        let number = f64::from_le_bytes(self.take()?);
        if !number.is_finite() {
            let words = if number.is_nan() {
                "is NaN"
            } else {
                "is infinite"
            };
            return Err(not_data(words, None));
        }
        json::write(&mut self.out, &number);
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self, short: bool) -> Outcome<usize> {
        Ok(match short {
            true => u8::from_le_bytes(self.take()?).into(),
            false => u32::from_le_bytes(self.take()?) as usize,
        })
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (bytes, rest) = self.input.split_first_chunk().ok_or(Fault::Unreadable)?;
        self.input = rest;
        Ok(*bytes)
    }
}

/// A very small or large float as Python prints it, such as `1e-05`. As a key, its spelling matters.
fn in_python_notation(number: &[u8]) -> Option<String> {
    let text = str::from_utf8(number)
        .ok()
        .filter(|it| it.contains(['.', 'e']))?;
    let float: f64 = text.parse().ok()?;
    let scientific = format!("{float:e}");
    let (digits, exponent) = scientific.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    (!(-4..16).contains(&exponent)).then(|| format!("{digits}e{exponent:+03}"))
}

/// The step of a path for a key, which is given as a JSON string.
fn step_to(key: &[u8]) -> String {
    let quoted = String::from_utf8_lossy(key);
    let name = &quoted[1..quoted.len() - 1];
    let is_identifier = name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    match is_identifier {
        true => format!(".{name}"),
        false => format!("[{quoted}]"),
    }
}
