use std::time::Duration;

use super::*;

#[test]
fn another_encoding_is_refused_by_name() {
    for bytes in [
        &b"a\nZo\xEB"[..],
        b"#\0 \0",
        b"\xFF\xFE\0\0#\0\0\0",
        b"\xFF\xFE#",
    ] {
        let error = decode_text(bytes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadNode);
        assert!(error.message().contains("UTF-8"));
    }
    assert_eq!(decode_text(b"a\nZo\xEB").unwrap_err().line(), Some(2));
    assert_eq!(
        decode_text(b"\xFE\xFF\0a\0\r\0\n\0b\0\r").unwrap(),
        "a\nb\n"
    );
}

#[test]
fn info_strings_are_read_in_every_spelling() {
    for (info, type_name, label, runnable) in [
        ("Lua [execute=True]", "lua", None, true),
        ("py {execute = \"true\"}", "python", None, true),
        ("python3 total execute=true", "python", Some("total"), true),
        ("sh title=\"a b\"", "sh", None, false),
        ("YML[prices]", "yaml", Some("prices"), false),
        ("HTTP:Get", "http:get", None, true),
        ("http:post[execute=false]", "http:post", None, false),
        ("http", "http", None, false),
        (
            "graphnode:ops/Café menu cache=1s",
            "graphnode:ops/Café menu:fetch",
            None,
            true,
        ),
        (
            "graphnode:a:table[rows]",
            "graphnode:a:table",
            Some("rows"),
            true,
        ),
        ("sql[execute=true]", "sql", None, true),
    ] {
        let node = node(&format!("```{info}\n```\n"));
        let fence = &node.fences()[0];
        let found = (&*fence.type_name, fence.label.as_deref(), fence.runnable);
        assert_eq!(found, (type_name, label, runnable), "{info}");
        assert!(fence.options.is_ok(), "{info}");
    }
}

#[test]
fn a_bad_option_is_an_error_on_the_fences_line() {
    let options = |info: &str| {
        node(&format!("\n```lua[{info}]\n```")).fences()[0]
            .options
            .clone()
    };
    assert_eq!(
        options("timeout=2 min, x").unwrap().timeout,
        Some(Duration::from_secs(120))
    );
    for info in ["timeout=soon", "timout=2s", "execute=maybe"] {
        assert_eq!(options(info).unwrap_err().line(), Some(2), "{info}");
    }
}

#[test]
fn fetch_runs_its_marked_fence_or_else_its_first() {
    let runs = |fences: &str| {
        let node = node(&format!(
            "# Fetch\n```sh\nexample\n```\n\nFetch\n-----\n{fences}"
        ));
        assert!(!node.fences()[0].runnable);
        node.entry("fetch").ok().map(|fence| fence.body.clone())
    };
    assert_eq!(runs("~~~lua\n1\n~~~\n```lua\n2\n```").unwrap(), "1\n");
    assert_eq!(
        runs("```lua\n1\n```\n```lua[execute=true]\n2\n```").unwrap(),
        "2\n"
    );
    assert_eq!(
        runs("1. x\n\n   ```py\n   if a:\n       b\n   ```").unwrap(),
        "if a:\n    b\n"
    );
    assert_eq!(runs("```lua[execute=false]\n1\n```"), None);
    assert_eq!(
        runs("````markdown\n```lua[execute=true]\n1\n```\n````"),
        None
    );
}

const PLAN: &str = "# Plan\n\n## My **Tasks**:\n\nBuy.\n\n### Later\n\n```json[prices]\n{\"milk\": 2}\n```\n\
    ```yaml\na: 1\n```\n```yml\na: 2\n```\n## web\n### notes\nA\n### config\n```yaml\nx: 1\n```\n\
    ## db\n### notes\nB\n## config\n```yaml\nx: 2\na.b: [3]\n```\n";

#[test]
fn paths_lead_to_sections_labels_types_and_keys() {
    let node = node(PLAN);
    for (path, expected) in [
        ("my-tasks.text", "\"Buy.\""),
        ("plan.My Tasks.later.prices.milk", "2"),
        ("plan.prices.milk", "2"),
        ("later.milk", "2"),
        ("later.yaml[1].a", "2"),
        ("db.notes", "\"B\""),
        ("Config.x", "2"),
        ("web.config.x", "1"),
        ("config.yaml[\"a.b\"][0]", "3"),
    ] {
        assert_eq!(stored(&node, path), Ok(value(expected)), "{path}");
        assert_eq!(Path::parse(path).unwrap().to_string(), path);
    }
}

