//! What users' SQL may not do.

use std::cell::RefCell;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

const OWN_PREFIX: &str = "moonfence_";

/// The schemas that are attached for a statement on the graph. Neither may be changed.
pub(in crate::database) const GRAPH_SCHEMA: &str = "graph";
pub(in crate::database) const DECOY_SCHEMA: &str = "user";

/// Pragmas that only describe the table or index that they are given.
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

/// Pragmas that may be read, but not set.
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
#[derive(Default, PartialEq)]
pub(in crate::database) struct Seen {
    pub refusal: Option<String>,
    pub makes_temporary: bool,
    /// Whether they call `last_insert_rowid()`, and whether `changes()`.
    pub asks_for_rowid: bool,
    pub asks_for_changes: bool,
}

thread_local! {
    /// `Some` while users' SQL runs. Setting and removing the authorizer itself would make SQLite
    /// compile all of our own statements again.
    static WATCH: RefCell<Option<Seen>> = const { RefCell::new(None) };
}

/// Does the work under the rules for users' SQL.
pub(in crate::database) fn watching<T>(work: impl FnOnce() -> T) -> (T, Seen) {
    WATCH.set(Some(Seen::default()));
    let result = work();
    (result, WATCH.take().unwrap_or_default())
}

/// Every connection's authorizer.
pub(super) fn authorize(context: AuthContext<'_>) -> Authorization {
    WATCH.with_borrow_mut(|seen| {
        let Some(seen) = seen else {
            return Authorization::Allow;
        };
        let is_insert = matches!(context.action, AuthAction::Insert { .. });
        seen.makes_temporary |= is_insert && context.database_name == Some("temp");
        // In a trigger, these tell of the trigger's own statements.
        if let (AuthAction::Function { function_name }, None) = (context.action, context.accessor) {
            seen.asks_for_rowid |= function_name == "last_insert_rowid";
            seen.asks_for_changes |= matches!(function_name, "changes" | "total_changes");
        }
        let changes_rows = matches!(
            context.action,
            AuthAction::Insert { .. } | AuthAction::Update { .. } | AuthAction::Delete { .. }
        );
        // A change of a schema is one of its rows in `sqlite_schema`.
        let changes_graph =
            changes_rows && matches!(context.database_name, Some(GRAPH_SCHEMA | DECOY_SCHEMA));
        let of_graph = || changes_graph.then(|| "change the graph: poke its notes".to_owned());
        match objection(context.action).or_else(of_graph) {
            None => Authorization::Allow,
            refusal => {
                seen.refusal = refusal;
                Authorization::Deny
            }
        }
    })
}

/// Why a table or an index of this name may not be changed, if it is one of ours.
pub(in crate::database) fn reserved(name: &str) -> Option<String> {
    let start = name.get(..OWN_PREFIX.len())?;
    let why = format_args!("names that start with `{OWN_PREFIX}` can be read, and no more");
    (start.eq_ignore_ascii_case(OWN_PREFIX)).then(|| format!("change `{name}`: {why}"))
}

fn objection(action: AuthAction<'_>) -> Option<String> {
    use AuthAction::*;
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
        CreateIndex {
            index_name,
            table_name,
        } => reserved(table_name).or(reserved(index_name)),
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
        | CreateTrigger {
            table_name: name, ..
        }
        | CreateTempTrigger {
            table_name: name, ..
        }
        | DropTable { table_name: name }
        | DropIndex {
            table_name: name, ..
        } => reserved(name),
        _ => None,
    }
}
