//! Splits SQL into statements, and tells what each does, with no database at hand.

/// One statement, without its semicolon.
pub(crate) struct Statement<'a> {
    pub text: &'a str,
    /// Where it starts in the whole text.
    pub offset: usize,
}

/// Words, and single marks, with their offsets. Comments are left out, and whatever is quoted
/// stands as its opening quote.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_$:@".contains(c) || !c.is_ascii();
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

pub(crate) fn split(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut tokens = tokens(text);
    std::iter::from_fn(move || {
        let (offset, _) = tokens.find(|(_, token)| *token != ";")?;
        let rest = Statement {
            text: &text[offset..],
            offset,
        };
        // A trigger holds statements of its own, and ends with `; END`.
        let is_trigger = rest.is_trigger();
        let mut last_two = ["", ""];
        let end = tokens.find(|(_, token)| {
            let [second_last, last] = last_two;
            last_two = [last, token];
            *token == ";" && (!is_trigger || second_last == ";" && is_any(last, &["end"]))
        });
        let text = &text[offset..end.map_or(text.len(), |(end, _)| end)];
        Some(Statement { text, offset })
    })
}

impl<'a> Statement<'a> {
    /// Its tokens that are in no parentheses.
    fn outer_words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut depth = 0_isize;
        let words = tokens(self.text).map(|(_, token)| token);
        words.filter(move |token| {
            depth += isize::from(*token == "(") - isize::from(*token == ")");
            depth == 0
        })
    }

    fn starts_with(&self, phrase: &str) -> bool {
        let mut words = self.outer_words();
        (phrase.split(' ')).all(|wanted| words.next().is_some_and(|it| is_any(it, &[wanted])))
    }

    fn is_trigger(&self) -> bool {
        let ways = [
            "create trigger",
            "create temp trigger",
            "create temporary trigger",
        ];
        ways.iter().any(|phrase| self.starts_with(phrase))
    }

    /// Whether its verb, which may come after a `WITH` clause, is one of these.
    pub fn does(&self, verbs: &[&str]) -> bool {
        let after_with = ["select", "values", "insert", "replace", "update", "delete"];
        let verb = match self.starts_with("with") {
            true => self.outer_words().find(|word| is_any(word, &after_with)),
            false => self.outer_words().next(),
        };
        verb.is_some_and(|verb| is_any(verb, verbs))
    }

    /// Whether it makes an empty table, an index, a view or a trigger, or adds a column.
    pub fn only_adds_to_schema(&self) -> bool {
        let has = |keyword| self.outer_words().any(|word| is_any(word, &[keyword]));
        self.does(&["create"]) && !(has("table") && has("as"))
            || self.does(&["alter"]) && has("add")
    }

    /// For an `ALTER TABLE`: whether it renames or drops something, and adds nothing.
    pub fn renames_or_drops(&self) -> bool {
        let has = |keywords| self.outer_words().any(|word| is_any(word, keywords));
        has(&["rename", "drop"][..]) && !has(&["add"][..])
    }

    /// Whether it only reads, or makes sure of an empty table or an index.
    pub fn is_harmless(&self) -> bool {
        let ensures = |what| self.starts_with(&format!("create {what} if not exists"));
        // A pragma that would set anything is refused.
        self.does(&["select", "values", "explain", "pragma"])
            || ensures("index")
            || ensures("unique index")
            || ensures("table") && !self.outer_words().any(|word| is_any(word, &["as"]))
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