#[test]
fn a_path_that_leads_nowhere_says_why() {
    let error = |path| stored(&node(PLAN), path).unwrap_err();
    assert_eq!(error("notes").kind(), ErrorKind::Ambiguous);
    assert!(error("notes").message().contains("line 19 and line 26"));
    assert_eq!(error("latter").hint(), Some("did you mean `later`?"));
    assert_eq!(error("prices.mlik").hint(), Some("did you mean `milk`?"));
    for path in ["config.db[", "a..b", "a.", "a[0]b", "a[-1]", ".nope", "[0]"] {
        assert_eq!(error(path).kind(), ErrorKind::BadRequest, "{path}");
    }
}

#[test]
fn slugs_stay_inside_the_folder() {
    for slug in ["", "..", "a/../b", "/a", "a//b", "a/", "./a", "a\\b", "a\0"] {
        assert!(check_slug(slug).is_err(), "{slug}");
    }
    assert_eq!(check_slug("ops/café v1..2"), Ok(()));
}

#[test]
fn metadata_is_front_matter_or_a_fence_under_the_title() {
    let kind = |text| stored(&node(text), ".meta.type").map_err(|error| error.kind());
    assert_eq!(kind("---\ntype: a\n---\n# N\n"), Ok("a".into()));
    assert_eq!(
        kind("# N\n\n```yaml\nmetadata: {type: b}\n```\n"),
        Ok("b".into())
    );
    assert_eq!(kind("# N\n\n---\ntype: a\n---\n"), Err(ErrorKind::NotFound));
    assert_eq!(
        kind("# N\n```yaml\nmetadata: {\n```\n"),
        Err(ErrorKind::BadNode)
    );
}

#[test]
fn a_broken_fence_fails_its_readers_on_its_own_line() {
    let node = node(
        "## a\n```json\n{\n  \"x\": tru\n}\n```\n## config\n```yaml\nx: 1\nx: 2\n```\n## b\nFine.",
    );
    assert_eq!(stored(&node, "a").unwrap_err().line(), Some(4));
    assert_eq!(node.config().unwrap_err().line(), Some(10));
    assert_eq!(stored(&node, "b"), Ok("Fine.".into()));
}

#[test]
fn a_template_is_a_fence_or_bare_text() {
    let source = |text| {
        node(text)
            .template()
            .map(|it| (it.source.to_owned(), it.first_line, it.handlebars))
    };
    assert_eq!(
        source("## template\n\n{{ a }}\n"),
        Some(("{{ a }}".into(), 3, false))
    );
    assert_eq!(
        source("## template\n```html\nx\n```"),
        Some(("x\n".into(), 3, false))
    );
    assert_eq!(
        source("## template\n```\n```\n```handlebars\nx\n```"),
        Some(("x\n".into(), 5, true))
    );
    assert_eq!(source("# Template\nAbout templates.\n## fetch\n"), None);
}

#[test]
fn only_addresses_in_prose_are_substitutions() {
    let node = node(
        "---\na: ${n:x}\n---\n${HOME} ${V:-x} ${V:=x} ${V:0:2} ${V:1} ${a ? b : c} $${n:x} `${n:x}` ${:config.x}\n\n\
         \x20   ${n:x}\n\n\\{{include:a}} {{include:b:My Notes}}\n```sh\n${n:x}\n```\n",
    );
    let described = node
        .pieces(0..node.text().len())
        .into_iter()
        .filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Metadata(_) => Some("metadata".to_owned()),
            Piece::Mark { ref mark, line, .. } => Some(match mark {
                interpolation::Mark::Address(address) => format!("{address}@{line}"),
                interpolation::Mark::Include { target } => (*target).to_owned(),
                _ => piece.unescaped().to_owned(),
            }),
            Piece::Fence { written, .. } => Some(written.to_owned()),
        });
    let expected = [
        "metadata",
        "${",
        ":config.x@4",
        "{{include:",
        "b:My Notes",
        "```sh\n${n:x}\n```",
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
}

