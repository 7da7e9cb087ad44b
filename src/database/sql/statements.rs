//! Splits SQL into statements, and tells what each does, with no database at hand.

use strum::EnumString;

/// What a statement does: its first word, or the one after its `WITH` clause.
#[derive(Clone, Copy, PartialEq, EnumString)]
#[strum(ascii_case_insensitive)]
pub(crate) enum Verb {
    Select,
    Values,
    Insert,
    Replace,
    Update,
    Delete,
    Create,
    Alter,
    Drop,
    Explain,
    Pragma,
    Vacuum,
    Other,
}

impl Verb {
    pub const QUERYING: &[Self] = &[Self::Select, Self::Values];
    pub const ADDING_ROWS: &[Self] = &[Self::Insert, Self::Replace];
    pub const CHANGING_ROWS: &[Self] = &[Self::Insert, Self::Replace, Self::Update, Self::Delete];

    /// That of the statement with which the text starts.
    fn of(text: &str) -> Self {
        let mut words = outer_words(text);
        let verb = match words.next().unwrap_or_default() {
            first if is_any(first, &["with"]) => (words.filter_map(|word| word.parse().ok()))
                .find(|verb| Self::QUERYING.contains(verb) || Self::CHANGING_ROWS.contains(verb)),
            first => first.parse().ok(),
        };
        verb.unwrap_or(Self::Other)
    }
}

/// One statement, without its semicolon.
pub(crate) struct Statement<'a> {
    pub text: &'a str,
    /// Where it starts in the whole text.
    pub offset: usize,
    pub verb: Verb,
}

/// Words, and single marks, with their offsets. Comments are left out, and whatever is quoted
/// stands as its opening quote.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    let is_in_word =
        |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | ':' | '@' | '\u{80}'..);
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (at, &text[at..]);
            let first = rest.chars().next()?;
            let through = |skip: usize, end: &str| {
                let found = rest[skip..].find(end);
                found.map_or(rest.len(), |found| skip + found + end.len())
            };
            let (length, shown) = match first {
                '-' if rest.starts_with("--") => (through(2, "\n"), 0),
                '/' if rest.starts_with("/*") => (through(2, "*/"), 0),
                '\'' | '"' | '`' => (through(1, &rest[..1]), 1),
                '[' => (through(1, "]"), 1),
                _ if first.is_ascii_whitespace() || first == '\u{feff}' => (first.len_utf8(), 0),
                _ if is_in_word(first) => {
                    let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
                    (length, length)
                }
                _ => (1, 1),
            };
            at += length;
            if shown > 0 {
                return Some((start, &rest[..shown]));
            }
        }
    })
}

fn is_any(word: &str, keywords: &[&str]) -> bool {
    keywords.iter().any(|it| word.eq_ignore_ascii_case(it))
}

/// The tokens that are in no parentheses.
fn outer_words(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_isize;
    tokens(text).map(|(_, token)| token).filter(move |token| {
        depth += isize::from(*token == "(") - isize::from(*token == ")");
        depth == 0
    })
}

pub(crate) fn split(whole: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let offset = done + tokens(&whole[done..]).find(|(_, token)| *token != ";")?.0;
        let rest = &whole[offset..];
        let text = &rest[..end_of_first(rest).unwrap_or(rest.len())];
        done = offset + text.len();
        let verb = Verb::of(text);
        Some(Statement { text, offset, verb })
    })
}

/// Where the semicolon is that ends the first statement, if one does.
fn end_of_first(text: &str) -> Option<usize> {
    if !text.contains(';') {
        return None;
    }
    // A trigger holds statements of its own, and ends with `; END`.
    let mut words = tokens(text).map(|(_, token)| token);
    let is_trigger = words.next().is_some_and(|it| is_any(it, &["create"]))
        && (words.find(|it| !is_any(it, &["temp", "temporary"])))
            .is_some_and(|it| is_any(it, &["trigger"]));
    let mut last_two = ["", ""];
    let (end, _) = tokens(text).find(|(_, token)| {
        let [second_last, last] = last_two;
        last_two = [last, token];
        *token == ";" && (!is_trigger || second_last == ";" && is_any(last, &["end"]))
    })?;
    Some(end)
}

