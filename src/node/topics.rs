//! `subscribe:`, and MQTT's topic filters.

use super::running::{read_fields, read_switch, wrong};
use crate::error::{ErrorKind, Result};
use crate::formats::one_or_many;
use crate::value::Value;

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Subscription {
    pub filter: String,
    /// Whether it also wants what the broker replays on subscribing.
    pub retained: bool,
}

impl Subscription {
    pub(super) fn read(key: &str, value: &Value) -> Result<Vec<Self>> {
        #[derive(Default, serde::Deserialize)]
        struct Fields {
            topic: Option<Value>,
            retained: Option<Value>,
        }
        let expected = "a topic filter such as sensors/+/temp, or {topic: …, retained: true}";
        let mut subscriptions = Vec::new();
        for item in one_or_many(value) {
            let Fields { topic, retained } = match item {
                Value::Map(_) => read_fields(key, item, expected)?,
                _ => Fields::default(),
            };
            let retained =
                retained.map_or(Ok(false), |it| read_switch("subscribe.retained", &it))?;
            for filter in one_or_many(topic.as_ref().unwrap_or(item)) {
                let text = filter.as_str().filter(|text| is_filter(text));
                let filter = text.ok_or_else(|| wrong(key, expected, filter))?.to_owned();
                if filter.starts_with("$share/") {
                    return Err(wrong(key, "a filter that isn't shared", item));
                }
                subscriptions.push(Self { filter, retained });
            }
        }
        Ok(subscriptions)
    }
}

/// Whether MQTT allows this text in a topic. A broker drops a connection that sends any other.
fn is_topic(text: &str) -> bool {
    let is_unfit = |c: char| {
        c.is_control()
            || matches!(c as u32 & 0xFFFE, 0xFFFE)
            || ('\u{FDD0}'..='\u{FDEF}').contains(&c)
    };
    (1..=usize::from(u16::MAX)).contains(&text.len())
        && !text.contains(['+', '#'])
        && !text.contains(is_unfit)
}

pub(crate) fn check_topic(text: &str) -> Result<()> {
    if is_topic(text) {
        return Ok(());
    }
    let topic = text.escape_debug().to_string();
    Err(ErrorKind::BadRequest.because(format!(
        "`{topic:.200}` is no topic: it needs 1 to 65,535 bytes, and no `+`, `#` or control character"
    )))
}

fn is_filter(text: &str) -> bool {
    let levels = text
        .strip_suffix("/#")
        .unwrap_or(if text == "#" { "+" } else { text });
    let is_plain = |level: &str| level == "+" || !level.contains(['+', '#']);
    levels.split('/').all(is_plain) && is_topic(&text.replace(['+', '#'], "x"))
}

/// Whether a filter takes a topic, or some topic is taken by two filters.
pub(crate) fn overlap(one: &str, other: &str) -> bool {
    // No wildcard reaches the broker's own topics.
    if one.starts_with('$') != other.starts_with('$') {
        return false;
    }
    let (mut one, mut other) = (one.split('/'), other.split('/'));
    loop {
        match (one.next(), other.next()) {
            (Some("#"), _) | (_, Some("#")) | (None, None) => return true,
            (Some(left), Some(right)) if left == right || left == "+" || right == "+" => {}
            _ => return false,
        }
    }
}

/// The narrowest filter that takes every topic of two that overlap.
pub(crate) fn covering(one: &str, other: &str) -> String {
    let (mut one, mut other, mut levels) = (one.split('/'), other.split('/'), Vec::new());
    loop {
        match (one.next(), other.next()) {
            (None, None) => return levels.join("/"),
            (Some("#") | None, _) | (_, Some("#") | None) => {
                levels.push("#");
                return levels.join("/");
            }
            (Some(left), Some(right)) => levels.push(if left == right { left } else { "+" }),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn filters_take_the_topics_that_the_protocol_says() {
        for (filter, taken, passed) in [
            ("a/#", "a", "ab"),
            ("a/+", "a/", "a"),
            ("+/+", "/é", "é"),
            ("#", "é/$b", "$SYS/load"),
            ("$SYS/+", "$SYS/load", "$SYS/load/1"),
        ] {
            assert!(
                is_filter(filter) && overlap(filter, taken) && !overlap(filter, passed),
                "{filter}"
            );
        }
        assert!(
            !["", "a#", "#/a", "a/b+", "#/#", "a\0"]
                .into_iter()
                .any(is_filter)
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_covering_filter_takes_every_topic_of_both(
            one in "[ab$+](/[a+]){0,2}(/#)?|#",
            other in "[ab$+](/[a+]){0,2}(/#)?|#",
            topics in prop::collection::vec("[ab$](/[ab]){0,3}", 50),
        ) {
            let both = covering(&one, &other);
            let is_missed = |it: &String| (overlap(&one, it) || overlap(&other, it)) && !overlap(&both, it);
            prop_assert_eq!(&covering(&one, &one), &one);
            prop_assert!(is_filter(&both));
            prop_assert!(!overlap(&one, &other) || !topics.iter().any(is_missed));
        }
    }
}
