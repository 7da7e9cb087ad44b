//! `xml`: a document as data, by XMLParser's rules.

use super::{Arguments, Functions, Return};
use crate::error::Result;
use crate::formats::without_bom;
use crate::middleware::XmlReader;

pub(super) const FUNCTIONS: Functions = &[("decode", decode)];

/// What a value takes beyond its text, for each tag or attribute.
const PART_COST: usize = 96;

fn decode(arguments: &mut Arguments) -> Result<Return> {
    let options = arguments.options(2)?;
    let text = without_bom(arguments.text(1)?);
    let reader = XmlReader::new(options, arguments.services().limits.nesting);
    let reader = reader.map_err(|error| arguments.bad(2, error.message()))?;
    let watch = arguments.stack.watch();
    let parts = memchr::memchr2_iter(b'<', b'=', text.as_bytes()).count();
    let mut reservation = watch.reserve();
    reservation.grow(parts.saturating_mul(PART_COST).saturating_add(text.len()))?;
    reader
        .read(text, || Ok(watch.checkpoint()?))
        .map(Return::Value)
}
