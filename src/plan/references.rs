//! `${steps:ID.path}` in a step's inputs. `$${steps:` stands for the text `${steps:`.

use super::fields::refuse;
use crate::error::{ErrorKind, Result};
use crate::formats::{Step, descend};
use crate::limits::describe_size;
use crate::node::Path;
use crate::node::interpolation::{Part, split_at, templated, templated_mut};
use crate::value::{Map, Value};

const OPENING: &str = "${steps:";

/// The most dot-separated labels that are tried as one host name, where it has no brackets.
const MAX_LABELS: usize = 16;

struct Reference<'a> {
    written: &'a str,
    id: &'a str,
    inside: Vec<Step>,
}

fn split(text: &str) -> Vec<Part<'_, Result<Reference<'_>>>> {
    split_at(text, OPENING, |rest| {
        let unclosed = || refuse(format!("a `{OPENING}` has no closing brace"));
        Some(match rest.find('}') {
            Some(end) => (end + 1, Reference::parse(&rest[..end])),
            None => (rest.len(), Err(unclosed())),
        })
    })
}

impl<'a> Reference<'a> {
    fn parse(written: &'a str) -> Result<Self> {
        let written = written.trim();
        let (id, path) = written.split_at(written.find(['.', '[']).unwrap_or(written.len()));
        let inside = match path.strip_prefix('.').unwrap_or(path) {
            "" => Vec::new(),
            path => Path::parse(path)?.steps().to_vec(),
        };
        Ok(Self {
            written,
            id,
            inside,
        })
    }

    fn find_in<'v>(&self, data: &'v Map) -> Result<&'v Value> {
        let whole = data.get(self.id).unwrap_or(&Value::Null);
        let (start, rest) = enter_dotted(whole, &self.inside).unwrap_or((whole, &self.inside));
        descend(start, rest)
            .map_err(|error| error.context(format_args!("`{OPENING}{}}}`", self.written)))
    }
}

/// Adds the ids of the steps that a value refers to.
pub(super) fn collect(value: &Value, ids: &mut Vec<String>) -> Result<()> {
    for part in templated(value).into_iter().flat_map(split) {
        if let Part::Live(_, reference) = part {
            ids.push(reference?.id.to_owned());
        }
    }
    Ok(())
}

/// The inputs with their references replaced from `data`, by step. What is put in is not read again.
pub(super) fn fill(inputs: &Map, data: &Map, limit: usize) -> Result<Map> {
    let mut spent = 0;
    let mut look_up = |reference: &Reference<'_>| {
        let found = reference.find_in(data)?;
        spent += found.footprint();
        if spent > limit {
            let message = format!("the inputs expand to more than {}", describe_size(limit));
            let error = ErrorKind::Limit.because(message);
            return Err(error.with_hint("raise --max-output"));
        }
        Ok(found)
    };
    let mut expand = |text: &str| -> Result<Value> {
        let parts = split(text);
        if let [Part::Live(_, Ok(only))] = &parts[..] {
            return look_up(only).cloned();
        }
        let mut expanded = String::new();
        for part in parts {
            match part {
                Part::Text(text) => expanded += text,
                Part::Live(_, reference) => expanded += &look_up(&reference?)?.to_text(),
            }
        }
        Ok(expanded.into())
    };
    let mut inputs = inputs.clone();
    for text in inputs.values_mut().flat_map(templated_mut) {
        *text = expand(text.as_str().unwrap_or_default())?;
    }
    Ok(inputs)
}

/// Takes the first step, to a key that may have dots of its own, as a host's name does.
fn enter_dotted<'v, 's>(whole: &'v Value, steps: &'s [Step]) -> Option<(&'v Value, &'s [Step])> {
    let mut labels = Vec::new();
    for step in steps.iter().take(MAX_LABELS) {
        let Step::Key(label) = step else { break };
        labels.push(label.as_str());
        if let Some(found) = whole.get(&labels.join(".")) {
            return Some((found, &steps[labels.len()..]));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn filled(text: &str, data: impl Into<Value>) -> Result<Value> {
        let inputs = fill(&map! {"x" => text}, &map! {"a" => data.into()}, 1_000)?;
        Ok(inputs.get("x").unwrap().clone())
    }

    #[test]
    fn a_lone_reference_keeps_its_type_and_others_become_text() {
        let data = || map! {"w.1" => vec![7]};
        assert_eq!(filled(r#"${steps:a["w.1"][0]}"#, data()), Ok(7.into()));
        assert_eq!(filled("${steps:a.w.1[0]}", data()), Ok(7.into()));
        assert_eq!(
            filled("${X} ${steps:a}", data()),
            Ok(r#"${X} {"w.1":[7]}"#.into())
        );
        assert_eq!(
            filled("${steps:a.b}", data()).unwrap_err().kind(),
            ErrorKind::NotFound
        );
        assert_eq!(
            filled("${steps:a", data()).unwrap_err().kind(),
            ErrorKind::BadRequest
        );
        let long = "${steps:a}".repeat(100);
        assert_eq!(filled(&long, data()).unwrap_err().kind(), ErrorKind::Limit);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn escaped_text_and_data_arrive_unchanged(text in r"(\$|\$\{steps:|a|é|\}|\.|\[){0,12}") {
            let escaped = text.replace(OPENING, "$${steps:");
            prop_assert_eq!(filled(&escaped, 0), Ok(text.as_str().into()));
            prop_assert_eq!(filled("${steps:a}", text.as_str()), Ok(text.as_str().into()));
        }
    }
}
