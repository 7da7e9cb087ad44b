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