impl Statement<'_> {
    /// Whether one of these words stands outside all parentheses.
    fn has(&self, keywords: &[&str]) -> bool {
        outer_words(self.text).any(|word| is_any(word, keywords))
    }

    fn starts_with(&self, phrase: &[&str]) -> bool {
        let mut words = outer_words(self.text);
        (phrase.iter()).all(|wanted| words.next().is_some_and(|it| is_any(it, &[*wanted])))
    }

    pub fn does(&self, verbs: &[Verb]) -> bool {
        verbs.contains(&self.verb)
    }

    /// Whether it makes an empty table, an index, a view or a trigger, or adds a column.
    pub fn only_adds_to_schema(&self) -> bool {
        match self.verb {
            Verb::Create => !(self.has(&["table"]) && self.has(&["as"])),
            Verb::Alter => self.has(&["add"]),
            _ => false,
        }
    }

    /// Whether it has the name `graph`, in quotes or not, before a dot.
    pub fn names_graph(&self) -> bool {
        let is_graph = |(at, token): (usize, &str)| match token {
            "\"" | "`" | "[" => {
                let quoted = self.text[at + 1..].split(['"', '`', ']']).next();
                quoted.is_some_and(|name| is_any(name, &["graph"]))
            }
            name => is_any(name, &["graph"]),
        };
        let mut before = (0, "");
        self.text.contains('.')
            && tokens(self.text).any(|token| {
                let last = std::mem::replace(&mut before, token);
                token.1 == "." && is_graph(last)
            })
    }

    /// For an `ALTER TABLE`: whether it renames or drops something, and adds nothing.
    pub fn renames_or_drops(&self) -> bool {
        self.has(&["rename", "drop"]) && !self.has(&["add"])
    }

    /// Whether it only reads, or makes sure of an empty table or an index.
    pub fn is_harmless(&self) -> bool {
        match self.verb {
            // A pragma that would set anything is refused.
            Verb::Select | Verb::Values | Verb::Explain | Verb::Pragma => true,
            Verb::Create => {
                self.starts_with(&["create", "index", "if", "not", "exists"])
                    || self.starts_with(&["create", "unique", "index", "if", "not", "exists"])
                    || self.starts_with(&["create", "table", "if", "not", "exists"])
                        && !self.has(&["as"])
            }
            _ => false,
        }
    }

    /// Whether it is the kind that a node runs on every call, and that SQLite does row by row.
    /// Without a `WHERE`, a `DELETE` empties its table in one step, which can't be interrupted.
    pub fn is_routine(&self) -> bool {
        match self.verb {
            Verb::Select | Verb::Values | Verb::Insert | Verb::Replace | Verb::Update => true,
            Verb::Delete => self.has(&["where"]),
            Verb::Create => self.is_harmless(),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    /// Each with whether it is harmless.
    const SAMPLES: [(&str, bool); 14] = [
        ("select ';', \"a;b\", [c;], `d;`, 'it''s; fine'", true),
        ("SELECT 1 /* ; delete */ + 2 -- ; drop\n", true),
        (
            "with x(a) as (select 1) select replace(a, 1, 2) from x",
            true,
        ),
        ("with x as (select :select) delete from t", false),
        ("values (1), ('é')", true),
        ("create table if not exists t (a, b as (a + 1))", true),
        ("create table if not exists t as select 1", false),
        ("create table t (a)", false),
        ("Create Unique Index If Not Exists i on t (a)", true),
        ("create virtual table if not exists f using fts5(a)", false),
        (
            "create trigger g after insert on t begin select case 1 when 1 then 2 end; delete from t; end",
            false,
        ),
        ("insert into t values (1) returning a", false),
        ("explain query plan select 1", true),
        ("drop table t", false),
    ];

    proptest! {
        #![proptest_config(generate::config(256))]

        #[test]
        fn statements_come_apart_as_they_were_joined(
            chosen in prop::collection::vec(prop::sample::select(&SAMPLES[..]), 0..6),
            joint in prop::sample::select(&[";", ";;\r\n", "; -- it's; so\n", "; /* ' */ "][..]),
        ) {
            let texts: Vec<_> = chosen.iter().map(|(text, _)| *text).collect();
            let text = texts.join(joint);
            let found: Vec<_> = split(&text).map(|it| (it.text, it.is_harmless())).collect();
            prop_assert_eq!(found, chosen);
        }

        #[test]
        fn any_text_is_split_into_its_own_pieces(text in "[-/*;'\"`\\[\\]()aé \n]{0,24}") {
            for statement in split(&text) {
                prop_assert!(text[statement.offset..].starts_with(statement.text));
                statement.is_harmless();
            }
        }
    }
}
