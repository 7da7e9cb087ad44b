//! Text in the formats that people and programs write, to values and back.

pub(crate) mod csv;
pub(crate) mod decimals;
pub(crate) mod diff;
pub(crate) mod encoding;
pub(crate) mod form;
mod hex;
pub(crate) mod json;
pub(crate) mod jsonc;
pub(crate) mod jwt;
pub(crate) mod lines;
mod options;
pub(crate) mod percent;
mod quantities;
pub(crate) mod splice;
mod steps;
pub(crate) mod tape;
pub(crate) mod toml;
mod words;
pub(crate) mod yaml;

pub(crate) use encoding::{decode_text, without_bom};
pub(crate) use hex::hex;
pub(crate) use options::{Seconds, read_options, read_text_options, unknown_option};
pub(crate) use quantities::{duration_from_seconds, explain_capital_m, parse_duration, parse_size};
pub(crate) use steps::{Selector, Step, descend, settle};
pub(crate) use tape::Tape;
pub(crate) use words::{one_or_many, read_boolean, read_name, read_names};
