//! What must hold for any input. The fuzzer searches with these, and `cargo test` replays `inputs/`.
//!
//! This file is a module of the library, since it needs private items.

use std::ops::Range;
use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::formats::{Step, Tape, descend, json, yaml};
use crate::node::interpolation::Mark;
use crate::node::{Address, Edit, Node, Operation, Parameter, Path, Piece, Place};
use crate::runtime::Call;
use crate::{ErrorKind, Limits, Map, Options, Result, Runtime, Value};

/// Panics if the input shows a fault.
pub type Property = fn(&[u8]);

/// Each has a folder of the same name in `inputs/`.
pub const TARGETS: [(&str, Property); 6] = [
    ("address", address),
    ("json", json_path),
    ("markdown", markdown_editor),
    ("node", node_parser),
    ("pattern", lua_pattern),
    ("yaml", yaml_editor),
];

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzz");

/// An input's parts, between lines of `%%`. Missing ones are empty.
fn parts<const N: usize>(mut input: &[u8]) -> [&[u8]; N] {
    std::array::from_fn(|index| {
        let end = memchr::memmem::find(input, b"\n%%\n").filter(|_| index + 1 < N);
        let (part, rest) = input.split_at(end.unwrap_or(input.len()));
        input = rest.get(4..).unwrap_or_default();
        part
    })
}

/// Small, so that a few aliases reach them quickly.
fn limits() -> Limits {
    Limits {
        output_size: 1 << 16,
        ..Limits::default()
    }
}

fn parse(bytes: &[u8]) -> Result<Node> {
    Node::parse("n", bytes, &limits(), crate::engines::dialect)
}

/// The node after a poke, as the next process would read it. `None` if the poke is refused.
fn poke(
    node: &Node,
    path: &Path,
    operation: Operation,
    value: Parameter,
    raw: bool,
) -> Option<Node> {
    let edit = Edit {
        path: path.clone(),
        operation,
        value,
        create: true,
        if_value: None,
        raw,
    };
    let edited = node.edit(&edit).ok()?.node;
    let saved = parse(&edited.to_bytes()).expect("a saved node can be read");
    assert_eq!(saved.text(), edited.text());
    for (fence, remembered) in saved.fences().iter().zip(edited.fences()) {
        let read = saved.data(fence).ok().map(|data| data.value);
        assert_eq!(read, edited.data(remembered).ok().map(|data| data.value));
    }
    Some(saved)
}

/// The data at a path, as it is stored. `None` for prose and code.
fn stored(node: &Node, path: &Path) -> Option<Value> {
    let (root, rest): (Value, _) = match node.locate(path).ok()? {
        Place::Config(rest) => (node.config().ok()?.value.clone().into(), rest),
        Place::Fence { fence, rest, .. } if ["yaml", "json"].contains(&&*fence.type_name) => {
            (node.data(fence).ok()?.value.clone(), rest)
        }
        _ => return None,
    };
    descend(&root, &rest).ok().cloned()
}

/// A span as it is written, or with its escapes undone.
fn joined(node: &Node, span: Range<usize>, unescapes: bool) -> String {
    let texts = node.pieces(span).into_iter().map(|piece| match piece {
        _ if unescapes => piece.unescaped(),
        Piece::Text(written)
        | Piece::Metadata(written)
        | Piece::Mark { written, .. }
        | Piece::Fence { written, .. } => written,
    });
    texts.collect()
}

/// The substitutions and includes of the prose, and the source of all that runs.
fn live_parts(node: &Node) -> Vec<&str> {
    let pieces = node.pieces(node.body()).into_iter();
    let live = pieces.filter_map(|piece| match piece {
        Piece::Mark { mark, written, .. } => {
            matches!(mark, Mark::Address(_) | Mark::Include { .. }).then_some(written)
        }
        Piece::Fence { fence, .. } if fence.runnable => Some(fence.body.as_str()),
        _ => None,
    });
    live.collect()
}

/// Input: a file.
fn node_parser(input: &[u8]) {
    let node = match parse(input) {
        Ok(node) => node,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::BadNode),
    };
    let text = node.text();
    assert_eq!(node.to_bytes(), input);
    assert_eq!(joined(&node, 0..text.len(), false), text);

    let last_line = text.split('\n').count();
    let mut done = node.body().start;
    for fence in node.fences() {
        assert!(fence.span.start >= done);
        assert!(text[fence.span.clone()].contains(['`', '~']));
        assert_eq!(fence.line, text[..fence.span.start].split('\n').count());
        done = fence.span.end;
        if let Err(error) = node.data(fence) {
            let lines = fence.line..=last_line + 1;
            assert!(lines.contains(&error.line().unwrap()), "{error}");
        }
    }
    for name in text.split_whitespace().take(20) {
        if let Ok(span) = node.section_span(name) {
            assert_eq!(joined(&node, span.clone(), false), text[span]);
        }
    }
    let _must_not_panic = (node.links(), node.template(), node.input_schema());
    let _must_not_panic = (node.metadata(), node.config(), node.entry("fetch"));
}

