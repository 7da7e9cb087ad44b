//! Compiles the pinned Lua as one unit, so that its tables, strings and allocator are inlined into
//! its interpreter. That takes a sixth off Lua's own time.
//!
//! mlua builds the same source file by file. This crate comes first on the linker's command line, so
//! that copy is left out.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The argument with which the build script runs itself.
pub const LIST_SOURCES: &str = "list-sources";

/// Calls in Lua's source, and those of `lua_shortcuts.h` that take their place.
const SHORTCUTS: [(&str, &str); 12] = [
    ("luaS_hash(str, l, g->seed)", "hash_short(str, l, g->seed)"),
    (
        "(memcmp(str, getshrstr(ts), l * sizeof(char)) == 0)",
        "h == ts->hash && is_same_short(str, getshrstr(ts), l)",
    ),
    ("ProtectNT(luaV_concat(", "ProtectNT(concatenate("),
    ("luaH_resize(L, t, c, b)", "size_new_table(L, t, c, b)"),
    ("luaH_resize(L, t, narray,", "size_new_table(L, t, narray,"),
    (
        "luaV_finishset(L, s2v(ra), rb,",
        "finish_set(L, s2v(ra), rb,",
    ),
    ("mp = mainpositionTV(", "mp = own_bucket("),
    (
        "othern = mainpositionfromnode(",
        "othern = tenants_own_bucket(",
    ),
    ("slot = luaH_get(t, key)", "slot = look_up(t, key)"),
    ("slot, luaH_get)", "slot, look_up)"),
    ("luaD_call(L, ra + 4,", "call_iterator(L, ra + 4,"),
    ("luaK_finish(fs);", "finish_function(fs);"),
];

pub fn build() {
    let mut unit = String::from("#include \"lua_settings.h\"\n");
    let sources = find_sources();
    for file in files_in(&sources, "c") {
        unit += &fs::read_to_string(&file).expect("Lua's source can be read");
    }
    for (call, shortcut) in SHORTCUTS {
        assert!(unit.contains(call), "Lua's source has no `{call}`");
        unit = unit.replace(call, shortcut);
    }
    unit += "#include \"lua_shortcuts.h\"\n";
    let file = out_dir().join("lua.c");
    fs::write(&file, unit).expect("the build folder can be written");

    let mut compiler = cc::Build::new();
    if env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        compiler.define("LUA_USE_APICHECK", None);
    }
    compiler
        .file(file)
        .includes([Path::new("build"), &sources])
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

/// `lua-src` doesn't say where its files are, but a compiler that builds them does, given `-MD`.
fn find_sources() -> PathBuf {
    let mut listing = Command::new(env::current_exe().expect("the build script has a path"));
    let flags = env::var("CFLAGS").unwrap_or_default() + " -MD";
    let listed = listing.arg(LIST_SOURCES).env("CFLAGS", flags).status();
    assert!(listed.is_ok_and(|it| it.success()), "Lua doesn't compile");
    let rules = files_in(&out_dir().join("lib"), "d");
    let rule: String = rules.iter().flat_map(fs::read_to_string).collect();
    // In a rule of make, a space within a path has a backslash before it.
    let rule = rule.replace("\\ ", "\0");
    let source = rule
        .split_whitespace()
        .find(|word| word.ends_with("/lvm.c"));
    let source = source.expect("the compiler takes -MD").replace('\0', " ");
    Path::new(&source).with_file_name("")
}

pub fn list_sources() {
    lua_src::Build::new().opt_level("0").build(lua_src::Lua54);
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.sort();
    files
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").unwrap_or_default().into()
}
