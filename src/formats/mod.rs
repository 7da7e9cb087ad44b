//! Text in the formats that people and programs write, to values and back.

pub(crate) mod encoding;
mod hex;
pub(crate) mod json;
pub(crate) mod lines;
mod quantities;
pub(crate) mod splice;
mod steps;
pub(crate) mod tape;
pub(crate) mod yaml;

pub(crate) use encoding::decode_text;
pub(crate) use hex::hex;
pub(crate) use quantities::{duration_from_seconds, parse_duration, parse_size};
pub(crate) use steps::{Step, descend};
pub(crate) use tape::Tape;