#[test]
fn links_are_listed_once() {
    let links = node(
        "[[a]] [[b|B]] [[a#x]] `[[code]]` ${p:x} {{include:i}}\n## South\n```yaml\nslots: [s, {slug: t}, s]\n```\n\
         ```graphnode:c:rows\nx: ${q:y}\n```\n```graphnode:off[execute=false]\n```\n",
    )
    .links();
    let slugs = |links: &[Link]| {
        links
            .iter()
            .map(|link| link.slug.as_str())
            .collect::<String>()
    };
    let found =
        [&links.links, &links.calls, &links.includes, &links.peeks].map(|links| slugs(links));
    assert_eq!(found, ["ab", "c", "i", "pq"]);
    assert_eq!(links.slots, [("south", "s".into()), ("south", "t".into())]);
}

#[test]
fn a_mark_stays_with_its_letter_in_a_name() {
    for (heading, name) in [
        ("हिन्दी नोट", "हिन्दी-नोट"),
        ("ที่ดี!", "ที่ดี"),
        ("İstanbul", "istanbul"),
        ("1\u{fe0f}\u{20e3} Go\u{200b}on ❤\u{fe0f}", "1-go-on"),
    ] {
        assert_eq!(section::normalise(heading), name);
    }
    let both = node("## Re\u{301}sume\u{301}\none\n## Re sume\ntwo\n");
    assert_eq!(stored(&both, "re\u{301}sume\u{301}").unwrap(), "one".into());
    assert_eq!(stored(&both, "R\u{e9}sum\u{e9}").unwrap(), "one".into());
}

#[test]
fn a_heading_without_its_space_is_pointed_out() {
    for heading in ["##Fetch", "##\u{a0}fetch"] {
        let error = node(&format!("# N\n\n{heading}\n"))
            .entry("fetch")
            .unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::NotFound, Some(3)));
        assert!(error.hint().unwrap().contains("plain space"));
    }
}

#[test]
fn a_config_fence_may_lack_its_type_if_it_holds_a_map() {
    let untyped = node("## config\n```\nx: 1\n```\n");
    assert_eq!(stored(&untyped, "config.x").unwrap(), 1.into());
    let poked = untyped.edit(&edit("set config.x=2")).unwrap().node;
    assert_eq!(poked.text(), "## config\n```\nx: 2\n```\n");
    let example = node("## config\n```\nnone needed\n```\n");
    assert_eq!(stored(&example, "config").unwrap(), value("{}"));
}

#[test]
fn a_no_break_space_in_yaml_is_named() {
    for yaml in ["a: 1\nb:\u{a0}2\nc: 3", "a:\n\u{a0}\u{a0}b: 2"] {
        let error = stored(&node(&config(yaml)), "config").unwrap_err();
        assert!(error.message().contains("no-break space"), "{error}");
        assert_eq!(error.line(), Some(4));
    }
}

#[test]
fn a_link_may_keep_its_extension() {
    assert_eq!(
        node("[[ops/disk.md|Disk]]").links().links[0].slug,
        "ops/disk"
    );
}

#[test]
fn the_manual_has_a_row_for_each_metadata_key() {
    let manual = include_str!("../../../docs/nodes.md");
    let section = manual.split("\n## ").find(|it| it.starts_with("Metadata"));
    let rows = section.unwrap().lines();
    let keys = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    let known: Vec<_> = Metadata::KEYS.iter().map(|(key, _)| *key).collect();
    assert_eq!(keys.collect::<Vec<_>>(), known);
}

#[test]
fn a_wrong_value_fails_only_its_own_key() {
    let node = node("---\nevery: often\nplatform: [a]\npublic: Yes\nwebhook: maybe\n---\n");
    let metadata = node.metadata().unwrap();
    assert!(metadata.every.get().is_err() && metadata.platform.get().is_err());
    assert!(metadata.public && !metadata.webhook && node.input_schema().is_ok());
}

#[test]
fn links_and_tags_are_read_in_order_wherever_they_end() {
    let node = node("---\nwith: [[[a]], '[[b]] or [[c#d|e]]']\n---\n#人々、 and #x/y. Not a#b.\n");
    let slugs = Vec::from_iter(node.links().links.into_iter().map(|link| link.slug));
    assert_eq!(slugs, ["a", "b", "c"]);
    assert_eq!(node.tags(), ["人々", "x/y"]);
}