/// Input: an address.
fn address(input: &[u8]) {
    static NODE: LazyLock<Node> =
        LazyLock::new(|| parse(include_bytes!("inputs/node/everything")).unwrap());
    let read = |text: &str| {
        let (slug, path) = crate::node::split_address(text, |_| false);
        Address::new(slug, path)
    };
    let address = match read(&String::from_utf8_lossy(input)) {
        Ok(address) => address,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::BadRequest),
    };
    assert_eq!(read(&address.to_string()).as_ref(), Ok(&address));
    let mut components = std::path::Path::new(&address.slug).components();
    assert!(components.all(|part| matches!(part, std::path::Component::Normal(_))));

    // A poke and a peek take a path to the same place.
    let (path, new) = (&address.path, Value::from("new"));
    if let Some(edited) = poke(
        &NODE,
        path,
        Operation::Set,
        Parameter::Value(new.clone()),
        true,
    ) {
        assert!(edited.locate(path).is_ok(), "{}", edited.text());
        if stored(&NODE, path).is_some() {
            assert_eq!(stored(&edited, path), Some(new), "{}", edited.text());
        }
    }
}

/// Input: `OPERATION PATH`, the new text, and a file.
fn markdown_editor(input: &[u8]) {
    let [request, text, file] = parts(input);
    let (request, text) = (
        String::from_utf8_lossy(request),
        String::from_utf8_lossy(text),
    );
    let (operation, path) = request.split_once(' ').unwrap_or(("set", &request));
    let operation = Operation::from_name(operation).unwrap_or_default();
    let (Ok(path), Ok(old)) = (Path::parse(path), parse(file)) else {
        return;
    };
    let Some(new) = poke(
        &old,
        &path,
        operation,
        Parameter::Text(text.to_string()),
        false,
    ) else {
        return;
    };
    let outcome = new.text();
    if !new.changes_code_of(&old) {
        assert_eq!(live_parts(&new), live_parts(&old), "{outcome:?}");
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = text.trim_start_matches('\u{feff}');
    match old.locate(&path) {
        _ if operation == Operation::Delete => {}
        Ok(Place::Markdown(span)) => {
            let (before, after) = (&old.text()[..span.start], &old.text()[span.end..]);
            assert!(outcome.starts_with(before.trim_end()), "{outcome:?}");
            assert!(outcome.ends_with(after.trim_start()), "{outcome:?}");
            // Headings are moved down, and a fence may give the section a value.
            let is_prose = !text.contains(['#', '=', '-', '~']) && !text.contains("```");
            if is_prose && operation == Operation::Set {
                let Ok(Place::Markdown(span)) = new.locate(&path) else {
                    panic!("the section is gone from {outcome:?}");
                };
                assert_eq!(joined(&new, span, true).trim(), text.trim(), "{outcome:?}");
            }
        }
        Ok(Place::Fence { fence, rest, .. }) if rest.is_empty() && fence.type_name == "lua" => {
            assert_eq!(old.fences().len(), new.fences().len());
            for (was, is) in old.fences().iter().zip(new.fences()) {
                assert_eq!(was.info, is.info);
                if was.line != fence.line {
                    assert_eq!(was.body, is.body);
                } else if operation == Operation::Set && !fence.substitutes_text() {
                    assert_eq!(is.body.trim_end_matches('\n'), text.trim_end_matches('\n'));
                }
            }
        }
        _ => {}
    }
}

/// Input: a byte each to choose the operation, the place and the fence, followed by a key; the new
/// value; and a document.
fn yaml_editor(input: &[u8]) {
    const FENCES: [(&str, &str); 4] = [
        ("~~~~yaml", ""),
        ("~~~~json", ""),
        ("> ~~~~yaml", "> "),
        ("1. ~~~~yaml", "   "),
    ];
    const BEFORE: &str = "# Title\n\n## data\n\n";
    const AFTER: &str = "\nProse.\n## config\n```yaml\nother: 1\n```\n";

    let [[operation, place, fence, key @ ..], value, document] = parts(input) else {
        return;
    };
    let [key, value, document] = [key, value, document].map(String::from_utf8_lossy);
    let value = yaml::parse(&value, &limits()).unwrap_or_else(|_| value.as_ref().into());
    assert_eq!(
        yaml::parse(&yaml::to_string(&value), &limits()).as_ref(),
        Ok(&value)
    );
    if document.contains("~~~~") || document.contains(['\r', '\0']) {
        return;
    }

    let (opening, margin) = FENCES[usize::from(*fence) % FENCES.len()];
    let lines: String = document
        .lines()
        .flat_map(|line| [margin, line, "\n"])
        .collect();
    let old =
        parse(format!("{BEFORE}{opening}[it]\n{lines}{margin}~~~~\n{AFTER}").as_bytes()).unwrap();
    let Some(mut model) = stored(&old, &path_to(&[])) else {
        return;
    };
    let mut places = places_in(&model);
    let mut steps = places.swap_remove(usize::from(*place) % places.len());
    let (operation, replaced) = apply(&mut model, &mut steps, *operation, &key, value.clone());
    let Some(new) = poke(
        &old,
        &path_to(&steps),
        operation,
        Parameter::Value(value),
        true,
    ) else {
        return;
    };

    let outcome = new.text();
    assert!(
        outcome.starts_with(BEFORE) && outcome.ends_with(AFTER),
        "{outcome}"
    );
    let read = stored(&new, &path_to(&[])).expect(outcome);
    // An alias follows its anchor, and a deletion may uncover a merged key.
    if !document.contains('*') && !document.contains("<<") {
        assert_eq!(read, model, "{outcome}");
        if replaced.as_list().is_none()
            && replaced.as_map().is_none()
            && operation != Operation::Delete
        {
            assert_eq!(comments(&new), comments(&old), "{outcome}");
        }
    } else if operation != Operation::Delete {
        assert_eq!(descend(&read, &steps), descend(&model, &steps), "{outcome}");
    }
}

fn path_to(steps: &[Step]) -> Path {
    let written = steps.iter().map(|step| match step {
        Step::Key(key) => format!("[{}]", Value::from(key.as_str())),
        Step::Index(index) => format!("[{index}]"),
        Step::Match(selector) => selector.to_string(),
    });
    Path::parse(&format!("it{}", written.collect::<String>())).unwrap()
}

fn places_in(value: &Value) -> Vec<Vec<Step>> {
    let children: Vec<_> = match value {
        Value::List(items) => (0..).map(Step::Index).zip(items).collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, item)| (Step::Key(key.into()), item))
            .collect(),
        _ => Vec::new(),
    };
    let mut places = vec![Vec::new()];
    for (step, child) in children {
        let below = places_in(child).into_iter();
        places.extend(below.map(|rest| [vec![step.clone()], rest].concat()));
    }
    places
}

