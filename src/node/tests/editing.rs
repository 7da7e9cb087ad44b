use super::*;

/// Each row is a document, an edit and the document after it.
#[track_caller]
fn check_documents(create: bool, rows: &[(&str, &str, &str)]) {
    let wrong = rows.iter().filter_map(|(before, request, after)| {
        let edited = node(before).edit(&Edit {
            create,
            ..edit(request)
        });
        let text = edited.map(|edited| String::from_utf8(edited.node.to_bytes()).unwrap());
        (text.as_deref() != Ok(after))
            .then(|| format!("{request:?} on {before:?}\n  gave {text:?}\n   not {after:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

/// The same for the YAML of a config, with paths that start inside it.
#[track_caller]
fn check_yaml(rows: &[(&str, &str, &str)]) {
    let whole = |(before, request, after): &(&str, &str, &str)| {
        [
            config(before),
            request.replacen(' ', " config.", 1),
            config(after),
        ]
    };
    let rows: Vec<_> = rows.iter().map(whole).collect();
    let rows: Vec<_> = rows
        .iter()
        .map(|[before, request, after]| (&**before, &**request, &**after))
        .collect();
    check_documents(false, &rows);
}

#[test]
fn a_scalar_keeps_its_quotes_anchor_and_comment() {
    check_yaml(&[
        ("a:   \"x\"   # c", "set a=y", "a:   \"y\"   # c"),
        ("a: 'x'", "set a=it's", "a: 'it''s'"),
        ("a: x", "set a=no", "a: \"no\""),
        ("a: x", "set a=1.10", "a: \"1.10\""),
        ("a: &n 1\nb: *n", "increment a=2", "a: &n 3\nb: *n"),
        ("a: !!str 1", "set a:=2", "a: 2"),
        ("a: # c\nb: 1", "set a=2", "a: 2 # c\nb: 1"),
        (
            "a: {b, c: }",
            "set a:={\"b\": 1, \"c\": 2}",
            "a: {b: 1, c: 2 }",
        ),
        ("a: x", "set a=${n:y} ${HOME}", "a: $${n:y} ${HOME}"),
        ("a: ${n:y} $", "append a={n:z}", "a: ${n:y} $${n:z}"),
    ]);
}

#[test]
fn a_value_can_change_its_shape() {
    check_yaml(&[
        (
            "a: 1 # c\nz: 1",
            "set a:={\"b\": [1]}",
            "a: # c\n  b:\n    - 1\nz: 1",
        ),
        ("a: # c\n- 1\n- 2\nz: 1", "set a:=3", "a: 3 # c\nz: 1"),
        (
            "a:\n- 1\n- 2",
            "set a[0]:={\"b\": 1, \"c\": 2}",
            "a:\n- b: 1\n  c: 2\n- 2",
        ),
        ("a: x # c", "set a=one\ntwo", "a: |- # c\n  one\n  two"),
        ("a: x\n   # c", "set a=one\ntwo", "a: \"one\\ntwo\"\n   # c"),
        (
            "a: |\n    x\n\nz: 1",
            "append a=y\n",
            "a: |\n    x\n    y\n\nz: 1",
        ),
        ("a: >-\n  x\n  y", "set a=z", "a: >-\n  z"),
        (
            "a:\n  b: 1 # b\n  c: 2 # c",
            "set a:={\"c\": 2, \"d\": 3}",
            "a:\n  c: 2 # c\n  d: 3",
        ),
    ]);
}

#[test]
fn children_come_and_go_in_their_siblings_style() {
    check_yaml(&[
        (
            "a:\n  - b   # c\nz: 1",
            "append a=1",
            "a:\n  - b   # c\n  - 1\nz: 1",
        ),
        ("a:\n- b # c", "prepend a=1.10", "a:\n- \"1.10\"\n- b # c"),
        ("a: [x,y]", "append a=z", "a: [x,y,z]"),
        ("a: []", "append a=true", "a: [true]"),
        ("a: [\n  x # c\n]", "append a=y", "a: [\n  x, # c\n  y\n]"),
        (
            "a: [\n  x, # c\n  y # d\n]",
            "delete a[1]",
            "a: [\n  x, # c\n]",
        ),
        ("a: [x, y]", "delete a[1]", "a: [x]"),
        ("a:\n- x # 1\n- x # 2", "delete a[0]", "a:\n- x # 2"),
        (
            "a:\n- b: 1\n  # c\n  c: 2",
            "delete a[0].b",
            "a:\n- # c\n  c: 2",
        ),
        ("a: |\n  x\nb: 1\n  # c", "delete b", "a: |\n  x\n# c"),
        ("a:\n  b: 1", "delete a.b", "a: {}"),
        ("a: |+\n  x\n\n# c", "set b=1", "a: |+\n  x\n\nb: 1\n# c"),
        ("# c", "set a.b=1", "# c\na:\n  b: 1"),
        ("{}", "append a=1", "a:\n  - 1"),
    ]);
}

#[test]
fn an_edit_through_an_alias_or_a_merge_leaves_the_anchor_alone() {
    check_yaml(&[
        (
            "a: &a {x: 1}\nb:\n  <<: *a",
            "set b.x=2",
            "a: &a {x: 1}\nb:\n  <<: *a\n  x: 2",
        ),
        (
            "a: &a {x: 1, y: 1}\nb: *a",
            "set b.x=2",
            "a: &a {x: 1, y: 1}\nb: {<<: *a, x: 2}",
        ),
        (
            "a: &a {x: 1}\nb: {<<: *a, x: 2}",
            "delete b.x",
            "a: &a {x: 1}\nb: {<<: *a}",
        ),
        (
            "a: &a [1]\nb: *a",
            "append b=2",
            "a: &a [1]\nb:\n  - 1\n  - 2",
        ),
        (
            "a: &a {x: 1}\nb: {<<: *a}",
            "set a.y=2",
            "a: &a {x: 1, y: 2}\nb: {<<: *a}",
        ),
        (
            "a: &a 1\nb: *a",
            "set yaml:={\"a\": 2, \"b\": 1}",
            "a: &a 2\nb: 1",
        ),
    ]);
}

#[test]
fn a_fence_keeps_its_place_and_grows_as_needed() {
    check_documents(
        false,
        &[
            (
                "# d\n```json\n{\n\t\"a\": 1\n}\n```",
                "set d.b=no",
                "# d\n```json\n{\n\t\"a\": 1,\n\t\"b\": \"no\"\n}\n```",
            ),
            (
                "# d\n> - ```yaml\n>   a: 1\n>   ```",
                "set d.b=x\n\ny",
                "# d\n> - ```yaml\n>   a: 1\n>   b: |-\n>     x\n>\n>     y\n>   ```",
            ),
            (
                "# d\n```yaml\na: x\n```\n",
                "set d.a=y\n```",
                "# d\n````yaml\na: |-\n  y\n  ```\n````\n",
            ),
            (
                "# d\n```json\n{\"a\": \"x\"}\n```\n",
                "set d.a=y ``` z",
                "# d\n```json\n{\"a\": \"y ``` z\"}\n```\n",
            ),
            (
                "# d\n```yaml\na: 1",
                "set d.b=2",
                "# d\n```yaml\na: 1\nb: 2\n",
            ),
            (
                "# fetch\n~~~lua\na\n~~~",
                "append fetch=b\r\n~~~~",
                "# fetch\n~~~~~lua\na\nb\n~~~~\n~~~~~",
            ),
            (
                "\u{feff}# d\r\n```yaml\na: 1\r\nb: 1\n```\r",
                "set d.c=2",
                "\u{feff}# d\r\n```yaml\na: 1\r\nb: 1\nc: 2\r\n```\r",
            ),
        ],
    );
}

#[test]
fn prose_stays_inside_its_section() {
    check_documents(
        false,
        &[
            ("## a\nOld.\n## b\n", "set a=New.\n", "## a\nNew.\n## b\n"),
            ("## a\n## b\n", "append a=New.", "## a\n\nNew.\n\n## b\n"),
            ("## a", "set a=New.", "## a\n\nNew.\n"),
            ("## a\n\nOld.\n", "prepend a=New.", "## a\n\nNew.\n\nOld.\n"),
            (
                "## a\nOld.\n### s\nS\n",
                "append a.text=New.",
                "## a\nOld.\n\nNew.\n### s\nS\n",
            ),
            (
                "## a\nOld.\n",
                "append a=Big\n===\n## Less\n```\n# c\n```",
                "## a\nOld.\n\n### Big\n#### Less\n```\n# c\n```\n",
            ),
            (
                "## a\nOld.\n",
                "set a=${n:x} `${n:x}` \\{{include:n}}",
                "## a\n$${n:x} `${n:x}` \\\\{{include:n}}\n",
            ),
            ("## a\nOld.\n", "set a:=[1]", "## a\n\n```yaml\n- 1\n```\n"),
            ("## a\n\nOld.\n\n## b\n", "delete a.text", "## a\n\n## b\n"),
            (
                "# N\n\n## a\n\n### s\n\n## b\n",
                "delete a",
                "# N\n\n## b\n",
            ),
            ("A\n\n```yaml[x]\n```\n\nB\n", "delete x", "A\n\nB\n"),
            (
                "---\na: 1\n---\nOld.\n",
                "prepend content=New.",
                "---\na: 1\n---\nNew.\n\nOld.\n",
            ),
            ("Old.\n", "set content=# New\n", "# New\n"),
        ],
    );
}

#[test]
fn what_is_missing_is_made() {
    check_documents(
        false,
        &[
            (
                "# N\n",
                "set config.x=1",
                "# N\n\n## config\n\n```yaml\nx: 1\n```\n",
            ),
            (
                "# a\n# b",
                "set config.text=t",
                "# a\n# b\n\n# config\n\n```yaml\ntext: t\n```\n",
            ),
            ("# N\n", "set .meta.a=b", "---\na: b\n---\n# N\n"),
            (
                "# N\n```yaml\nmetadata:\n  a: 1\n```",
                "set .meta.b=2",
                "# N\n```yaml\nmetadata:\n  a: 1\n  b: 2\n```",
            ),
        ],
    );
    check_documents(
        true,
        &[
            ("", "set My Notes=Hi", "## My Notes\n\nHi\n"),
            ("", "set content=Hi\n", "Hi\n"),
            (
                "",
                "increment stats.hits=2",
                "## stats\n\n```yaml\nhits: 2\n```\n",
            ),
            (
                "## a\nA\n## b\n",
                "append a.log=Hi",
                "## a\nA\n\n### log\n\nHi\n\n## b\n",
            ),
        ],
    );
}

#[test]
fn an_edit_that_would_do_harm_is_refused() {
    let text = config("a: &a {x: 1}\nb: {<<: *a}\nn: 1")
        + "## log\nOld.\n## fetch\n```lua\n```\n## last\n";
    for (request, kind) in [
        ("append log=```\nopen", ErrorKind::BadRequest),
        ("append last=```\nopen", ErrorKind::BadRequest),
        ("append log=<!-- open", ErrorKind::BadRequest),
        ("append log=```http:get\n[\n```", ErrorKind::BadRequest),
        ("set log=\0", ErrorKind::BadRequest),
        ("set config:=[1]", ErrorKind::BadRequest),
        ("set config.n=abc", ErrorKind::BadRequest),
        ("set config.n.x=1", ErrorKind::BadRequest),
        (
            "increment config.n=9223372036854775807",
            ErrorKind::BadRequest,
        ),
        ("delete config.a", ErrorKind::BadRequest),
        ("delete config.b.x", ErrorKind::BadRequest),
        ("set fetch.x=1", ErrorKind::BadRequest),
        ("set .links.calls=1", ErrorKind::BadRequest),
        ("delete config.absent", ErrorKind::NotFound),
        ("set absent=x", ErrorKind::NotFound),
        (
            &format!("set config{}=1", ".k".repeat(200)),
            ErrorKind::Limit,
        ),
        (
            &format!("set log={}", "x".repeat(8 << 20)),
            ErrorKind::TooLarge,
        ),
    ] {
        let refusal = node(&text)
            .edit(&edit(request))
            .err()
            .map(|error| error.kind());
        assert_eq!(refusal, Some(kind), "{request:.40}");
    }
}

#[test]
fn if_value_is_compared_with_what_a_peek_shows() {
    let node = node(&(config("a: $${n:x}") + "## log\n$${n:x}\n"));
    let guarded = |request, expected: Value| {
        let edited = node.edit(&Edit {
            if_value: Some(expected),
            ..edit(request)
        });
        edited.err().map(|error| error.kind())
    };
    for request in ["set config.a=1", "set log=1", "delete log"] {
        assert_eq!(guarded(request, "${n:x}".into()), None);
        assert_eq!(guarded(request, "other".into()), Some(ErrorKind::Stale));
    }
    assert_eq!(guarded("set config.new=1", Value::Null), None);
    assert_eq!(
        guarded("set config.new=1", 0.into()),
        Some(ErrorKind::Stale)
    );
}

#[test]
fn persist_sets_its_keys_and_no_others() {
    let values = map! {"a" => 16, "b" => 2, "d" => "${n:x}"};
    let persisted = node(&config("a: 0x10\nb: &b 1 # c\nc: *b"))
        .persist(&values)
        .unwrap();
    assert_eq!(
        persisted.text(),
        config("a: 0x10\nb: &b 2 # c\nc: *b\nd: $${n:x}")
    );
}
