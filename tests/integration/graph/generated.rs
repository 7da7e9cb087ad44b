//! Properties of generated vaults.

use proptest::prelude::*;
use proptest::sample::{Index, select as one_of, subsequence};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;

/// Few names in few folders, so that links are often ambiguous and moves often capture them.
const SLUGS: [&str; 14] = [
    "plan",
    "a/plan",
    "a/b/plan",
    "c/Plan",
    "my note",
    "a/my-note",
    "c/my note",
    "café",
    "a/b/café",
    "x (1)",
    "c/x (1)",
    "At 9:15",
    "a/2027",
    "2027",
];

/// A link, with `@` for its name and `%` for a path, and whether it takes any spelling of a name.
const FORMS: [(&str, bool); 9] = [
    ("[[@]]", true),
    ("![[@#Part|text]]", true),
    ("| a |\n|---|\n| [[@\\|text]] |", true),
    ("[text](%.md)", true),
    ("- [*text*](%.md#part 'title')", true),
    ("> [text](<%.md>)", true),
    ("{{include:@}}", false),
    ("```graphnode:@:part\n```", false),
    ("## South\n```yaml\nslots: ['@']\n```", false),
];

/// Which form, to which note, and in which spelling.
type Link = (Index, Index, u8);

fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        max_shrink_iters: 40,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let passes = |value| {
        test(value);
        Ok(())
    };
    runner.run(&strategy, passes).unwrap();
}

/// What stands before a link's target, the target, and what stands after it.
fn written(from: &str, (form, to, spelling): &Link) -> [String; 3] {
    let ((form, is_loose), slug) = (*form.get(&FORMS), *to.get(&SLUGS));
    let name = slug.rsplit('/').next().unwrap();
    let target = match spelling {
        0 if is_loose => name.to_owned(),
        1 if is_loose => name.to_uppercase(),
        2 if is_loose => "../".repeat(from.matches('/').count()) + slug,
        3 if is_loose => format!("/{slug}"),
        _ => slug.to_owned(),
    };
    let (before, after) = form.split_once(['@', '%']).unwrap();
    let target = match form.contains('%') {
        true => target.replace(' ', "%20").replace(':', "%3A"),
        false => target,
    };
    [
        format!("The plan.\n\n{before}"),
        target,
        format!("{after}\n\n`[[plan]]`\n\n"),
    ]
}

#[test]
fn after_any_move_links_lead_where_they_did_and_moving_back_restores_every_file() {
    let links = prop::collection::vec((any::<Index>(), any::<Index>(), 0..5_u8), 0..7);
    let notes = prop::collection::vec((links, one_of(&["\n", "\r\n"][..])), SLUGS.len());
    let vaults = (
        subsequence(&SLUGS[..], 5..11),
        notes,
        any::<(Index, Index)>(),
    );
    check(60, vaults, |(slugs, notes, (old, new))| {
        let project = Project::new();
        let mut frames = BTreeMap::new();
        for (slug, (links, line_end)) in slugs.iter().zip(&notes) {
            let parts = links
                .iter()
                .map(|link| written(slug, link).map(|it| it.replace('\n', line_end)));
            let parts = Vec::from_iter(parts);
            project.node(slug, parts.concat().concat());
            frames.insert(*slug, parts);
        }
        let free = Vec::from_iter(SLUGS.into_iter().filter(|slug| !slugs.contains(slug)));
        let (old, new) = (*old.get(&slugs), *new.get(&free));
        let renamed = |slug: &str| (if slug == old { new } else { slug }).to_owned();
        let sql = "select slug, line, target from graph.links where not broken";
        let (before, links_before) = (files(&project), select(&project, sql));

        project.command("mv").arg(old).arg(new).run().success();
        let links_after = select(&project, sql);
        for link in links_before.as_array().unwrap() {
            let [slug, target] = [0, 2].map(|at| renamed(link[at].as_str().unwrap()));
            let link = json!([slug, link[1], target]);
            assert!(
                links_after.as_array().unwrap().contains(&link),
                "{old} to {new}: {link} {:#?}",
                files(&project)
            );
        }
        for (slug, parts) in frames {
            let frame = |[before, _, after]: &[String; 3]| {
                [regex::escape(before), regex::escape(after)].join("[^\r\n]+")
            };
            let pattern = format!("^{}$", String::from_iter(parts.iter().map(frame)));
            let text = project.read(&format!("nodes/{}.md", renamed(slug)));
            assert!(
                regex::Regex::new(&pattern).unwrap().is_match(&text),
                "{text}"
            );
        }
        project.command("mv").arg(new).arg(old).run().success();
        // A broken link that the new name has mended follows its note like any other.
        if links_after.as_array().unwrap().len() == links_before.as_array().unwrap().len() {
            assert_eq!(files(&project), before);
        }
    });
}

