//! Undo against a model, on generated files that are full of equal values.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::rig::*;

const GROUPS: [&str; 4] = ["mon", "tue", "wed", "thu"];
const NAMES: [&str; 4] = ["kale", "leek", "bean", "corn"];

/// Named flags in named groups, each in the order of the file.
type Model = Vec<(&'static str, Vec<(&'static str, bool)>)>;

/// One way to keep a model in a file.
#[derive(Clone, Copy, Debug)]
enum Layout {
    YamlLists,
    YamlMaps,
    JsonLists,
    Tasks,
    Tables,
    Prose,
}

impl Layout {
    fn text(self, model: &Model) -> String {
        let entry = |(name, flag): &(&str, bool)| match self {
            Self::YamlLists => format!("  - name: {name}\n    wet: {flag}\n"),
            Self::YamlMaps => format!("  {name}:\n    wet: {flag}\n"),
            Self::JsonLists => format!("{{\"name\": \"{name}\", \"wet\": {flag}}}"),
            Self::Tasks => format!("- [{}] {name}\n", if *flag { 'x' } else { ' ' }),
            Self::Tables => format!("| {name} | {flag} |\n"),
            Self::Prose => format!("\n### {name}\n\nIt is {flag}.\n"),
        };
        let groups = model.iter().map(|(group, entries)| {
            let entries: Vec<_> = entries.iter().map(entry).collect();
            let (joined, all) = (entries.join(", "), entries.concat());
            match self {
                Self::YamlLists | Self::YamlMaps => format!("{group}:\n{all}"),
                Self::JsonLists => format!("\"{group}\": [{joined}]"),
                Self::Tasks => format!("\n## {group}\n\n{all}"),
                Self::Tables => format!("\n## {group}\n\n| crop | wet |\n|-|-|\n{all}"),
                Self::Prose => format!("\n## {group}\n{all}"),
            }
        });
        let groups: Vec<_> = groups.collect();
        match self {
            Self::YamlLists | Self::YamlMaps => {
                format!("## config\n```yaml\n{}```\n", groups.concat())
            }
            Self::JsonLists => format!("## config\n```json\n{{{}}}\n```\n", groups.join(",\n")),
            _ => format!("# Beds\n{}", groups.concat()),
        }
    }

    /// The poke that gives an entry a flag or deletes it. One that exists is at `index`.
    fn poke(self, group: &str, name: &str, index: Option<usize>, flag: Option<bool>) -> Value {
        let (list, field, new) = match self {
            Self::YamlLists | Self::JsonLists => (
                format!("config.{group}"),
                "wet",
                json!({"name": name, "wet": flag}),
            ),
            Self::Tasks => (
                format!("{group}.tasks"),
                "done",
                json!({"text": name, "done": flag}),
            ),
            Self::Tables => (
                format!("{group}.rows"),
                "wet",
                json!({"crop": name, "wet": flag}),
            ),
            Self::YamlMaps | Self::Prose => {
                return match (self, flag) {
                    (Self::Prose, None) => {
                        json!({"path": format!("{group}.{name}"), "op": "delete"})
                    }
                    (Self::Prose, Some(flag)) => {
                        json!({"path": format!("{group}.{name}"), "value": format!("It is {flag}."), "create": true})
                    }
                    (_, None) => json!({"path": format!("config.{group}.{name}"), "op": "delete"}),
                    _ => json!({"path": format!("config.{group}.{name}.wet"), "value": flag}),
                };
            }
        };
        match (index, flag) {
            (None, _) => json!({"path": list, "op": "append", "value": new}),
            (Some(index), None) => json!({"path": format!("{list}[{index}]"), "op": "delete"}),
            (Some(index), _) => json!({"path": format!("{list}[{index}].{field}"), "value": flag}),
        }
    }
}

fn flag_at(model: &Model, group: &str, name: &str) -> Option<bool> {
    let (_, entries) = model.iter().find(|it| it.0 == group)?;
    Some(entries.iter().find(|it| it.0 == name)?.1)
}

