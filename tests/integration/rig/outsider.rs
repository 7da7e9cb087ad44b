//! Another program that opens the project's database.

use super::{Invocation, Project};

pub const DATA: &str = "nodes/.moonfence/data.db";

/// Code for [`outsider`], which announces `locked`.
pub const HOLD_LOCK: &str =
    "db.execute('begin immediate'); print('locked', file=sys.stderr); time.sleep(600)";

/// Python, with its own SQLite, in which `db` is `data.db`.
pub fn outsider(project: &Project, code: &str) -> Invocation {
    let start =
        format!("import sqlite3, sys, time\ndb = sqlite3.connect('{DATA}', isolation_level=None)");
    project
        .program("python3")
        .arg("-c")
        .arg(format!("{start}\n{code}"))
}
