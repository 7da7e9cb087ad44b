//! Taking pokes back, with and without other changes since.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::value::generate;

/// As it is after being stored.
fn patch(old: &Node, new: &Node) -> Patch {
    let stored = serde_json::to_string(&Patch::between(old, new, &[])).unwrap();
    serde_json::from_str(&stored).unwrap()
}

fn without(now: &Node, patch: &Patch) -> Result<Node> {
    now.without(patch, "")
}

fn poke(old: &Node, request: &str) -> Node {
    let edit = Edit {
        create: true,
        ..edit(request)
    };
    old.edit(&edit).unwrap().node
}

const DOCUMENT: &str = r#"# Shed

## config
```yaml
word: hello  # note
beds: [a, b]
hosts:
  - name: one
    port: 1
    up: true
  - name: two
    port: 2
    up: true
  - name: three
    port: 1
    up: true
```

## data
```json
{
  "x": 1
}
```

## stock

| Day | Item | Left |
|-----|------|------|
| mon | tea  | 4    |
| mon | rice | 5    |
| tue | 漢字 | 4    |

## todo

- [ ] sweep
  - [ ] stairs
- [x] paint

## notes

Old words.
"#;

/// A poke, and what someone else does next. `Some` has the replacements that make the undone text
/// of the one that was edited; `None` is stale.
type Story = (&'static str, Edits, Option<Edits>);
type Edits = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const STORIES: &[Story] = &[
    ("set config.word=bye", &[("# note", "# other")], Some(&[("bye", "hello")])),
    ("set config.word=bye", &[("bye", "bye now")], None),
    ("set config.word=bye", &[("bye", "bye, now")], None),
    ("set config.word=bye", &[("word:", "text:")], None),
    ("append config.beds=c", &[("c]", "c, d]")], Some(&[("c, ", "")])),
    ("delete config.beds[0]", &[("b]", "b, z]")], Some(&[("[b", "[a, b")])),
    ("set config.hosts[1].port=1", &[("two\n    port: 1", "two\n    port: 3")], None),
    ("set config.hosts[1].port=1", &[("  - name: two\n    port: 1\n    up: true\n", "")], None),
    ("set config.hosts[2].port=2", &[("  - name: three\n    port: 2\n    up: true\n", "")], None),
    ("set config.hosts[1].port=1", &[("  - name: one\n    port: 1\n    up: true\n", "")],
        Some(&[("two\n    port: 1", "two\n    port: 2")])),
    ("set config.hosts[1].port=1", &[("hosts:\n", "hosts:\n  - name: zero\n    port: 1\n    up: true\n")],
        Some(&[("two\n    port: 1", "two\n    port: 2")])),
    ("set config.hosts[2].port=2", &[("three", "four")], None),
    ("set config.beds[1]=c", &[("[a, c]", "[c, x]")], None),
    ("set config.beds[1]=c", &[("[a, c]", "[a, c, c]")], None),
    ("delete config.word", &[("[a, b]", "[a]")], Some(&[("beds:", "word: hello  # note\nbeds:")])),
    ("delete config.hosts[1]", &[("[a, b]", "[a]")],
        Some(&[("  - name: three", "  - name: two\n    port: 2\n    up: true\n  - name: three")])),
    ("delete config.hosts[1]", &[("three", "two")], None),
    ("set todo.tasks[2].done=false", &[("## todo", "## done")], None),
    ("set extra=Hi.", &[("Hi.\n", "Hi.\n\n### Below\n")], None),
    ("delete todo", &[("漢字 | 4    |\n", "漢字 | 4    |\n\n### Old\n")],
        Some(&[("## notes", "## todo\n\n- [ ] sweep\n  - [ ] stairs\n- [x] paint\n\n## notes")])),
    ("set config.new.a=1", &[("  a: 1\n", "  a: 1\n  b: 2\n")], None),
    ("delete config.word", &[("beds:", "word: again\nbeds:")], None),
    ("set data.y=2", &[("\"y\": 2", "\"y\": 2,\n  \"z\": 3")], Some(&[("  \"y\": 2,\n", "")])),
    ("set data.y=2", &[("\"x\": 1", "\"x\": 9")], Some(&[(",\n  \"y\": 2", "")])),
    ("set stock.rows[0].Left=5", &[("| mon | tea  | 5    |\n", "")], None),
    ("set stock.rows[0].Left=5", &[("tea  | 5 ", "tea  | 6 ")], None),
    ("set stock.rows[0].Left=5", &[("tea ", "chai")], None),
    ("set stock.rows[0].Left=50", &[("| mon | tea  | 50   |", "|mon|tea|50|")], Some(&[("|50|", "|4|")])),
    ("set stock.rows[0].Left=50", &[("50   |", "50      |")], Some(&[("50      |", "4       |")])),
    ("set stock.rows[0].Left=5",
        &[("| mon | tea  | 5    |\n", ""), ("漢字 | 4    |\n", "漢字 | 4    |\n| mon | tea  | 5    |\n")],
        Some(&[("tea  | 5", "tea  | 4")])),
    ("delete stock.rows[1]", &[("tea  | 4", "tea  | 0"), ("# Shed", "# Hut\n\nNew.")],
        Some(&[("| tue", "| mon | rice | 5    |\n| tue")])),
    ("delete stock.rows[2]", &[("5    |\n", "5    |\n| mon | oats | 1    |\n")],
        Some(&[("| mon | oats", "| tue | 漢字 | 4    |\n| mon | oats")])),
    ("set todo.tasks[0].done=true", &[("- [x] paint\n", ""), ("- [x] sweep", "- [x] paint\n- [x] sweep")], None),
    ("set todo.tasks[0].done=true", &[("- [x] sweep", "- [x] oil\n- [x] sweep")],
        Some(&[("[x] sweep", "[ ] sweep")])),
    ("append todo.tasks=oil", &[("oil\n", "oil\n- [ ] saw\n")], Some(&[("- [ ] oil\n", "")])),
    ("append todo.tasks=oil", &[("[ ] oil", "[x] oil")], None),
    ("append todo.tasks=oil", &[("oil\n", "oil\n  - [ ] hinge\n")], None),
    ("delete notes", &[("paint\n", "paint\n- [ ] saw\n")], Some(&[("saw\n", "saw\n\n## notes\n\nOld words.\n")])),
    ("delete notes", &[("paint\n", "paint\n\n## notes\n\nNew words.\n")], None),
    ("set notes=New words.", &[("New words.", "New words, edited.")], None),
    ("append notes=More.", &[("More.\n", "More.\n\nStill more.\n")], Some(&[("More.\n\n", "")])),
];

fn replaced(text: &str, edits: Edits) -> String {
    edits.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "no `{old}` in\n{text}");
        text.replacen(old, new, 1)
    })
}