/// The model with an entry set or removed. A new one goes in at `index`, or last.
fn with(model: &Model, group: &str, name: &'static str, flag: Option<bool>, index: usize) -> Model {
    let mut model = model.clone();
    for (_, entries) in model.iter_mut().filter(|it| it.0 == group) {
        match (entries.iter().position(|it| it.0 == name), flag) {
            (Some(at), Some(flag)) => entries[at].1 = flag,
            (Some(at), None) => drop(entries.remove(at)),
            (None, Some(flag)) => entries.insert(index.min(entries.len()), (name, flag)),
            (None, None) => {}
        }
    }
    model
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Poke,
    Delete,
    Undo,
    EditorSets,
    EditorRemoves,
    EditorReverses,
    EditorCopiesGroup,
}

/// An action, and the group, name and flag that it is about.
type Step = (Action, usize, usize, bool);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let action = prop_oneof![
        6 => Just(Action::Poke),
        2 => Just(Action::Delete),
        2 => Just(Action::Undo),
        2 => Just(Action::EditorSets),
        1 => Just(Action::EditorRemoves),
        1 => Just(Action::EditorReverses),
        1 => Just(Action::EditorCopiesGroup),
    ];
    prop::collection::vec((action, 0..12_usize, 0..NAMES.len(), any::<bool>()), 4..14)
}

/// The names that stand before an entry in its group, and those after it.
fn sides(model: &Model, group: &str, name: &str) -> [Vec<&'static str>; 2] {
    let (_, entries) = model.iter().find(|it| it.0 == group).unwrap();
    let names: Vec<_> = entries.iter().map(|it| it.0).collect();
    let mut parts = names.split(|it| *it == name);
    [(); 2].map(|()| parts.next().unwrap_or_default().to_vec())
}

/// Each undo must be `stale` if its own entry was changed, and else change that entry alone. It
/// may also be `stale` if the entry was deleted meanwhile, or has passed another in a list.
fn check_story(project: &Project, server: &Server, slug: &str, layout: Layout, steps: &[Step]) {
    let entries = vec![(NAMES[0], false), (NAMES[1], false), (NAMES[2], false)];
    let mut model: Model = vec![(GROUPS[0], entries.clone()), (GROUPS[1], entries)];
    let read = || project.read(&format!("nodes/{slug}.md"));
    project.node(slug, layout.text(&model));
    let (mut pokes, mut deleted_by) = (BTreeMap::new(), BTreeMap::new());
    let undo_the_rest = steps.iter().map(|step| (Action::Undo, step.1, 0, false));
    for (action, number, name, flag) in steps.iter().copied().chain(undo_the_rest) {
        let (at, name) = (number % model.len(), NAMES[name]);
        let (group, index) = (model[at].0, model[at].1.iter().position(|it| it.0 == name));
        let old = flag_at(&model, group, name);
        match action {
            // The first name stays, so that no group is ever empty.
            Action::Delete | Action::EditorRemoves if name == NAMES[0] || old.is_none() => {}
            Action::Poke | Action::Delete => {
                let new = matches!(action, Action::Poke).then(|| old.map_or(flag, |old| !old));
                let poke = layout.poke(group, name, index, new);
                server
                    .post(&format!("/api/poke/{slug}"), poke)
                    .field("etag");
                model = with(&model, group, name, new, usize::MAX);
                let history = server.get(&format!("/api/history?slug={slug}&limit=1"));
                let id = history.field("history")[0]["id"].as_i64().unwrap();
                pokes.insert(id, (group, name, old, new, sides(&model, group, name)));
                deleted_by.extend(new.is_none().then_some(((group, name), id)));
            }
            Action::Undo if pokes.is_empty() => {}
            Action::Undo => {
                let id = *pokes.keys().nth(number % pokes.len()).unwrap();
                let (group, name, old, new, [before, after]) = pokes.remove(&id).unwrap();
                let [now_before, now_after] = sides(&model, group, name);
                let has_passed = before.iter().any(|it| now_after.contains(it))
                    || after.iter().any(|it| now_before.contains(it));
                let is_in_doubt = new.is_some()
                    && (has_passed && !matches!(layout, Layout::YamlMaps | Layout::Prose)
                        || deleted_by.get(&(group, name)).is_some_and(|by| *by > id));
                let reply = server.post(&format!("/api/undo/{slug}"), json!({"id": id}));
                let story =
                    format!("{layout:?}, {group}.{name} from {new:?} to {old:?} in {steps:?}");
                if flag_at(&model, group, name) != new {
                    assert_eq!(reply.status, 412, "{story}");
                } else if !is_in_doubt || reply.status != 412 {
                    assert_eq!(reply.status, 200, "{story}\n{}", read());
                    // Where in its group a deleted entry comes back is left open.
                    let mut models = (0..NAMES.len()).map(|at| with(&model, group, name, old, at));
                    let found = models.find(|it| is_alike(&layout.text(it), &read()));
                    model = found.unwrap_or_else(|| panic!("{story}\n{}", read()));
                }
            }
            _ => {
                match action {
                    Action::EditorSets => model = with(&model, group, name, Some(flag), number % 3),
                    Action::EditorRemoves => model = with(&model, group, name, None, 0),
                    Action::EditorReverses => model[at].1.reverse(),
                    _ => {
                        let copy = GROUPS
                            .get(model.len())
                            .map(|name| (*name, model[at].1.clone()));
                        model.splice(at..at, copy);
                    }
                }
                project.node(slug, layout.text(&model));
            }
        }
        assert!(
            is_alike(&layout.text(&model), &read()),
            "{layout:?}, {steps:?}\n{}",
            read()
        );
    }
}

