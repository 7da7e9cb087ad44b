//! The editor's guarantees, on generated documents.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::node::interpolation::{escape, split};
use crate::value::generate;

/// Entries in the many layouts of YAML written by hand. `@` becomes a key of its own.
const LAYOUTS: &[&str] = &[
    "@:   plain é   # note",
    "@: 'single'",
    "\"@\" : \"double\n  folded\"",
    "@:",
    "@: &unused !!str 5",
    "@:\n  below",
    "? @\n: 1.5",
    "@: |  # note\n    one\n\n    two\n",
    "@: >-\n  one\n  two",
    "@: |2\n    indented",
    "@: {}",
    "@: {a: 1,   b: [x, y], c, d: , e: [f: 1]}",
    "@: [\n  1, # one\n  {a: []},\n  3 # three\n  ]",
    "@: [\n    1,\n    2,\n  ]",
    "@:\n- 1 # one\n-\n- - 2\n  - 3\n- a: 1\n  b:\n  - 2",
    "@: &map  # note\n    a: 1\n\n    # about b\n    b:\n        c: true",
    "@:\n  - &item\n    a: |-\n      text\n  -   [1]\n  # last",
];

/// What the first and the other lines of a fence start with.
const MARGINS: &[(&str, &str)] = &[
    ("", ""),
    ("  ", "  "),
    ("> ", "> "),
    ("1. ", "   "),
    ("> - ", ">   "),
    ("-\t", "\t"),
];

const BEFORE: &str = "---\nk: v\n---\n# Café\n\n## data\n\n";
const AFTER: &str = "\nProse.\n## config\n```yaml\nother: 1\n```\n";

fn body() -> impl Strategy<Value = (&'static str, String)> {
    let by_hand = prop::collection::vec(select(LAYOUTS), 1..4).prop_map(|layouts| {
        let entries = layouts.iter().enumerate();
        entries
            .map(|(n, entry)| entry.replace('@', &format!("k{n}")) + "\n")
            .collect()
    });
    prop_oneof![
        4 => (Just("yaml"), by_hand),
        1 => generate::value().prop_map(|value| ("yaml", crate::formats::yaml::to_string(&value))),
        1 => generate::value().prop_map(|value| ("json", format!("{value:#}\n"))),
        1 => generate::value().prop_map(|value| ("json", format!("{value}\n"))),
    ]
}

fn paths(value: &Value) -> Vec<Vec<Step>> {
    let children: Vec<_> = match value {
        Value::List(items) => (0..).map(Step::Index).zip(items).collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, item)| (Step::Key(key.to_owned()), item))
            .collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(step, child)| {
        paths(child)
            .into_iter()
            .map(move |rest| [vec![step.clone()], rest].concat())
    });
    [Vec::new()].into_iter().chain(below).collect()
}

fn at<'v>(value: &'v mut Value, steps: &[Step]) -> &'v mut Value {
    steps.iter().fold(value, |value, step| match (value, step) {
        (Value::List(items), Step::Index(index)) => &mut items[*index],
        (Value::Map(map), Step::Key(key)) => map.get_mut(key).unwrap(),
        _ => unreachable!(),
    })
}

/// What a peek makes of stored text, which must hold nothing live.
fn literal(text: &str) -> String {
    let parts = split(text).into_iter().map(|part| match part {
        interpolation::Part::Text(text) => text,
        live => panic!("{live:?} is live"),
    });
    parts.collect()
}

