//! Tells at once that a node has no runs or no pokes, as most notes haven't.
//!
//! Each page asks for both, and waking a reader's thread costs more than the question does.

use super::file::SqliteFile;

impl SqliteFile {
    pub fn surely_has_no_runs_of(&self, slug: &str) -> bool {
        // Unfinished runs have no index by slug, so any of them counts.
        let query = "SELECT EXISTS (SELECT 1 FROM runs WHERE slug = ?1 AND ended IS NOT NULL)
                     OR EXISTS (SELECT 1 FROM runs WHERE ended IS NULL)";
        self.surely_lacks(query, slug)
    }

    pub(super) fn surely_has_no_pokes_of(&self, slug: &str) -> bool {
        self.surely_lacks("SELECT EXISTS (SELECT 1 FROM pokes WHERE slug = ?1)", slug)
    }

    /// False also if the answer would have to wait.
    fn surely_lacks(&self, query: &str, slug: &str) -> bool {
        let exists = self.try_read(|connection| {
            let mut select = connection.prepare_cached(query)?;
            Ok(select.query_row([slug], |row| row.get::<_, bool>(0))?)
        });
        match (exists, self.shared()) {
            (Some(exists), _) => !exists,
            (None, Ok(shared)) => matches!(shared.location.path.try_exists(), Ok(false)),
            (None, Err(_)) => false,
        }
    }
}
