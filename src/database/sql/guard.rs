//! What users' SQL may not do.

use std::cell::RefCell;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

const OWN_PREFIX: &str = "moonfence_";

/// These tell of the table or index that they are given.
const DESCRIBING_PRAGMAS: [&str; 10] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
];

/// Given no value, these only tell theirs.
const READABLE_PRAGMAS: [&str; 9] = [
    "user_version",
    "schema_version",
    "data_version",
    "page_count",
    "page_size",
    "freelist_count",
    "journal_mode",
    "synchronous",
    "foreign_keys",
];

/// What the statements compiled so far have asked for.
#[derive(Default)]
pub(super) struct Seen {
    pub refusal: Option<String>,
    pub makes_temporary: bool,
}

thread_local! {
    /// There while users' SQL runs. Setting and removing the authorizer itself would make SQLite
    /// compile all of our own statements again.
    static WATCH: RefCell<Option<Seen>> = const { RefCell::new(None) };
}

/// Does the work under the rules for users' SQL.
pub(super) fn watching<T>(work: impl FnOnce() -> T) -> (T, Seen) {
    WATCH.set(Some(Seen::default()));
    let result = work();
    (result, WATCH.take().unwrap_or_default())
}

/// Every connection's authorizer.
pub(in crate::database) fn authorize(context: AuthContext<'_>) -> Authorization {
    WATCH.with_borrow_mut(|seen| {
        let Some(seen) = seen else {
            return Authorization::Allow;
        };
        let is_insert = matches!(context.action, AuthAction::Insert { .. });
        seen.makes_temporary |= is_insert && context.database_name == Some("temp");
        match objection(context.action) {
            None => Authorization::Allow,
            refusal => {
                seen.refusal = refusal;
                Authorization::Deny
            }
        }
    })
}

fn objection(action: AuthAction<'_>) -> Option<String> {
    use AuthAction::*;
    let own = |name: &str| {
        let start = name.get(..OWN_PREFIX.len())?;
        let why = format!("names that start with `{OWN_PREFIX}` can be read, and no more");
        (start.eq_ignore_ascii_case(OWN_PREFIX)).then(|| format!("change `{name}`: {why}"))
    };
    match action {
        Attach { .. } | Detach { .. } => Some("reach another file".to_owned()),
        Function {
            function_name: "load_extension" | "fts3_tokenizer",
        } => Some("load an extension".to_owned()),
        Transaction { .. } | Savepoint { .. } => Some(
            "begin or end a transaction: all statements of one text are one already".to_owned(),
        ),
        Pragma {
            pragma_name,
            pragma_value,
        } => {
            let name = pragma_name.to_ascii_lowercase();
            let only_reads = DESCRIBING_PRAGMAS.contains(&&*name)
                || pragma_value.is_none() && READABLE_PRAGMAS.contains(&&*name);
            (!only_reads).then(|| format!("use the pragma `{name}` so"))
        }
        Insert { table_name: name }
        | Update {
            table_name: name, ..
        }
        | Delete { table_name: name }
        | AlterTable {
            table_name: name, ..
        }
        | CreateTable { table_name: name }
        | CreateTempTable { table_name: name }
        | CreateVtable {
            table_name: name, ..
        }
        | CreateView { view_name: name }
        | CreateTempView { view_name: name }
        | CreateIndex {
            table_name: name, ..
        }
        | CreateTrigger {
            table_name: name, ..
        }
        | CreateTempTrigger {
            table_name: name, ..
        }
        | DropTable { table_name: name }
        | DropIndex {
            table_name: name, ..
        } => own(name),
        _ => None,
    }
}
