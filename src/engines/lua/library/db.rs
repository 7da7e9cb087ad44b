//! `db`: what lasts, in the data folder. The functions themselves are in `database/`.

use super::{Arguments, Functions, Reply, Wait};
use crate::error::Result;
use crate::formats::NamedArguments;
use crate::value::Map;

pub(super) const FUNCTIONS: Functions = &[
    ("get", get),
    ("set", |it| ask(it, "db.set", &["key", "value", "seconds"])),
    ("incr", |it| ask(it, "db.incr", &["key", "by", "seconds"])),
    ("keys", |it| ask(it, "db.keys", &["prefix"])),
    ("record", |it| {
        ask(it, "db.record", &["name", "number", "options"])
    }),
    ("series", |it| ask(it, "db.series", &["name", "options"])),
    ("sql", |it| ask(it, "db.sql", &["text", "params"])),
    ("migrate", |it| ask(it, "db.migrate", &["name", "steps"])),
];

fn get(arguments: &mut Arguments) -> Result<Reply> {
    // Where it couldn't wait it always fails, and not just now and then.
    if arguments.stack.can_suspend()
        && let Ok(key) = arguments.text(1)
        && let Some(value) = arguments.services().database.data.get_at_once(key)
    {
        return Ok(Reply::Value(value));
    }
    ask(arguments, "db.get", &["key"])
}

fn ask(arguments: &mut Arguments, function: &'static str, names: &[&str]) -> Result<Reply> {
    let mut by_name = Map::new();
    for (position, name) in (1..).zip(names) {
        by_name.insert(name, arguments.value(position, name)?);
    }
    let given = NamedArguments { function, by_name };
    Ok(Reply::Later(Wait::Database(Box::new(given))))
}
