//! Pokes of generated tables and lists, against a model.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::node::interpolation::unescape;
use crate::node::parameters::read_freely;
use crate::value::{Map, generate};

const BEFORE: &str = "# Café\n\n## s\n\nAbove.\n\n";
const AFTER: &str = "\nBelow, `${n:x}`.\n\n## t\n\n- [ ] other\n";
/// What may stand right under a table or a list, and is no part of it.
const COMMENT: [&str; 5] = ["%%", "- [ ] shelved", "", "## hidden", "%%"];
const MARGINS: &[&str] = &["", " ", "> ", "> > "];

/// Cells as they are written, and as they read.
const CELLS: &[(&str, &str)] = &[
    ("tea", "tea"),
    ("", ""),
    ("12", "12"),
    ("007", "007"),
    ("a \\| b", "a | b"),
    ("`x\\|${n:y}`", "`x|${n:y}`"),
    ("$${n:y}", "${n:y}"),
    ("漢字 😀", "漢字 😀"),
    ("it`s", "it`s"),
    ("[[ada lane|Ada]]", "[[ada lane|Ada]]"),
    ("\u{a0}green\u{a0}tea\u{a0}", "green\u{a0}tea"),
    ("a %% b %%", "a %% b %%"),
];

fn new_text() -> impl Strategy<Value = String> {
    let awkward = vec![
        "|",
        "\\|",
        "a\\",
        "1. a",
        "\\# a",
        "--",
        "<div>",
        "> a",
        "[a]: b",
        "`",
        "*",
        "+",
        "==",
        "[[a|b]]",
        "a %% b %%",
        "due:: now",
        "\u{a0}a",
    ];
    let text = prop_oneof![3 => generate::text(), 1 => select(awkward).prop_map(str::to_owned)];
    text.prop_map(|text| text.replace('\0', ""))
}

fn as_read(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.trim_matches(crate::node::listing::inline::PADDING)
        .replace('\n', "<br>")
}

fn shown(value: &Value) -> Value {
    match value {
        Value::String(text) => unescape(text).into(),
        Value::List(items) => items.iter().map(shown).collect(),
        Value::Map(map) => Map::from_iter(map.iter().map(|(key, it)| (key, shown(it)))).into(),
        other => other.clone(),
    }
}

fn document(lines: &[String], margin: &str, line_end: &str) -> Node {
    let block: String = lines
        .iter()
        .map(|line| format!("{margin}{line}\n"))
        .collect();
    node(&[BEFORE, &block, AFTER].concat().replace('\n', line_end))
}

/// Makes an edit, which must give the model, add no code, and leave all other lines their bytes.
fn check(old: &Node, request: &str, value: Value, model: &[Value], most_lines: usize) -> Node {
    let name = request.split([' ', '[']).nth(1).unwrap();
    let edit = Edit {
        value: Parameter::Value(value),
        ..edit(request)
    };
    let story = format!("{request} {:?} on\n{}", edit.value, old.text());
    let bytes = old
        .edit(&edit)
        .unwrap_or_else(|why| panic!("{why}: {story}"))
        .node
        .to_bytes();
    let (before, after) = (
        String::from_utf8(old.to_bytes()).unwrap(),
        String::from_utf8(bytes).unwrap(),
    );
    let new = node(&after);
    let story = format!("{story}\ngave\n{after}");
    let found = stored(&new, name).map_or(Value::List(Vec::new()), |it| shown(&it));
    assert_eq!(found, Value::List(model.to_vec()), "{story}");
    assert!(
        !new.changes_code_of(old) && new.fences().is_empty(),
        "{story}"
    );
    let mut kept: Vec<_> = after.split_inclusive('\n').collect();
    let is_lost = |line: &&str| {
        kept.iter()
            .position(|it| it == line)
            .map(|at| kept.remove(at))
            .is_none()
    };
    assert!(
        before.split_inclusive('\n').filter(is_lost).count() <= most_lines,
        "{story}"
    );
    new
}

