//! Runs the examples of the README and of `docs/`, each page in a scratch folder of its own.
//!
//! - A fence with `file=PATH` in its info string is written to that path.
//! - In a `console` fence, a line that starts with `$ ` is run by `sh`, and goes on after a final
//!   `\`. The lines up to the next command are its standard output and then its standard error,
//!   `...` standing for anything.
//! - `$ moonfence serve … &` starts a server for the rest of the page, on a free port that stands in
//!   for 7778.
//! - A page that names `mqtt://127.0.0.1:1883` gets a broker, likewise on a free port.
//! - No other fence is run.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::rig::*;

const ADDRESSES: [&str; 2] = ["127.0.0.1:7778", "localhost:7778"];
const BROKER: &str = "mqtt://127.0.0.1:1883";

struct Fence {
    info: String,
    text: String,
    line: usize,
}

struct Example {
    command: String,
    expected: String,
    line: usize,
}

/// The state of one page as a reader works through it.
struct Reader {
    server: Option<Server>,
    project: Project,
    commands_run: usize,
}

#[test]
fn every_example_prints_what_the_manual_says() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap();
    let mut pages: Vec<PathBuf> = docs.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.push(root.join("README.md"));

    let mut commands_run = 0;
    let mut faults = Vec::new();
    for page in pages {
        let mut reader = Reader::new();
        let text = fs::read_to_string(&page).map_err(|why| format!(" {why}"));
        if let Err(fault) = text.and_then(|text| reader.follow(&text)) {
            faults.push(format!("{}:{fault}", page.display()));
        }
        commands_run += reader.commands_run;
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
    assert!(commands_run > 0, "the manual has no examples");
}

#[test]
fn the_readme_lists_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let readme = fs::read_to_string(root.join("README.md")).unwrap();
    let (_, contents) = readme.split_once("## Manual").unwrap();
    for entry in fs::read_dir(root.join("docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let is_listed = contents.contains(&format!("(docs/{name})"));
        assert!(is_listed || !name.ends_with(".md"), "{name}");
    }
}

#[test]
fn a_wrong_example_is_caught() {
    let follow = |output: &str| {
        let page = format!("```text file=a/b\none\ntwo\n```\n```console\n$ cat a/b\n{output}```\n");
        Reader::new().follow(&page)
    };
    for right in ["one\ntwo\n", "o...o\n", "...\ntwo\n", "one\ntwo\n...\n"] {
        assert_eq!(follow(right), Ok(()));
    }
    for wrong in ["", "one\n", "two\n...\n", "...one\n", "one...e...\n"] {
        assert!(follow(wrong).unwrap_err().starts_with("6: "), "{wrong}");
    }
}

impl Reader {
    fn new() -> Self {
        Self {
            server: None,
            project: Project::empty(),
            commands_run: 0,
        }
    }

    /// Stops at the first example that is wrong, since later ones may build on it.
    fn follow(&mut self, page: &str) -> Result<(), String> {
        let broker = page.contains(BROKER).then(Mosquitto::start);
        let page = broker.as_ref().map_or(page.to_owned(), |broker| {
            page.replace(BROKER, &format!("mqtt://127.0.0.1:{}", broker.port))
        });
        for fence in fences(&page) {
            let mut words = fence.info.split([' ', '[', ']', ',']);
            if let Some(path) = words.clone().find_map(|word| word.strip_prefix("file=")) {
                self.project.file(path, self.localise(&fence.text));
            } else if words.next() == Some("console") {
                examples(&fence)?
                    .iter()
                    .try_for_each(|example| self.run(example))?;
            }
        }
        Ok(())
    }

    fn run(&mut self, example: &Example) -> Result<(), String> {
        self.commands_run += 1;
        let command = &example.command;
        let printed = match command.strip_suffix('&') {
            Some(command) if command.contains("moonfence serve") => self.serve(command, example),
            _ => {
                let run = self.shell(&self.localise(command)).run();
                run.stdout + &run.stderr
            }
        };
        if matches(&self.localise(&example.expected), &printed) {
            return Ok(());
        }
        let Example { line, expected, .. } = example;
        Err(format!(
            "{line}: $ {command}\n--- expected\n{expected}--- printed\n{printed}"
        ))
    }

    /// Gives what the server printed, if the page shows any of it.
    fn serve(&mut self, command: &str, example: &Example) -> String {
        let mut command = command.to_owned();
        for address in ADDRESSES {
            command = command.replace(&format!("--listen {address}"), "");
        }
        // `env` takes the variables that may stand in front of the command.
        let command = format!("exec env {command} --listen 127.0.0.1:0");
        self.server = None;
        let server = Server::once_ready(self.shell(&command).spawn());
        let printed = server.process.stderr();
        self.server = Some(server);
        if example.expected.is_empty() {
            return String::new();
        }
        printed
    }

    fn shell(&self, command: &str) -> Invocation {
        let mut folders = vec![Path::new(&binary()).parent().unwrap().to_owned()];
        folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
        let path = std::env::join_paths(folders).unwrap();
        self.project
            .program("sh")
            .arg("-c")
            .arg(command)
            .env("PATH", path)
    }

    fn localise(&self, text: &str) -> String {
        let Some(server) = &self.server else {
            return text.to_owned();
        };
        let replace = |text: String, address: &&str| text.replace(address, &server.address);
        ADDRESSES.iter().fold(text.to_owned(), replace)
    }
}

fn fences(page: &str) -> Vec<Fence> {
    let mut fences = Vec::new();
    let mut open = None;
    for (event, span) in Parser::new(page).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                open = Some(Fence {
                    info: info.into_string(),
                    text: String::new(),
                    line: page[..span.start].matches('\n').count() + 1,
                });
            }
            (Event::Text(text), Some(fence)) => fence.text += &text,
            (Event::End(TagEnd::CodeBlock), _) => fences.extend(open.take()),
            _ => {}
        }
    }
    fences
}

fn examples(fence: &Fence) -> Result<Vec<Example>, String> {
    let mut examples: Vec<Example> = Vec::new();
    for (text, line) in fence.text.lines().zip(fence.line + 1..) {
        match (text.strip_prefix("$ "), examples.last_mut()) {
            (_, Some(last)) if last.command.ends_with('\\') => last.command += &format!("\n{text}"),
            (Some(command), _) => examples.push(Example {
                command: command.trim_end().to_owned(),
                expected: String::new(),
                line,
            }),
            (None, Some(last)) => last.expected += &format!("{text}\n"),
            (None, None) => return Err(format!("{line}: a console fence starts with `$ `")),
        }
    }
    Ok(examples)
}

/// Blank space at the very end doesn't count: a page can't show a missing line break.
fn matches(expected: &str, printed: &str) -> bool {
    let printed = format!("{}\n", printed.trim_end());
    let expected = expected.trim_end();
    let Some((first, others)) = expected.split_once("...") else {
        return expected == printed.trim_end();
    };
    let (middle, last) = others.rsplit_once("...").unwrap_or(("", others));
    let Some(mut rest) = printed.strip_prefix(first) else {
        return false;
    };
    for piece in middle.split("...") {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.trim_end().ends_with(last)
}
