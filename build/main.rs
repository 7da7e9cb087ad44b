//! Builds Lua.

mod lua;

fn main() {
    println!("cargo::rerun-if-changed=build");
    if std::env::args().nth(1).as_deref() == Some(lua::LIST_SOURCES) {
        return lua::list_sources();
    }
    lua::build();
}