proptest! {
    #![proptest_config(generate::config(400))]

    #[test]
    fn a_poke_of_a_table_reads_back_and_changes_nothing_else(
        rows in prop::collection::vec(prop::collection::vec(select(CELLS), 1..4), 1..4),
        (rule, padding, is_piped) in (select(vec!["--", ":--", "--:", ":-:"]), select(vec!["", " ", "   "]), any::<bool>()),
        (margin, line_end) in (select(MARGINS), select(vec!["\n", "\r\n"])),
        below in select(vec![&[][..], &["^stock"][..], &COMMENT[..]]),
        pokes in prop::collection::vec((0..6, any::<Index>(), 0..3_usize, new_text()), 1..5),
    ) {
        let keys = ["a", "b", "c"];
        let line = |cells: Vec<&str>| {
            let inner = cells.join(&format!("{padding}|{padding}"));
            let is_bare = !is_piped && cells.len() > 1 && !cells.contains(&"");
            if is_bare { inner } else { format!("|{padding}{inner}{padding}|") }
        };
        let mut lines = vec![line(keys.to_vec()), line(vec![rule; 3])];
        lines.extend(rows.iter().map(|row| line(row.iter().map(|cell| cell.0).collect())));
        lines.extend(below.iter().map(|line| line.to_string()));
        let row_of = |cell: &dyn Fn(usize) -> Option<String>| -> Value {
            Map::from_iter((0..3).map(|at| (keys[at], read_freely(&cell(at).unwrap_or_default())))).into()
        };
        let mut model: Vec<_> = rows.iter().map(|row| row_of(&|at| Some(row.get(at)?.1.into()))).collect();
        let mut node = document(&lines, margin, line_end);
        for (choice, place, column, text) in pokes {
            let (key, at) = (keys[column], place.index(model.len().max(1)));
            let row = row_of(&|at| (at == column).then(|| as_read(&text)));
            let given = Value::from(map! {key => &*text});
            let (request, value, lines) = match (choice, model.get_mut(at)) {
                (0, _) | (_, None) => { model.push(row); ("append s.rows".into(), given, 0) }
                (1, _) => { model.insert(0, row); ("prepend s.rows".into(), given, 0) }
                (2, _) => { model.remove(at); (format!("delete s.rows[{at}]"), Value::Null, 1) }
                (4 | 5, Some(Value::Map(old))) => {
                    old.insert(key, read_freely(&as_read(&text)));
                    (format!("set s.rows[{at}].{key}"), text.into(), 1)
                }
                (_, Some(old)) => { *old = row; (format!("set s.rows[{at}]"), given, 1) }
            };
            node = check(&node, &request, value, &model, lines);
        }
    }

    #[test]
    fn a_poke_of_a_list_reads_back_and_changes_nothing_else(
        items in prop::collection::vec((select(vec!["a", "*b* `c`", "\\# 漢", "d\n@e"]), any::<bool>()), 1..4),
        (marker, is_loose, are_tasks) in (select(vec!["- ", "*   ", "9. ", "1) "]), any::<bool>(), any::<bool>()),
        (margin, line_end) in (select(MARGINS), select(vec!["\n", "\r\n"])),
        pokes in prop::collection::vec((0..5, any::<Index>(), new_text()), 1..5),
    ) {
        let (name, mark) = if are_tasks { ("s.tasks", "[ ] ") } else { ("s.items", "") };
        let entry = |text: &str, done: bool| match are_tasks {
            true => map! {"text" => text, "done" => done}.into(),
            false => Value::from(text),
        };
        // Each entry of the model, and whether it is a child of the one before.
        let (mut model, mut lines) = (Vec::new(), Vec::new());
        let indent = " ".repeat(marker.len());
        for (text, has_child) in items {
            lines.extend((is_loose && !lines.is_empty()).then(String::new));
            lines.extend(format!("{marker}{mark}{text}").replace('@', &indent).lines().map(String::from));
            lines.extend(has_child.then(|| format!("{indent}+ [X] child")));
            let text = text.replace("\n@", " ");
            model.push((entry(if are_tasks { &text } else { text.trim_start_matches('\\') }, false), false));
            model.extend((has_child && are_tasks).then(|| (entry("child", true), true)));
        }
        let mut node = document(&lines, margin, line_end);
        // An empty item can't hold children in every layout.
        for (choice, place, text) in pokes.into_iter().filter(|poke| !as_read(&poke.2).is_empty()) {
            let (at, read) = (place.index(model.len().max(1)), as_read(&text));
            let done = model.get(at).is_some_and(|it| it.0.get("done") == Some(&true.into()));
            let (request, value, lines) = match choice {
                _ if choice == 0 || model.is_empty() => {
                    model.push((entry(&read, false), false));
                    (format!("append {name}"), text.into(), 0)
                }
                1 => { model.insert(0, (entry(&read, false), false)); (format!("prepend {name}"), text.into(), 0) }
                2 => {
                    model.remove(at);
                    if model.get(at).is_some_and(|it| it.1) { model.remove(at); }
                    (format!("delete {name}[{at}]"), Value::Null, 4)
                }
                3 if are_tasks => {
                    model[at].0 = entry(model[at].0.get("text").unwrap().as_str().unwrap(), !done);
                    (format!("set {name}[{at}].done"), (!done).into(), 1)
                }
                _ => { model[at].0 = entry(&read, done); (format!("set {name}[{at}]"), text.into(), 2) }
            };
            let values: Vec<_> = model.iter().map(|it| it.0.clone()).collect();
            node = check(&node, &request, value, &values, lines);
        }
    }

    #[test]
    fn a_tasks_mark_and_suffix_stay_with_it(
        tasks in prop::collection::vec((
            select(vec![" ", "x", "X", "-", "/", "!", "?", "★"]),
            select(vec!["", " ^k3x9", "\n  due:: friday", " ^a\n  id:: 7\n  [b:: c]", " %% old\n- [ ] no\n%%"]),
        ), 1..5),
        has_comment in any::<bool>(),
        (place, text) in (any::<Index>(), "[a-z]{1,4}( [a-z#]{1,4})?"),
    ) {
        let written = |tasks: &[(&str, &str, &str)]| {
            let mut lines: Vec<_> = tasks.iter().map(|(mark, words, suffix)| format!("- [{mark}] {words}{suffix}")).collect();
            lines.extend(COMMENT.iter().filter(|_| has_comment).map(|line| line.to_string()));
            document(&lines, "", "\n")
        };
        let tasks: Vec<_> = tasks.iter().zip(["A", "B", "C", "D"]).map(|(it, words)| (it.0, words, it.1)).collect();
        let (old, at) = (written(&tasks), place.index(tasks.len()));
        let after = |request: String| old.edit(&edit(&request)).unwrap().node.text().to_owned();
        let with = |task| {
            let mut tasks = tasks.clone();
            tasks[at] = task;
            written(&tasks).text().to_owned()
        };
        let (mark, words, suffix) = tasks[at];
        let is_done = "xX-".contains(mark);
        let mut expected = map! {"text" => words, "done" => is_done};
        expected.extend((!" xX".contains(mark)).then_some(("mark", mark)));
        let mut all = stored(&old, "s.tasks").unwrap().as_list().unwrap().to_vec();
        prop_assert_eq!((all.len(), &all[at]), (tasks.len(), &Value::from(expected)));

        prop_assert_eq!(after(format!("set s.tasks[{at}].text={text}")), with((mark, &text, suffix)));
        let ticked = if is_done { mark } else { "x" };
        prop_assert_eq!(after(format!("set s.tasks[{at}].done=true")), with((ticked, words, suffix)));
        all.reverse();
        let reversed = written(&Vec::from_iter(tasks.iter().rev().copied()));
        prop_assert_eq!(after(format!("set s.tasks:={}", Value::from(all))), reversed.text());
    }

    #[test]
    fn a_comment_hides_whatever_it_holds(
        lines in prop::collection::vec(select(vec![
            "", "## config", "- [ ] a", "a | b\n-|-", "```lua[execute=true]\nx = '%%'\n```", "[[a]] #b ${c:d}", "é ?>", "> q",
        ]), 0..6),
        opening in select(vec!["%%", "Words %%", "%% why"]),
    ) {
        let node = node(&format!("## s\n\n{opening}\n{}\n%%\n\n## t\n", lines.join("\n")));
        let links = node.links();
        prop_assert_eq!(node.outline().as_list().unwrap().len(), 2);
        prop_assert!(links.links.is_empty() && links.peeks.is_empty() && node.tags().is_empty());
        let shown: String = node.public_pieces(node.body()).unwrap().iter().map(Piece::unescaped).collect();
        prop_assert_eq!(shown.replace("Words ", ""), "## s\n\n\n\n## t\n");
    }

    #[test]
    fn a_selector_is_read_as_it_is_shown(key in generate::text(), text in generate::text(), is_part in any::<bool>()) {
        let mut path = Path::parse("s").unwrap();
        path.steps.push(Step::Match(crate::formats::Selector { key, text, is_part }.into()));
        prop_assert_eq!(Path::parse(&path.to_string()), Ok(path));
    }
}
