//! Notes as people write them, for other tools or for none.

use crate::rig::*;

#[track_caller]
fn peek(project: &Project, address: &str) -> Value {
    project.command("peek").arg(address).json().field("value")
}

#[test]
fn signs_tell_headings_apart_and_punctuation_does_not() {
    let project = Project::new();
    project.node(
        "n",
        "# Notes\n## F#\nsharp\n## Grade A+\nbest\n## Grade A-\ngood\n## Old\n### F\nplain\n\
         ## ❤\u{fe0f} Books\nloved\n## 📦 Books\npacked\n## 🌱 Seeds:\nsown\n## Why?\nask\n## Why!\nshout\n",
    );
    for (path, text) in [
        ("f#", "sharp"),
        ("F", "plain"),
        ("notes.F#", "sharp"),
        ("grade a-", "good"),
        ("❤ books", "loved"),
        ("📦Books", "packed"),
        ("seeds", "sown"),
        ("Seeds!", "sown"),
        ("why!", "shout"),
    ] {
        assert_eq!(peek(&project, &format!("n:{path}")), text, "{path}");
    }
    project
        .json("peek n:books")
        .has("spell it out")
        .error("ambiguous");
    for other in ["F*", "🥀 Seeds", "old.F#"] {
        project
            .json(&format!("peek 'n:{other}'"))
            .error("not_found");
    }
    project.run("poke 'n:🥀 Seeds' lost --create").success();
    assert_eq!(peek(&project, "n:🌱 seeds"), "sown");
    assert_eq!(peek(&project, "n:🥀 seeds"), "lost");
}

#[test]
fn a_heading_without_words_is_its_signs() {
    let project = Project::new();
    project.node(
        "n",
        "## ⚠\u{fe0f}\nwet\n## +\nup\n## -\ndown\n## ...\nlater\n",
    );
    project.run("poke n:👍 fine --create").success();
    for (path, text) in [
        ("⚠", "wet"),
        ("-", "down"),
        ("['...']", "later"),
        ("👍", "fine"),
    ] {
        assert_eq!(peek(&project, &format!("n:{path}")), text, "{path}");
    }
}

#[test]
fn a_dot_belongs_to_a_heading_unless_the_path_leads_on_without_it() {
    let project = Project::new();
    project.node(
        "n",
        "# Log\n## 2\nmajor\n## 2.4\nminor\n### Node.js tips\nhint\n## 2.4.1\n```yaml\nfixes: 3\n```\n\
         ## 1. Start\nfirst\n## app\n```yaml\nport: 1\n```\n## app.port\nabout\n## app.toml\nfile\n",
    );
    for (path, value) in [
        ("2", json!("major")),
        ("2.4.text", json!("minor")),
        ("log.2.4.1.fixes", json!(3)),
        ("2.4.node.js tips", json!("hint")),
        ("1. Start", json!("first")),
        ("app.port", json!(1)),
        ("['app.port']", json!("about")),
        ("app.toml", json!("file")),
    ] {
        assert_eq!(peek(&project, &format!("n:{path}")), value, "{path}");
    }
    project.json("peek n:2.4.2").error("not_found");
}

#[test]
fn a_headings_id_names_it_but_hides_no_other() {
    let project = Project::new();
    project.node(
        "n",
        "## First steps {#intro .wide}\none\n## Use {#use}\ntwo\n## More {#faq}\nthree\n### FAQ\nfour\n",
    );
    for (path, text) in [
        ("intro", "one"),
        ("first-steps", "one"),
        ("first-steps-intro-wide", "one"),
        ("use", "two"),
        ("faq", "four"),
    ] {
        assert_eq!(peek(&project, &format!("n:{path}")), text, "{path}");
    }
}

#[test]
fn other_tools_info_strings_give_the_label_that_was_meant() {
    let project = Project::new();
    project.node(
        "n",
        "# T\n```yaml {1,3-4} low\n1\n```\n```yaml {hl_lines=[3, \"5-6\"]}\n2\n```\n```yaml[7]\n3\n```\n\
         ```lua {\"id\": \"01J\", \"name\": \"sum\", \"execute\": true}\nresult = 4\n```\n\
         ```yaml { \"id\": \"only\" }\n5\n```\n## 3\nthree\n",
    );
    for (path, value) in [("low", 1), ("7", 3), ("sum", 4), ("only", 5)] {
        assert_eq!(peek(&project, &format!("n:{path}")), value, "{path}");
    }
    assert_eq!(peek(&project, "n:3"), "three");
}

#[test]
fn pokes_keep_the_comments_of_jsonc() {
    let project = Project::new();
    let node = |body: &str| format!("## s\n```jsonc\n{body}\n```\n");
    project.node(
        "n",
        node("{\n  /* größe */ \"a\": [1, 2,], // two\n  \"b\": \"/*\",\n  \"c\": 1, // last\n}"),
    );
    for poke in ["s.a 3 --op append", "s.b --op delete", "s.d x", "s.c 2"] {
        project.run(&format!("poke n:{poke}")).success();
    }
    let value = json!({"a": [1, 2, 3], "c": 2, "d": "x"});
    assert_eq!(peek(&project, "n:s"), value);
    let text = project.read("nodes/n.md");
    let kept = ["/* größe */", "// two", "// last"];
    assert!(kept.iter().all(|it| text.contains(it)), "{text}");

    project.node("strict", "## s\n```json\n[\"//\",\n/* no */ 1]\n```\n");
    let reply = project.json("peek strict:s");
    assert_eq!(reply.has("jsonc").error("bad_node")["line"], 4);
}

