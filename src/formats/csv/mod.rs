//! CSV as spreadsheets and banks save it.

mod read;
mod separator;
mod write;

pub(crate) use read::{Layout, read};
pub(crate) use write::{end_row, write_field};