#[test]
fn later_edits_are_kept_unless_they_changed_what_was_written() {
    let old = node(DOCUMENT);
    let faults: Vec<_> = (STORIES.iter())
        .filter_map(|(request, later, expected)| {
            let new = poke(&old, request);
            let now = replaced(new.text(), later);
            let undone = without(&node(&now), &patch(&old, &new));
            let undone = undone.map(|it| it.text).map_err(|it| it.kind());
            let expected = expected.map(|edits| replaced(&now, edits));
            let fault = format!("{request}, then {later:?}, gave {undone:?}");
            (undone != expected.ok_or(ErrorKind::Stale)).then_some(fault)
        })
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_patch_holds_little_of_a_long_file_or_line() {
    let numbers: Vec<_> = (0..20_000).map(|number| number.to_string()).collect();
    for list in [
        format!("[{}]", numbers.join(", ")),
        format!("\n- {}", numbers.join("\n- ")),
    ] {
        let old = node(&config(&format!("list: {list}")));
        let new = poke(&old, "set config.list[9000]=1");
        let (patch, diff) = (patch(&old, &new), new.diff_from(&old));
        assert!(serde_json::to_string(&patch).unwrap().len() + diff.len() < 1500);
    }
}

/// Each changes a part that no other does, and names it in a way that the others leave valid.
const INDEPENDENT: &[&str] = &[
    "set config.word=@",
    "append config.beds=@",
    "set config.beds[0]=@",
    "set config.hosts[0].port=2",
    "set config.hosts[1].port=1",
    "delete config.hosts[1].up",
    "set config.hosts[2].up=false",
    "set config.extra=@",
    "set data.x=2",
    "set data.y=@",
    "set stock.rows[0].Left=5",
    "set stock.rows[0].Item=@",
    "set stock.rows[1].Item=@",
    "set stock.rows[1].Left=40000000",
    "delete stock.rows[Item=漢字]",
    r#"append stock.rows:={"Day": "mon", "Item": "oats"}"#,
    "set todo.tasks[0].done=true",
    "set todo.tasks[1].text=@",
    "set todo.tasks[2].done=false",
    "append todo.tasks=@",
    "append notes=@",
    "set .meta.status=@",
    "set harvest.kale=3",
];

fn word() -> impl Strategy<Value = &'static str> {
    select(vec![
        "4", "tea", "a | b", "x, y", "k: v", "é 😀", "it's", "[q]", "paint",
    ])
}