#[test]
fn formulas_keep_their_dollars_and_escapes_still_work() {
    let project = Project::new();
    let formula = "$${}^{14}C +\n{x}$$";
    project.node(
        "n",
        format!("## a\n{formula}\n## b\n$${{HOME}} $${{n:a}} $$\n## c\n$${{X}}\n\n$$\n"),
    );
    assert_eq!(peek(&project, "n:a"), formula);
    assert_eq!(peek(&project, "n:c"), "${X}\n\n$$");
    assert!(peek(&project, "n:b").to_string().contains(" ${n:a} "));
    for text in ["$${a} ${n:a} $$", "$$${a}$$", "$${n:a}$$", "$${a} $${b}"] {
        project.command("poke n:b").arg(text).run().success();
        assert_eq!(peek(&project, "n:b"), text);
    }
}

#[test]
fn a_file_keeps_any_ending_of_markdown() {
    let project = Project::new();
    project.file("nodes/X.MD", fetch("lua", "result = 1"));
    project
        .file("nodes/both.markdown", "long")
        .node("both", "short");
    project.file(
        "nodes/a/post.markdown",
        "## s\n```json\n{\n```\n## t\nold\n",
    );
    for target in ["X", "nodes/X.MD", "./nodes/X.MD:fetch", "X.MD"] {
        assert_eq!(project.json(&format!("call {target}")).data(), 1);
    }
    assert_eq!(peek(&project, "both"), "short");
    let listed = project.json("list").field("nodes");
    assert_eq!(listed.as_array().unwrap().len(), 3);
    project.run("poke a/post:t new").success();
    assert!(project.read("nodes/a/post.markdown").ends_with("new\n"));
    let broken = project.run("peek a/post:s").failure();
    broken.stderr_has("post.markdown:");
}

#[test]
fn a_kubernetes_volumes_linked_folders_are_listed_once() {
    let project = Project::new();
    project.file("nodes/..2026/ops/disk.md", "# Disk\n");
    project.node("real/a", "").file("outside/b.md", "");
    for (link, target) in [
        ("..data", "..2026"),
        ("ops", "..data/ops"),
        ("..2026/ops/loop", ".."),
        ("again", "real"),
        ("out", "../outside"),
    ] {
        std::os::unix::fs::symlink(target, project.path(&format!("nodes/{link}"))).unwrap();
    }
    let listed = project.json("list").field("nodes");
    let slugs: Vec<_> = (listed.as_array().unwrap().iter().map(|it| &it["slug"])).collect();
    assert_eq!(slugs, ["ops/disk", "real/a"]);
}

#[test]
fn a_link_means_the_nearest_note_of_that_name() {
    let project = Project::new();
    project.node("a/from", "[[Index]] [[deep/PLAN b|it]] [[../top.md]]");
    project.node("b/from", "[[index#x]] ![[Photo 1.png]] ![[lost.png]]");
    for slug in ["a/index", "z/index", "c/d/index", "x/deep/Plan-B", "top"] {
        project.node(slug, "");
    }
    project.file("nodes/media/photo 1.png", "");
    for (slug, sources) in [
        ("a/index", json!(["a/from", "b/from"])),
        ("c/d/index", json!([])),
        ("x/deep/Plan-B", json!(["a/from"])),
        ("top", json!(["a/from"])),
    ] {
        assert_eq!(peek(&project, &format!("{slug}:.links.backlinks")), sources);
    }
    project.node("z/from", "[[index]]");
    assert_eq!(
        peek(&project, "z/index:.links.backlinks"),
        json!(["z/from"])
    );
    let run = project.run("check").success().stdout_has("`lost.png`");
    assert_eq!(run.stdout.matches("leads nowhere").count(), 1);
    assert!(!project.run("graph top").stdout.contains("missing"));
    let page = project.serve("").get("/view/a/from");
    page.has(r#"href="/view/x/deep/Plan-B">it"#);
}

#[test]
fn a_notes_examples_are_warnings_and_a_programs_are_errors() {
    let project = Project::new();
    let examples = "## Reply\n```json\n{…}\n```\n## Template\n{{ .Title }}\n";
    project.node("note", examples);
    project.node("program", fetch("lua", "result = 1") + examples);
    project.node("settings", "## config\n```yaml\na: [\n```\n");
    let run = project.run("check note").success();
    assert_eq!(run.stdout.matches("warning:").count(), 2, "{run:?}");
    project.run("check program").failure();
    let run = project.run("check settings").failure();
    assert!(!run.stdout.contains("warning:"), "{run:?}");
}

#[test]
fn a_misspelt_guard_still_guards() {
    let project = Project::new();
    for (metadata, guards) in [
        ("sideEffects: yes", true),
        ("side_affect: true", true),
        ("side_efects: false", false),
        ("side_efects: true\nside_effects: false", false),
        ("side_notes: true", false),
    ] {
        project.node(
            "n",
            format!("---\n{metadata}\n---\n{}", fetch("lua", "result = 1")),
        );
        let is_refused = project.json("peek n:fetch").body.contains("forbidden");
        assert_eq!(is_refused, guards, "{metadata}");
    }
}

#[test]
fn a_value_that_starts_with_a_star_is_told_to_take_quotes() {
    let project = Project::new();
    for yaml in ["cron: */5 * * * *", "cron: @daily", "files:\n  - *.log"] {
        project.node("n", format!("---\n{yaml}\n---\n"));
        project.json("peek n:.meta").has("quotes").error("bad_node");
    }
}

#[test]
fn check_passes_an_editors_template_for_new_notes() {
    let project = Project::new();
    project.node("daily", "---\ndate: {{date}}\n---\n# {{title}}\n");
    project.run("check").success();
    project.node("slip", "---\ntitle: A: b\n---\n");
    assert_eq!(project.run("check slip").code, Some(1));
}