/// A poke pads cells and spaces JSON in its own way, but every line must be where it belongs.
fn is_alike(one: &str, other: &str) -> bool {
    one.replace(' ', "") == other.replace(' ', "")
}

fn seeded_runner() -> TestRunner {
    let seeded = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    TestRunner::new_with_rng(Config::default(), seeded)
}

fn check_layout(layout: Layout) {
    let project = Project::new();
    let server = project.node("n", "").serve("");
    let mut runner = seeded_runner();
    for number in 0..30 {
        let steps = steps().new_tree(&mut runner).unwrap().current();
        check_story(&project, &server, &format!("n{number}"), layout, &steps);
    }
}

#[test]
fn in_yaml_lists() {
    check_layout(Layout::YamlLists);
}

#[test]
fn in_yaml_maps() {
    check_layout(Layout::YamlMaps);
}

#[test]
fn in_json_lists() {
    check_layout(Layout::JsonLists);
}

#[test]
fn in_tasks() {
    check_layout(Layout::Tasks);
}

#[test]
fn in_tables() {
    check_layout(Layout::Tables);
}

#[test]
fn in_prose() {
    check_layout(Layout::Prose);
}

/// Names recur among bills. No two have the same `serial`, which only some ledgers write down.
#[derive(Clone, Copy, Debug)]
struct Bill {
    name: &'static str,
    serial: usize,
    is_paid: bool,
}

#[derive(Clone, Copy, Debug)]
enum Ledger {
    Rows,
    YamlWithWords,
    YamlWithNumbers,
    Tasks,
}

impl Ledger {
    fn path(self) -> &'static str {
        match self {
            Self::Rows => "bills.rows",
            Self::Tasks => "bills.tasks",
            _ => "config.bills",
        }
    }

    fn record(self, bill: &Bill) -> Value {
        let Bill {
            name,
            serial,
            is_paid,
        } = *bill;
        match self {
            Self::Tasks => json!({"text": name, "done": is_paid}),
            Self::YamlWithNumbers => json!({"name": name, "week": serial, "done": is_paid}),
            _ => json!({"name": name, "week": format!("w{serial}"), "done": is_paid}),
        }
    }

    fn text(self, bills: &[Bill]) -> String {
        let line = |bill: &Bill| match self {
            Self::Rows => format!("| {} | w{} | {} |\n", bill.name, bill.serial, bill.is_paid),
            Self::Tasks => format!(
                "- [{}] {}\n",
                if bill.is_paid { 'x' } else { ' ' },
                bill.name
            ),
            _ => format!("  - {}\n", self.record(bill)),
        };
        let lines: String = bills.iter().map(line).collect();
        match self {
            Self::Rows => format!("## bills\n| name | week | done |\n|-|-|-|\n{lines}"),
            Self::Tasks => format!("## bills\n{lines}"),
            _ => format!("## config\n```yaml\nbills:\n{lines}```\n"),
        }
    }
}

