//! Builds Lua: the source in the pinned `lua-src` crate, with the files of `patches/` applied.
//!
//! It is compiled as one unit, so that its tables, strings and allocator are inlined into its
//! interpreter. That takes a sixth off Lua's own time.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

/// The argument with which this script runs itself: see [`find_sources`].
const LIST_SOURCES: &str = "list-sources";

fn main() {
    if env::args().nth(1).as_deref() == Some(LIST_SOURCES) {
        lua_src::Build::new().opt_level("0").build(lua_src::Lua54);
        return;
    }
    println!("cargo::rerun-if-changed=build");
    let folder = out_dir().join("lua");
    copy_sources(&find_sources(), &folder);
    for patch in files_in(Path::new("build/patches"), "patch") {
        apply(&patch, &folder);
    }
    compile(&folder);
}

/// `lua-src` can only compile its files, and doesn't say where they are. A compiler that is given
/// `-MD` does, so a child process has `lua-src` compile them with that flag.
fn find_sources() -> PathBuf {
    let mut listing = Command::new(env::current_exe().expect("the build script has a path"));
    let flags = env::var("CFLAGS").unwrap_or_default() + " -MD";
    let listed = listing.arg(LIST_SOURCES).env("CFLAGS", flags).status();
    assert!(listed.is_ok_and(|it| it.success()), "Lua doesn't compile");
    let rules = files_in(&out_dir().join("lib"), "d");
    let rules: String = rules.iter().map(|file| read(file)).collect();
    // In a rule of make, a space within a path has a backslash before it.
    let rules = rules.replace("\\ ", "\0");
    let source = rules
        .split_whitespace()
        .find(|word| word.ends_with("/lvm.c"));
    let source = source.expect("the compiler takes -MD").replace('\0', " ");
    Path::new(&source).with_file_name("")
}

fn copy_sources(from: &Path, to: &Path) {
    fs::create_dir_all(to).expect("the build folder can be written");
    for file in [files_in(from, "c"), files_in(from, "h")].concat() {
        let name = file.file_name().expect("a listed file has a name");
        write(&to.join(name), &read(&file));
    }
}

fn apply(patch: &Path, folder: &Path) {
    let (name, text) = (patch.display(), read(patch));
    for change in PatchSet::parse(&text, ParseOptions::unidiff()) {
        let change = change.unwrap_or_else(|why| panic!("{name}: {why}"));
        let (FileOperation::Modify { original, .. }, Some(hunks)) =
            (change.operation().strip_prefix(1), change.patch().as_text())
        else {
            panic!("{name}: a patch may only change the text of Lua's files");
        };
        let file = folder.join(&*original);
        match diffy::apply(&read(&file), hunks) {
            Ok(patched) => write(&file, &patched),
            Err(why) => panic!("{name} doesn't fit {original}: {why}"),
        }
    }
}

fn compile(folder: &Path) {
    let mut unit = String::from("#include \"unit.h\"\n");
    for file in files_in(folder, "c") {
        unit += &format!("#include \"{}\"\n", file.display());
    }
    let unit_file = out_dir().join("unit.c");
    write(&unit_file, &unit);

    let mut compiler = cc::Build::new();
    if env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        compiler.define("LUA_USE_APICHECK", None);
    }
    compiler
        .file(unit_file)
        .includes([Path::new("build"), folder])
        .opt_level(2)
        .flag_if_supported("-fno-semantic-interposition")
        // These keep a jump at the end of each opcode, which the processor predicts better than one for all.
        .flag_if_supported("-fno-crossjumping")
        .flag_if_supported("-fno-gcse")
        // A panic in a function that Lua calls unwinds through Lua's frames.
        .flag_if_supported("-funwind-tables")
        .warnings(false)
        .compile("moonfence_lua");
}

/// In the order of their names.
fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|why| panic!("{}: {why}", folder.display()));
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.sort();
    files
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_else(|why| panic!("{}: {why}", file.display()))
}

fn write(file: &Path, text: &str) {
    fs::write(file, text).unwrap_or_else(|why| panic!("{}: {why}", file.display()));
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR").into()
}