const HEADINGS: [&str; 15] = [
    "Meeting",
    "Meeting",
    "meeting!",
    "Meeting~1",
    "Meeting 2",
    "Tasks",
    "tasks",
    "",
    "Content",
    "config",
    "v1.2",
    "At 9:15",
    "C++",
    "🙂",
    "Notes {#meeting}",
];

/// Each `@` starts a task.
const BODIES: [&str; 8] = [
    "",
    "```lua[execute=true]\nerror('ran')\n```\n- [ ] @\n",
    "- [ ] @\n",
    "1. [/] @\n   - [ ] @ `code`\n",
    "> - [ ] @ ^id\n\nWords.\n\n* [ ] @\n",
    "```yaml\ntasks: [a]\n```\n- [ ] @\n",
    "```text[tasks]\n- [ ] An example\n```\n- [ ] @\n",
    "```tasks\nnot done\n```\n- [ ] @\n",
];

#[test]
fn every_task_has_an_address_that_can_be_peeked_and_ticked() {
    let project = Project::new();
    let server = project.serve("");
    let section = (1..4_usize, one_of(&HEADINGS[..]), one_of(&BODIES[..]));
    let notes = (
        one_of(&SLUGS[..]),
        one_of(&BODIES[..]),
        prop::collection::vec(section, 0..7),
    );
    check(100, notes, |(slug, start, sections)| {
        let section = |(level, words, body): &(usize, &str, &str)| {
            format!("\n{} {words}\n{body}", "#".repeat(*level))
        };
        let text = String::from_iter(
            [format!("Words.\n\n{start}")]
                .into_iter()
                .chain(sections.iter().map(section)),
        );
        let numbered = text.split_inclusive('@').enumerate();
        let text = String::from_iter(
            numbered.map(|(number, part)| part.replace('@', &format!("t{number}"))),
        );
        project.node(slug, &text);
        let tasks = query(
            &server,
            &format!("select address, text from graph.tasks where slug = '{slug}'"),
        );
        let tasks = tasks.as_array().unwrap();
        assert_eq!(tasks.len(), text.matches("] t").count(), "{text}");
        for task in tasks {
            let path = task[0]
                .as_str()
                .unwrap()
                .strip_prefix(&format!("{slug}:"))
                .unwrap();
            let peeked = server.get(&format!(
                "/api/peek/{}?path={}",
                encoded(slug).replace("%2F", "/"),
                encoded(path)
            ));
            assert_eq!(
                peeked.json()["value"]["text"],
                task[1],
                "{path} in {text}: {}",
                peeked.body
            );
            let poke = json!({"path": format!("{path}.done"), "value": true});
            let poked = server.post(
                &format!("/api/poke/{}", encoded(slug).replace("%2F", "/")),
                poke,
            );
            assert_eq!(poked.status, 200, "{path} in {text}: {}", poked.body);
        }
        let ticked = text.replace("[ ] t", "[x] t").replace("[/] t", "[x] t");
        assert_eq!(project.read(&format!("nodes/{slug}.md")), ticked);
    });
}