fn at<'v>(value: &'v mut Value, steps: &[Step]) -> &'v mut Value {
    steps.iter().fold(value, |value, step| match (value, step) {
        (Value::List(items), Step::Index(index)) => &mut items[*index],
        (Value::Map(map), Step::Key(key)) => map.get_mut(key).unwrap(),
        _ => unreachable!(),
    })
}

/// Makes a change that suits the place, and gives its operation and the value that it replaced.
fn apply(
    model: &mut Value,
    steps: &mut Vec<Step>,
    choice: u8,
    key: &str,
    new: Value,
) -> (Operation, Value) {
    if let (3, Some((last, parents))) = (choice % 4, steps.split_last()) {
        match (at(model, parents), last) {
            (Value::List(items), Step::Index(index)) => drop(items.remove(*index)),
            (Value::Map(map), Step::Key(key)) => drop(map.remove(key)),
            _ => unreachable!(),
        }
        return (Operation::Delete, Value::Null);
    }
    match (choice % 4, at(model, steps)) {
        (1, Value::List(items)) => {
            items.push(new);
            (Operation::Append, Value::Null)
        }
        (2, Value::List(items)) => {
            items.insert(0, new);
            (Operation::Prepend, Value::Null)
        }
        (1 | 2, Value::Map(map)) => {
            steps.push(Step::Key(key.into()));
            let replaced = map.get(key).cloned().unwrap_or_default();
            map.insert(key, new);
            (Operation::Set, replaced)
        }
        (_, place) => (Operation::Set, std::mem::replace(place, new)),
    }
}