/// Applies an operation that suits the place to the model, and gives the same as an edit.
fn model_edit(
    model: &mut Value,
    mut steps: Vec<Step>,
    choice: u8,
    key: String,
    new: Value,
) -> Edit {
    let mut value = new.clone();
    let operation = match (choice, at(model, &steps)) {
        (0, Value::List(items)) => {
            items.push(new);
            Operation::Append
        }
        (1, Value::List(items)) => {
            items.insert(0, new);
            Operation::Prepend
        }
        (0 | 1, Value::Map(map)) => {
            map.insert(&key, new);
            steps.push(Step::Key(key));
            Operation::Set
        }
        // The whole is set to nearly what it was: every other child is dropped, and one added.
        (2, Value::Map(map)) => {
            *map = map
                .clone()
                .into_entries()
                .skip(key.len() % 2)
                .step_by(2)
                .collect();
            map.insert(key, new);
            value = map.clone().into();
            Operation::Set
        }
        (2, Value::List(items)) => {
            *items = items
                .iter()
                .skip(key.len() % 2)
                .step_by(2)
                .cloned()
                .chain([new])
                .collect();
            value = items.clone().into();
            Operation::Set
        }
        (3, _) if !steps.is_empty() => {
            match (
                at(model, &steps[..steps.len() - 1]),
                &steps[steps.len() - 1],
            ) {
                (Value::List(items), Step::Index(index)) => drop(items.remove(*index)),
                (Value::Map(map), Step::Key(key)) => drop(map.remove(key)),
                _ => unreachable!(),
            }
            value = Value::Null;
            Operation::Delete
        }
        (_, place) => {
            *place = new;
            Operation::Set
        }
    };
    let mut edit = Edit {
        operation,
        value: Parameter::Value(value),
        raw: true,
        ..edit("set it")
    };
    edit.path.steps.extend(steps);
    edit
}

fn soup() -> impl Strategy<Value = String> {
    let words = [
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        " ",
        "  ",
        "\t",
        "# ",
        "## ",
        "a",
        "é",
        "config",
        "fetch",
        "template",
        "```",
        "~~~",
        "`",
        "yaml",
        "json",
        "lua",
        "[a]",
        "> ",
        "- ",
        "---",
        "===",
        "<p>",
        "<!--",
        "$",
        "${a:b}",
        "\\",
        "{{include:a}}",
        "a: ",
        "&a ",
        "*a",
        "<<: ",
        "|",
        "[",
        "]",
        "{",
        "}",
        ",",
        "? ",
        "\"",
        "1",
    ];
    prop::collection::vec(select(words.to_vec()), 0..24).prop_map(|words| words.concat())
}

fn operation() -> impl Strategy<Value = &'static str> {
    select(vec!["set", "append", "prepend", "delete", "increment"])
}

