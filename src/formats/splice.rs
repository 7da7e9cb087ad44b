//! Replacements of spans of text.

use std::ops::Range;

#[derive(Debug, Clone)]
pub(crate) struct Splice {
    pub span: Range<usize>,
    pub text: String,
}

impl Splice {
    pub(crate) fn replace(span: Range<usize>, text: impl Into<String>) -> Self {
        Self {
            span,
            text: text.into(),
        }
    }

    /// The shortest splice that turns a span of `text` into `new`.
    pub(crate) fn between(text: &str, span: Range<usize>, new: &str) -> Self {
        let (head, tail) = common_ends(&text[span.clone()], new);
        Self::replace(
            span.start + head..span.end - tail,
            &new[head..new.len() - tail],
        )
    }

    pub(crate) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }
}

/// How many bytes two texts share at their start, and how many more at their end.
pub(crate) fn common_ends(old: &str, new: &str) -> (usize, usize) {
    /// Comparing whole chunks is many times faster than comparing their bytes.
    const CHUNK: usize = 256;
    fn shared<T: PartialEq>(one: impl Iterator<Item = T>, other: impl Iterator<Item = T>) -> usize {
        one.zip(other)
            .take_while(|(one, other)| one == other)
            .count()
    }
    let (was, is) = (old.as_bytes(), new.as_bytes());
    let rough = CHUNK * shared(was.chunks_exact(CHUNK), is.chunks_exact(CHUNK));
    let head = old.floor_char_boundary(rough + shared(was[rough..].iter(), is[rough..].iter()));
    let (was, is) = (&was[head..], &is[head..]);
    let rough = CHUNK * shared(was.rchunks_exact(CHUNK), is.rchunks_exact(CHUNK));
    let [was, is] = [was, is].map(|bytes| bytes[..bytes.len() - rough].iter().rev());
    let tail_start = old.len() - rough - shared(was, is);
    (head, old.len() - old.ceil_char_boundary(tail_start))
}

/// The items to remove from `before`, and those of `after` to add, for the rest to pair up.
pub(super) fn difference<T: PartialEq>(before: &[T], after: &[T]) -> (Range<usize>, Range<usize>) {
    let is_equal = |(one, other): &(&T, &T)| one == other;
    let shorter = before.len().min(after.len());
    let head = before.iter().zip(after).take_while(is_equal).count();
    let from_the_end = before.iter().rev().zip(after.iter().rev());
    let tail = from_the_end
        .take(shorter - head)
        .take_while(is_equal)
        .count();
    let split = shorter - tail;
    (split..before.len() - tail, split..after.len() - tail)
}

/// Sorts splices, keeping the order of those at one place, and cuts any overlap off the later one.
pub(crate) fn in_order(mut splices: Vec<Splice>) -> Vec<Splice> {
    splices.sort_by_key(|splice| (splice.span.start, splice.span.end));
    let mut done = 0;
    for Splice { span, .. } in &mut splices {
        *span = span.start.max(done)..span.end.max(done);
        done = span.end;
    }
    splices
}

/// A span of `text` with these splices made, which must be in order and inside it.
pub(crate) fn apply(text: &str, span: Range<usize>, splices: &[Splice]) -> String {
    let mut result = String::with_capacity(span.len());
    let mut done = span.start;
    for splice in splices {
        result.push_str(&text[done..splice.span.start]);
        result.push_str(&splice.text);
        done = splice.span.end;
    }
    result + &text[done..span.end]
}
