//! Asks the linker for a smaller binary, in the ways that this machine supports.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// Packed relocations need glibc 2.36 or musl 1.2.4, and save about 300 KB of file and memory.
/// Folding identical functions needs lld, gold or mold, and saves about as much. `-O2` has lld
/// merge strings that end alike.
const LINKER_FLAGS: [&str; 3] = ["-Wl,-z,pack-relative-relocs", "-Wl,--icf=all", "-Wl,-O2"];

/// It has a relocation, so it crashes under a loader that doesn't know packed ones.
const PROBE: &str = r#"static WORDS: &[&str] = &["relocated"];
fn main() { assert_eq!(std::hint::black_box(WORDS)[0], "relocated") }"#;

pub fn ask_for_small_binary() {
    let setting = |name| env::var(name).unwrap_or_default();
    if setting("PROFILE") != "release" || setting("HOST") != setting("TARGET") {
        return;
    }
    for flag in LINKER_FLAGS {
        if links_and_runs(flag).unwrap_or(false) {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
}

fn links_and_runs(flag: &str) -> Option<bool> {
    let program = PathBuf::from(env::var_os("OUT_DIR")?).join("probe");
    let source = program.with_extension("rs");
    fs::write(&source, PROBE).ok()?;
    let users_flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut compile = Command::new(env::var_os("RUSTC")?);
    compile.arg(source).arg("-o").arg(&program);
    compile.args(users_flags.split('\x1f').filter(|word| !word.is_empty()));
    compile.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    compile.arg(format!("-Clink-arg={flag}"));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|ran| ran.status.success());
    Some(succeeds(&mut compile) && succeeds(&mut Command::new(program)))
}