fn saved_as(line_ends: &[&str], is_utf16: bool, is_ended: bool) -> Vec<u8> {
    let lines = DOCUMENT.lines().zip(line_ends.iter().cycle());
    let text: String = lines.flat_map(|(line, end)| [line, end]).collect();
    let text = if is_ended { &text } else { text.trim_end() };
    match is_utf16 {
        true => (format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes))
        .collect(),
        false => text.into(),
    }
}

fn parse(bytes: &[u8]) -> Node {
    Node::parse("n", bytes, &Limits::default(), crate::engines::dialect).unwrap()
}

proptest! {
    #![proptest_config(generate::config(400))]

    #[test]
    fn undoing_in_turn_gives_back_the_very_bytes(
        line_ends in prop::collection::vec(select(vec!["\n", "\r\n"]), 1..4),
        (is_utf16, is_ended) in any::<(bool, bool)>(),
        pokes in prop::collection::vec((
            select(vec!["set", "append", "prepend", "delete"]),
            select(vec![
                "config.word", "config.beds", "config.hosts[1]", "config", "data.x", "stock.rows",
                "stock.rows[1]", "stock.rows[0].Item", "stock", "todo.tasks", "todo.tasks[0]",
                "todo.items", "notes", "new", ".meta.k", ".content",
            ]),
            prop_oneof![generate::value(), generate::text().prop_map(Value::from)],
        ), 1..6),
    ) {
        let mut bytes = saved_as(&line_ends, is_utf16, is_ended);
        let mut history = Vec::new();
        for (operation, path, value) in pokes {
            let (old, value) = (parse(&bytes), Parameter::Value(value));
            let edit = Edit { value, create: true, ..edit(&format!("{operation} {path}")) };
            if let Ok(new) = old.edit(&edit) {
                history.push((patch(&old, &new.node), bytes));
                bytes = new.node.to_bytes();
            }
        }
        for (patch, earlier) in history.into_iter().rev() {
            prop_assert_eq!(&parse(&bytes).before(&patch).unwrap().to_bytes(), &earlier);
            bytes = earlier;
        }
    }

    #[test]
    fn undoing_one_poke_keeps_all_the_others(
        pokes in Just(INDEPENDENT.to_vec()).prop_shuffle(),
        words in prop::collection::vec(word(), 2..7),
        line_end in select(vec!["\n", "\r\n"]),
    ) {
        let requests: Vec<_> = pokes.iter().zip(words).map(|(it, word)| it.replace('@', word)).collect();
        let count = |start: &str| requests.iter().filter(|it| it.starts_with(start)).count();
        // Which of a restored last row and a new one comes first is a matter of taste.
        prop_assume!(!requests[0].starts_with("delete stock") || count("append stock") == 0);
        let the_rest = |first: Node| requests[1..].iter().fold(first, |node, it| poke(&node, it));
        let old = parse(&saved_as(&[line_end], false, true));
        let new = poke(&old, &requests[0]);
        prop_assume!(new.text != old.text);
        let undone = without(&the_rest(new.clone()), &patch(&old, &new));
        // A row that was picked by its index is known by its words, so with others it must refuse.
        let is_reworded = count("set stock") > 1 && requests[0].starts_with("set stock");
        // Beside an equal value, a value with no name can't be told apart.
        let has_twin = requests[0].contains("beds") && count("set config.beds") + count("append config.beds") > 1
            // A row whose item was changed is known by its day alone, which the new row shares.
            || requests[0].contains("].Item=") && count("append stock") > 0
            || requests[0].contains("todo.tasks") && requests.iter().any(|it| it.ends_with("=paint"));
        prop_assume!(undone.is_ok() || !is_reworded && !has_twin);
        let (undone, expected) = (undone.unwrap(), the_rest(old));
        for path in ["config", "data", "stock.rows", "todo.tasks", "notes", ".meta", "harvest"] {
            prop_assert_eq!(stored(&undone, path).ok(), stored(&expected, path).ok(), "{:?}", requests);
        }
        let text = String::from_utf8(undone.to_bytes()).unwrap();
        prop_assert_eq!(text.matches(line_end).count(), text.matches('\n').count());
    }
}