/// Pays a bill, appends paid ones and deletes others, and undoes the payment. An editor takes part
/// only in a ledger whose words tell all bills apart.
fn check_look_alikes(ledger: Ledger) {
    let project = Project::new();
    let server = project.node("n", "").serve("");
    let (list, mut runner) = (ledger.path(), seeded_runner());
    let has_editor = matches!(ledger, Ledger::Rows | Ledger::YamlWithWords);
    let stories = (
        0..2_usize,
        prop::collection::vec((any::<(bool, bool)>(), 0..6_usize), 1..5),
    );
    let (mut undone, mut replaced) = (0, 0);
    for number in 0..80 {
        let (own, steps) = stories.new_tree(&mut runner).unwrap().current();
        let slug = format!("n{number}");
        let poke = |request| {
            server
                .post(&format!("/api/poke/{slug}"), request)
                .field("etag")
        };
        let bill = |name: usize, serial, is_paid| Bill {
            name: NAMES[name % 2],
            serial,
            is_paid,
        };
        let mut bills = vec![bill(0, 0, false), bill(1, 1, false)];
        project.node(&slug, ledger.text(&bills));
        poke(json!({"path": format!("{list}[{own}].done"), "value": true}));
        bills[own].is_paid = true;
        let history = server.get(&format!("/api/history?slug={slug}"));
        let id = history.field("history")[0]["id"].clone();
        for (serial, ((appends, by_editor), pick)) in (2..).zip(steps.iter().copied()) {
            let request = if appends || bills.len() == 1 {
                let new = bill(pick, serial, true);
                bills.push(new);
                json!({"path": list, "op": "append", "value": ledger.record(&new)})
            } else {
                let index = pick % bills.len();
                bills.remove(index);
                json!({"path": format!("{list}[{index}]"), "op": "delete"})
            };
            if by_editor && has_editor {
                project.node(&slug, ledger.text(&bills));
            } else {
                poke(request);
            }
        }
        let story = format!("{ledger:?}, bill {own}, {steps:?}");
        let reply = server.post(&format!("/api/undo/{slug}"), json!({"id": id}));
        match bills.iter().position(|bill| bill.serial == own) {
            Some(index) if reply.status == 200 => {
                bills[index].is_paid = false;
                undone += 1;
            }
            Some(_) => assert_eq!(reply.status, 412, "{story}"),
            None => {
                assert_eq!(reply.status, 412, "{story}");
                replaced += usize::from(bills.iter().any(|bill| bill.name == NAMES[own]));
            }
        }
        let expected: Value = bills.iter().map(|bill| ledger.record(bill)).collect();
        let found = project.json(&format!("peek {slug}:{list}")).field("value");
        assert_eq!(found, expected, "{story}");
    }
    assert!(
        undone >= 5 && replaced >= 5,
        "{undone} undone, {replaced} replaced"
    );
}

#[test]
fn no_row_is_taken_for_a_deleted_one() {
    check_look_alikes(Ledger::Rows);
}

#[test]
fn no_yaml_item_is_taken_for_a_deleted_one() {
    check_look_alikes(Ledger::YamlWithWords);
    check_look_alikes(Ledger::YamlWithNumbers);
}

#[test]
fn no_task_is_taken_for_a_deleted_one() {
    check_look_alikes(Ledger::Tasks);
}

#[test]
fn an_editors_look_alike_further_down_is_left_alone() {
    let bill = |name, serial, is_paid| Bill {
        name,
        serial,
        is_paid,
    };
    for ledger in [Ledger::Tasks, Ledger::YamlWithNumbers] {
        let project = Project::new();
        let other = bill("rent", 1, false);
        project.node("n", ledger.text(&[bill("gas", 0, false), other]));
        project
            .run(&format!("poke 'n:{}[0].done' true", ledger.path()))
            .success();
        let edited = ledger.text(&[other, bill("gas", 2, true)]);
        project.node("n", &edited).json("undo n").error("stale");
        assert_eq!(project.read("nodes/n.md"), edited);
    }
}