/// Those of the first fence, sorted.
fn comments(node: &Node) -> Vec<String> {
    let options = granit_parser::options! { emit_comments: true };
    let events = granit_parser::Parser::new_from_str_with_options(&node.fences()[0].body, options);
    let comments = events
        .map_while(|event| event.ok())
        .filter_map(|(event, _)| match event {
            granit_parser::Event::Comment { value, .. } => Some(value.trim().to_owned()),
            _ => None,
        });
    let mut comments: Vec<_> = comments.collect();
    comments.sort();
    comments
}

/// Calls a fence of `nodes/`.
fn call(call: Call<'_>) -> Result<Value> {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Runtime::new(Options::new(format!("{FOLDER}/nodes"))));
    static TOKIO: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().build().unwrap()
    });
    TOKIO.block_on(call.run(&RUNTIME))?.try_into_data()
}

fn call_with(target: &str, params: Map) -> Result<Value> {
    call(Call::new(target, Parameter::all_of(params)))
}

/// Input: a pattern, a subject, a replacement, and a byte for the position to start from.
fn lua_pattern(input: &[u8]) {
    let [pattern, subject, template, start] = parts(input);
    let start = start
        .first()
        .map_or(1, |byte| i64::from(*byte) - i64::from(b'0'));
    // Nothing stops the reference's matcher, so its work must be bounded.
    let work = pattern.iter().map(|byte| match byte {
        b'*' | b'+' | b'-' => subject.len() as f64 + 1.0,
        b'?' => 2.0,
        _ => 1.0,
    });
    if work.product::<f64>() * subject.len() as f64 > 1e5 {
        return;
    }

    // One fence, run in the sandbox and by the `lua5.4` program.
    let texts = [
        ("pattern", pattern),
        ("subject", subject),
        ("template", template),
    ];
    let lists = texts.map(|(name, text)| {
        let bytes: Vec<_> = text.iter().map(u8::to_string).collect();
        format!("{name} = {{{}}}", bytes.join(","))
    });
    let node = parse(include_bytes!("nodes/pattern.md")).unwrap();
    let (lists, fence) = (lists.join(","), &node.fences()[0].body);
    let script = format!("config = {{start = {start}, {lists}}} {fence} io.write(result)");
    let reference = Command::new("lua5.4").args(["-e", &script]).output();
    let reference = reference.expect("this needs `lua5.4`, which `tests/run` installs");
    assert!(reference.status.success(), "{reference:?}");
    let theirs = String::from_utf8(reference.stdout).unwrap();
    let mut config = map! {"start" => start};
    for (name, text) in texts {
        config.insert(
            name,
            Value::from_iter(text.iter().map(|byte| Value::Int((*byte).into()))),
        );
    }
    assert_eq!(call_with("pattern", config), Ok(theirs.into()));
}

/// Input: JSON.
fn json_path(input: &[u8]) {
    // As text, so that the order of keys and the sign of zero count.
    let theirs = serde_json::from_slice::<Value>(input);
    match (json::parse(input, limits().nesting), theirs) {
        (Ok(ours), Ok(theirs)) => assert_eq!(ours.to_string(), theirs.to_string()),
        // serde_json rounds such an integer to a float.
        (Err(ours), Ok(_)) => assert!(ours.message().contains("64-bit"), "{ours}"),
        (_, Err(_)) => {}
    }

    let decoded = call_with("json", map! {"encoded" => BASE64_STANDARD.encode(input)});
    let value = match json::parse(input, limits().nesting) {
        Ok(value) => value,
        Err(error) => return assert_eq!(decoded.unwrap_err().message(), error.message()),
    };
    // The value must fit inside a body and a result.
    if json::parse(input, limits().nesting - 2).is_err() {
        return;
    }
    let built = call_with("json", map! {"value" => value.clone()}).unwrap();
    assert_eq!(decoded.as_ref(), Ok(&built));
    assert_eq!(built.get("value"), Some(&value));

    let text = input.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(input);
    let body = [b"{\"value\":", text, b"}"].concat();
    let tape = Tape::parse(&body, limits().nesting, usize::MAX).unwrap();
    let mut with_body = Call::new("json", Vec::new());
    with_body.body = Some(&tape);
    assert_eq!(call(with_body), Ok(built));
}

#[test]
fn every_kept_input_passes() {
    for (name, property) in TARGETS {
        let files = std::fs::read_dir(format!("{FOLDER}/inputs/{name}")).unwrap();
        for path in files.map(|file| file.unwrap().path()) {
            // Shown if the property fails.
            println!("{}", path.display());
            property(&std::fs::read(path).unwrap());
        }
    }
}