proptest! {
    #![proptest_config(generate::config(512))]

    #[test]
    fn an_edit_changes_its_value_and_nothing_else(
        (type_name, body) in body(),
        (first, margin) in select(MARGINS),
        edits in prop::collection::vec((any::<Index>(), 0..5_u8, generate::text(), generate::value()), 1..4),
    ) {
        let lines: String = body.lines().map(|line| format!("{margin}{line}\n")).collect();
        let mut node = node(&format!("{BEFORE}{first}````{type_name}[it]\n{lines}{margin}````\n{AFTER}"));
        let mut model = stored(&node, "it").unwrap();
        for (place, choice, key, new) in edits {
            let steps = place.get(&paths(&model)).clone();
            let edit = model_edit(&mut model, steps, choice, key, new);
            let edited = node.edit(&edit);
            prop_assert!(edited.is_ok(), "{:?} for {edit:?} on\n{}", edited.err(), node.text());
            node = Node::parse("n", &edited.unwrap().node.to_bytes(), &Limits::default(), crate::engines::dialect).unwrap();
            prop_assert_eq!(stored(&node, "it"), Ok(model.clone()));
            prop_assert!(node.text().starts_with(BEFORE) && node.text().ends_with(AFTER));
        }
    }

    #[test]
    fn aliases_follow_their_anchor_and_never_lead_it(
        layout in select(LAYOUTS),
        name in select(vec!["base", "copy", "more"]),
        (place, choice, key, new) in (any::<Index>(), select(vec![0, 1, 2, 4_u8]), generate::text(), generate::value()),
    ) {
        let entry = layout.replace('@', "k").replace('\n', "\n  ");
        let old = node(&format!("````yaml[it]\nbase: &base\n  {entry}\ncopy: *base\nmore:\n  <<: *base\n````\n"));
        let mut model = stored(&old, "it").unwrap();
        let inside = place.get(&paths(model.get(name).unwrap())[1..]).clone();
        let edit = model_edit(&mut model, [vec![Step::Key(name.to_owned())], inside].concat(), choice, key, new);
        if name == "base" {
            let base = model.get("base").unwrap().clone();
            model = map! {"base" => base.clone(), "copy" => base.clone(), "more" => base}.into();
        }
        prop_assert_eq!(stored(&old.edit(&edit).unwrap().node, "it"), Ok(model));
    }

    #[test]
    fn the_bytes_around_a_value_stay(
        before in select(LAYOUTS),
        target in select(LAYOUTS),
        after in select(LAYOUTS),
        line_ends in prop::collection::vec(select(vec!["\n", "\r\n"]), 1..4),
        new in generate::value(),
    ) {
        let saved = |text: String| -> String {
            text.lines().zip(line_ends.iter().cycle()).flat_map(|(line, end)| [line, end]).collect()
        };
        let head = saved(format!("\u{feff}## config\n~~~~yaml\n{}\n# above\n", before.replace('@', "a")));
        let tail = saved(format!("# below\n{}\n~~~~\n", after.replace('@', "c")));
        let old = node(&format!("{head}{}\n{tail}", target.replace('@', "b")));
        let edit = Edit { value: Parameter::Value(new), ..edit("set config.b") };
        let text = String::from_utf8(old.edit(&edit).unwrap().node.to_bytes()).unwrap();
        prop_assert!(text.starts_with(&head) && text.ends_with(&tail), "{text}");
    }

    #[test]
    fn an_escaped_string_reads_back_as_it_was(text in "(\\$|\\{|\\}|a:b|env:A|\\\\){0,10}") {
        prop_assert_eq!(literal(&escape(&text)), text);
    }

    #[test]
    fn poked_prose_reads_back_and_is_never_live(text in "x(\\$|\\{|\\}|a:b|\\{\\{include:a\\}\\}|\\\\|`| |\nx){0,12}") {
        let old = node("## a\nOld.\n## b\n");
        let new = old.edit(&edit(&format!("set a={text}"))).unwrap().node;
        let shown = new.pieces(new.section_span("a").unwrap()).into_iter().map(|piece| match piece {
            Piece::Text(_) | Piece::Mark { mark: interpolation::Mark::Escape { .. }, .. } => piece.unescaped(),
            live => panic!("{live:?} is live"),
        });
        prop_assert_eq!(shown.collect::<String>(), text);
        prop_assert!(!new.changes_code_of(&old));
    }

    #[test]
    fn any_prose_is_refused_or_stays_in_its_section(old in soup(), new in soup(), operation in operation()) {
        let old = node(&format!("# N\n## one\n{old}\n\n## two\nKeep.\n"));
        if let Ok(edited) = old.edit(&edit(&format!("{operation} one={new}"))) {
            let two = |node| stored(node, "two").map_err(|error| error.kind());
            prop_assert!(two(&old).is_err() || two(&old) == two(&edited.node), "{}", edited.node.text());
        }
    }

    #[test]
    fn any_text_is_read_saved_and_edited_without_a_panic(
        text in soup(),
        in_fence in any::<bool>(),
        new in soup(),
        operation in operation(),
        path in select(vec!["a", "a.a", "a[0]", "a.text", "a.yaml", "config.a", "content", ".meta.a", "fetch"]),
    ) {
        let text = if in_fence { format!("# a\n```yaml\n{text}") } else { text };
        let node = node(&text);
        prop_assert_eq!(node.to_bytes(), text.as_bytes());
        let _ = (node.links(), node.pieces(node.body()), node.template(), node.input_schema(), stored(&node, path));
        if let Ok(edited) = node.edit(&Edit { create: true, ..edit(&format!("{operation} {path}={new}")) }) {
            prop_assert_eq!(decode_text(&edited.node.to_bytes()).unwrap(), edited.node.text());
            edited.node.changes_code_of(&node);
        }
    }
}
