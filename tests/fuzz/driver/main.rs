//! One binary for all targets: `FUZZ_TARGET` names the one to run.

#![no_main]

use std::sync::LazyLock;

use moonfence::fuzz::{Property, TARGETS};

static TARGET: LazyLock<Property> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|row| row.0 == name);
    target.expect("FUZZ_TARGET names no target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
