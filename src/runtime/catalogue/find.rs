//! `find`: the nodes that have some words, tags and metadata.

use std::time::Instant;

use super::Catalogue;
use super::condition::Condition;
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Found, Labels, Store, Summary, Wanted, fold};
use crate::formats::{one_or_many, unknown_option};
use crate::node::{Node, split_tags};
use crate::rights::{Right, Rights};
use crate::runtime::blocking::off_thread_until;
use crate::value::{Map, Value};

const FIELDS: [&str; 4] = ["q", "tag", "where", "limit"];
/// The most words, tags and conditions of one search. Each is looked for in every node.
const MAX_TERMS: usize = 64;
/// How many characters of a line are shown, and how many of those may stand before the hit.
const MAX_TEXT_LENGTH: usize = 200;
const LEAD: usize = 60;

/// Words and tags are folded.
struct Query {
    words: Vec<String>,
    tags: Vec<String>,
    conditions: Vec<Condition>,
    limit: usize,
    rights: Rights,
}

impl Catalogue {
    /// The reply of `/api/find` for these fields, each of which may come more than once or as a list.
    pub(crate) async fn find_reply(
        &self,
        fields: Vec<(String, Value)>,
        rights: &Rights,
    ) -> Result<Value> {
        const DEFAULT_LIMIT: usize = 50;
        let found = self
            .find(fields, rights, DEFAULT_LIMIT, self.limits.deadline())
            .await?;
        Ok(map! {"matches" => found.matches, "total" => found.total}.into())
    }

    /// Finds only the nodes that the caller may peek at. `limit` holds unless the fields have their own.
    pub(crate) async fn find(
        &self,
        fields: Vec<(String, Value)>,
        rights: &Rights,
        limit: usize,
        deadline: Instant,
    ) -> Result<Found<Value>> {
        let query = Query::read(fields, rights.clone(), limit)?;
        let store = self.store.clone();
        off_thread_until(deadline, move || query.run(&store, deadline)).await
    }
}

impl Query {
    fn read(fields: Vec<(String, Value)>, rights: Rights, limit: usize) -> Result<Self> {
        let mut query = Self {
            words: Vec::new(),
            tags: Vec::new(),
            conditions: Vec::new(),
            limit,
            rights,
        };
        for (key, given) in &fields {
            for value in one_or_many(given) {
                query.add(key, value)?;
            }
        }
        if query.words.len() + query.tags.len() + query.conditions.len() > MAX_TERMS {
            let message = format!("a search has at most {MAX_TERMS} words, tags and conditions");
            return Err(ErrorKind::Limit.because(message));
        }
        Ok(query)
    }

    fn add(&mut self, key: &str, value: &Value) -> Result<()> {
        let text = value.to_text();
        let wrong = |form: &str| refuse(format!("`{key}` is {form}, not `{text}`"));
        match (key, value) {
            _ if !FIELDS.contains(&key) => return Err(unknown_option("a search", key, &FIELDS)),
            _ if *value == Value::Null || text.is_empty() => {}
            ("where", Value::Map(map)) => {
                for (key, it) in map.iter() {
                    self.conditions.push(Condition::new(key, &it.to_text())?);
                }
            }
            (_, Value::Map(_) | Value::List(_)) => return Err(wrong("text")),
            ("where", _) => self.conditions.push(Condition::parse(&text)?),
            ("q", _) => self.words.extend(text.split_whitespace().map(fold)),
            ("tag", _) => self
                .tags
                .extend(split_tags(value).iter().map(|tag| fold(tag))),
            _ => {
                let limit = text.parse().ok().filter(|limit| *limit > 0);
                self.limit = limit.ok_or_else(|| wrong("a number from 1"))?;
            }
        }
        Ok(())
    }

    fn run(&self, store: &Store, deadline: Instant) -> Result<Found<Value>> {
        let fits = |node: &Summary| self.fits(node);
        let asks_summary = !self.tags.is_empty()
            || !self.conditions.is_empty()
            || !self.rights.may_all(Right::Peek);
        let mut labels = Labels::default();
        self.tags.iter().for_each(|tag| labels.add_tag(tag));
        (self.conditions.iter()).for_each(|it| it.add_to(&mut labels));
        let wanted = Wanted {
            words: &self.words,
            fits: asks_summary.then_some(&fits),
            labels,
            limit: self.limit,
            deadline,
        };
        store.search(&wanted, |node| self.first_hit(node).into())
    }

    /// Metadata that can't be read meets no condition.
    fn fits(&self, node: &Summary) -> bool {
        let is_tagged = |wanted: &String| node.folded_tags().any(|tag| is_within(&tag, wanted));
        let all_hold = |metadata: Map| self.conditions.iter().all(|it| it.holds(&metadata));
        self.rights.may(Right::Peek, &node.slug)
            && self.tags.iter().all(is_tagged)
            && (self.conditions.is_empty() || node.written().is_some_and(all_hold))
    }

    /// With no words, that is the first line after the front matter that isn't blank.
    fn first_hit(&self, node: &Node) -> Map {
        let hit_in = |(line, text): (usize, &str)| {
            let folded = fold(text);
            let held = (self.words.iter()).filter(|word| folded.contains(word.as_str()));
            let at = held.filter_map(|word| folded.find(word.as_str())).min()?;
            Some((line, folded[..at].chars().count()))
        };
        let searched = if self.words.is_empty() {
            ""
        } else {
            node.text()
        };
        let (line, column) = match (1..).zip(searched.lines()).find_map(hit_in) {
            Some(hit) => hit,
            None => match node.text()[node.body()].trim_start() {
                "" => (1, 0),
                rest => (node.line_at(node.text().len() - rest.len()), 0),
            },
        };
        let whole = node.text().lines().nth(line - 1).unwrap_or_default();
        let excess = whole.chars().count().saturating_sub(MAX_TEXT_LENGTH);
        let shown = whole.chars().skip(column.saturating_sub(LEAD).min(excess));
        let text: String = shown.take(MAX_TEXT_LENGTH).collect();
        map! {"slug" => node.slug(), "path" => node.path_at(line), "line" => line, "text" => text.trim()}
    }
}

/// Whether a tag is this one, or is nested under it as `garden/beds` is under `garden`.
fn is_within(tag: &str, wanted: &str) -> bool {
    (tag.strip_prefix(wanted)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn refuse(message: String) -> Error {
    ErrorKind::BadRequest.because(message)
}
