use std::time::Duration;

use super::*;
use crate::formats::json;
use crate::value::Value;

const DATA: &str = r#"{"rows": [{"z": "b", "a": 2}, {"z": "a&", "a": 2}], "items": {"items": 1},
    "data": "shadowed", "tree": {"name": "r", "kids": [{"name": "s", "kids": []}]}}"#;

fn subject(data: Value) -> Subject {
    Subject {
        data: Arc::new(Flat::from(&data)),
        config: Arc::new(Flat::from(&map! {"unit" => "kg"})),
    }
}

/// Every template of these tests is also tried inline, with half the stack of a tokio thread. That
/// may give up, but may not differ, overflow, or succeed past a limit.
fn render_within(time: Duration, handlebars: bool, text: &str) -> Result<String> {
    let source = Template {
        handlebars,
        source: text,
        slug: "n",
        first_line: 10,
    };
    let limits = Limits {
        lua_memory: 1 << 18,
        output_size: 1 << 20,
        ..Limits::default()
    };
    let data = json::parse(DATA.as_bytes(), 100).unwrap();
    let input = Input {
        subject: &subject(data),
        limits: &limits,
        deadline: Instant::now() + time,
    };
    let cache = Cache::new();
    let outcome = render(&source, &cache, &input);
    std::thread::scope(|scope| {
        let attempt = move || inline_without_deadline(&cache, &input);
        let thread = std::thread::Builder::new().stack_size(1 << 20);
        if let Some(inline) = thread.spawn_scoped(scope, attempt).unwrap().join().unwrap() {
            assert_eq!(Ok(inline), outcome, "{text}");
        }
    });
    outcome
}

/// An inline render with all its bounds but the clock's, which a busy machine would pass.
fn inline_without_deadline(cache: &Cache, input: &Input<'_>) -> Option<String> {
    let program = program_in(cache).filter(|_| Instant::now() < input.deadline)?;
    program.render_inline(input)
}

/// The template as its first render leaves it, and what an inline one then gives for other data.
fn second_render(handlebars: bool, text: &str, data: Value) -> (Cache, Option<String>) {
    let source = Template {
        handlebars,
        source: text,
        slug: "n",
        first_line: 1,
    };
    let mut input = Input {
        subject: &subject(map! {"a" => "first", "b" => "first"}.into()),
        limits: &Limits::default(),
        deadline: Instant::now() + Duration::from_secs(60),
    };
    let cache = Cache::new();
    render(&source, &cache, &input).unwrap();
    let second = subject(data);
    input.subject = &second;
    let inline = inline_without_deadline(&cache, &input);
    (cache, inline)
}

#[test]
fn a_cached_template_renders_in_place_and_remembers_nothing() {
    for (handlebars, text) in [
        (false, "{{ a }}{{ b }}{{ c }}{% set c = a %}"),
        (
            false,
            "{% set n = n or namespace(v='') %}{% set n.v = n.v ~ a ~ b %}{{ n.v }}",
        ),
        (
            true,
            "{{a}}{{b}}{{#> p}}{{/p}}{{#*inline 'p'}}old{{/inline}}",
        ),
    ] {
        let (_, inline) = second_render(handlebars, text, map! {"a" => "second"}.into());
        assert_eq!(inline.as_deref(), Some("second"), "{text}");
    }
}

#[test]
fn heavy_work_is_not_done_in_place() {
    let long = Value::from(map! {"a" => "x".repeat(9999), "b" => "y".repeat(9999)});
    let large = Value::from(map! {"a" => vec![1; 100_000]});
    for (handlebars, text, data) in [
        (false, "{{ a | trim(b) }}", &long),
        (false, "{{ a.rstrip(b) }}", &long),
        (false, "{% for i in a %}{{ i }}{% endfor %}", &large),
        (false, "{{ [a[0]] }}", &large),
        (true, "{{len a}}", &large),
    ] {
        let (cache, inline) = second_render(handlebars, text, data.clone());
        assert!(cache.get().is_some() && inline.is_none(), "{text}");
    }
}

#[test]
fn a_very_long_template_is_not_cached() {
    let (cache, _) = second_render(false, &"x".repeat(MAX_CACHED_SIZE + 1), Value::Null);
    assert!(cache.get().is_none());
}

#[test]
fn the_deepest_values_and_expressions_fit_the_callers_stack() {
    let nested = "{% set n = namespace(v=1) %}{% for i in range(115) %}{% set n.v = [n.v] %}{% endfor %}\
                  {% macro m(d) %}{{ m(d - 1) if d else [n.v | pprint, n.v | tojson, n.v == n.v | list] }}{% endmacro %}{{ m(2) }}";
    jinja(nested).unwrap();
    jinja(&format!("{{{{ [1]{} }}}}", "+[1]".repeat(300))).unwrap();
    for (blocks, brackets) in [(INLINE_DEPTH - 1, 10), (100, 10), (1, 100)] {
        let tag = format!(
            "{{{{not {}1{}}}}}",
            "(not ".repeat(brackets),
            ")".repeat(brackets)
        );
        let text = "{{#with @root.tree}}".repeat(blocks) + &tag + &"{{/with}}".repeat(blocks);
        render_within(Duration::from_secs(60), true, &text).unwrap();
    }
}

fn jinja(text: &str) -> Result<String> {
    render_within(Duration::from_secs(60), false, text)
}

#[test]
fn checkpoints_leave_the_language_as_it_was() {
    for (text, expected) in [
        (
            "{{ config.unit }} {{ data.data }} {{ result.rows[1].z }}\n",
            "kg shadowed a&",
        ),
        (
            "{% for k, v in items.items() %}{{ k.upper() }}={{ v }}{% endfor %}",
            "ITEMS=1",
        ),
        (
            "{{ rows[-1] }} {{ rows[1:] | length }} {{ 'z' in rows[0] }} {{ rows[0] == {'a': 2, 'z': 'b'} }}",
            "{'z': 'a&', 'a': 2} 1 True True",
        ),
        (
            "{{ tree.kids[0].kids or 'none' }} {{ config | list }} {{ rows | reverse | first | length }}",
            "none ['unit'] 2",
        ),
        ("{{ rows[0] | tojson }}", r#"{"z": "b", "a": 2}"#),
        (
            "{{ rows | sort(attribute='z') | map(attribute='z') | join('+') }}",
            "a&+b",
        ),
        (
            "{% for g in rows | groupby('a') %}{{ g.grouper }}:{{ g.list | length }}{% endfor %}",
            "2:2",
        ),
        (
            "{{ 2 * 3 ** 2 }} {{ 7 // 2 * 2 }} {{ '-' * 3 }} {{ [0] * 2 }}",
            "18 6 --- [0, 0]",
        ),
        (
            "{{ '{:>4}|{n}'.format(1, n=2) }} {{ '%03d' | format(7) }}",
            "   1|2 007",
        ),
        (
            "{{ (1, rows[0].a) }} {{ [1, rows[0].a] == [1, 2] }}",
            "(1, 2) True",
        ),
        (
            "{{ none or rows and 'x' }}{{ 'y' if absent else 'n' }}",
            "xn",
        ),
        (
            "{% for i in range(9) if i is odd %}{% if i > 5 %}{% break %}{% endif %}\
             {{ i }}{{ loop.cycle('a', 'b') }}{% else %}none{% endfor %}",
            "1a3b5a",
        ),
        (
            "{% set ns = namespace(all=[]) %}{% for r in rows %}\
             {% set ns.all = ns.all + [r.a] %}{% endfor %}{{ ns.all }}",
            "[2, 2]",
        ),
        (
            "{% for t in [tree] recursive %}({{ t.name }}{{ loop(t.kids) }}){% endfor %}",
            "(r(s))",
        ),
        (
            "{% macro m(a, b=2) %}{{ a + b }}{{ caller() if caller }}{% endmacro %}\
             {% set same = m %}{{ same(*[1, 3]) }}{% call m(1) %}!{% endcall %}",
            "43!",
        ),
    ] {
        assert_eq!(jinja(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn errors_are_placed_in_the_markdown_file() {
    for (text, kind) in [
        ("a\n{{ 1 + }}", ErrorKind::BadNode),
        ("a\n{{ absent.key }}", ErrorKind::FenceError),
        (
            "{% set ns = namespace() %}\n{% set ns.me = ns %}",
            ErrorKind::FenceError,
        ),
        (
            "{% set ns = namespace() %}\n{% set ns.me = [ns] %}",
            ErrorKind::FenceError,
        ),
        (
            "{% for i in [1] %}\n{{ [loop] }}{% endfor %}",
            ErrorKind::FenceError,
        ),
    ] {
        let error = jinja(text).unwrap_err();
        assert_eq!((error.kind(), error.line()), (kind, Some(11)), "{text}");
    }
}

#[test]
fn jinja_gives_no_way_around_the_limits() {
    let repeated = |start: &str, step: &str| {
        format!(
            "{{% set n = namespace(v={start}) %}}{{% for i in range(99999) %}}\
             {{% set n.v = {step} %}}{{% endfor %}}{{{{ n.v }}}}"
        )
    };
    let fixed = [
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}",
        "{% set s %}{% for i in range(9999) %}{{ 'x' * 9999 }}{% endfor %}{% endset %}",
        "{% for i in range(200) %}{{ 'x' * 1000 }}{{ '%5000s' | format(i) }}{% endfor %}",
        "{{ 'x' * 99999999 }}",
        "{{ 'x' * 10**12 }}",
        "{{ 2 in [1] * 10**8 }}",
        "{{ range(10**9) }}",
        "{{ ([data] * 9999) | string }}",
        "{{ (['x' * 9999] * 9999) | string }}",
        "{{ range(9999) | join('x' * 99999) }}",
        "{{ ('x' * 99999) | replace('x', 'y' * 99999) }}",
        "{{ ('x' * 99999).replace('x', 'y' * 99999) }}",
        "{{ 'a\nb' | indent(10**12) }}",
        "{{ '%999999999999s' | format(1) }}",
        "{{ '{:999999999999}'.format(1) }}",
        "{{ ('{0}' * 99999).format('x' * 99999) }}",
        "{{ rows | tojson(indent=10**12) }}",
        "{{ [1] | batch(10**12, 0) }}",
        "{{ [1] | slice(10**12) }}",
    ];
    let growing = [
        repeated("'x'", "n.v ~ n.v"),
        repeated("[1]", "n.v + n.v"),
        repeated("[1]", "[n.v, n.v]"),
        repeated("[1]", "(n.v,)"),
        repeated("[1]", "dict(a=n.v)"),
        repeated("[1]", "n.v | reverse"),
    ];
    for text in growing.iter().map(String::as_str).chain(fixed) {
        let outcome = jinja(text).map(drop).map_err(|error| error.kind());
        assert_eq!(outcome, Err(ErrorKind::Limit), "{text}");
    }
}

#[test]
fn the_longest_chains_compile_and_longer_ones_are_refused() {
    for link in ["+1", "|abs", " if 1 else 1"] {
        let chain = |length| format!("{{{{ 1{} }}}}", link.repeat(length));
        assert!(jinja(&chain(100)).is_ok(), "{link}");
        assert_eq!(
            jinja(&chain(99_999)).unwrap_err().kind(),
            ErrorKind::BadNode
        );
    }
    assert!(jinja(&format!("{{{{ {}1 }}}}", "not ".repeat(990))).is_ok());
    let branches = format!("{{% if a %}}{}{{% endif %}}", "{% elif a %}".repeat(1000));
    assert!(jinja(&branches).is_ok());
}

#[test]
fn a_passed_deadline_stops_an_empty_loop() {
    let error = render_within(
        Duration::ZERO,
        false,
        "{% for r in data.rows %}{% endfor %}",
    );
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Timeout);
}

mod with_handlebars {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    fn handlebars(text: &str) -> Result<String> {
        render_within(Duration::from_secs(60), true, text)
    }

    #[test]
    fn blocks_partials_and_the_fixed_names_work_together() {
        for (text, expected) in [
            (
                "{{#each rows}}\n- {{@index}} {{z}} {{../config.unit}}\n{{/each}}\n",
                "- 0 b kg\n- 1 a& kg",
            ),
            (
                "{{#if absent}}a{{else if (eq data.data 'shadowed')}}b{{else}}c{{/if}}",
                "b",
            ),
            (
                "{{#*inline 't'}}({{name}}{{#each kids}}{{> t}}{{/each}}){{/inline}}{{> t tree}}",
                "(r(s))",
            ),
            (
                "{{#*inline 'p'}}<{{> @partial-block}}>{{/inline}}{{#> p}}x{{/p}}",
                "<x>",
            ),
            ("{{#each this}}{{@key}} {{/each}}", "rows items data tree "),
            ("{{#with tree}}{{len ../this}}{{/with}}", "4"),
            (
                "{{#*inline 'p'}}\na\nb\n{{/inline}}\n  {{> p}}\nc",
                "  a\n  b\nc",
            ),
        ] {
            assert_eq!(handlebars(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_key_may_have_a_helpers_name_and_any_result_is_this() {
        let logged = map! {"log" => "a", "raw" => "b", "len" => 3}.into();
        for (text, data, expected) in [
            ("{{log}}{{raw}}{{len}}", logged, "ab3"),
            (
                "{{this}} {{data}} {{config.unit}} {{len this}}",
                "é".into(),
                "é é kg 1",
            ),
            (
                "{{#each this}}{{this}}{{../result.0}}{{/each}}",
                vec![4, 5].into(),
                "4454",
            ),
        ] {
            assert_eq!(second_render(true, text, data).1.as_deref(), Some(expected));
        }
    }

    const SAMPLE: &str = r#"{"a": {"a": {"b": 0, "c": "x\ny"}, "b": 2.5, "c": "7"}, "b": 7, "c": "",
        "rows": [{"a": {"c": true}, "b": -1, "rows": []}, {"b": 3, "c": null, "rows": [{"b": 4}]}]}"#;

    fn argument() -> impl Strategy<Value = String> {
        let path = "(\\.\\./|@root\\.|this\\.)?(a|b|c|a\\.a|a\\.b|a\\.c|rows\\.1\\.b)|v|k|n|@index|@key|@first|@last|@\\.\\./index";
        prop_oneof![4 => path, 1 => "0|7|'7'|true|null"].prop_recursive(2, 6, 2, |inner| {
            prop_oneof![
                ("eq|ne|gt|gte|lt|lte|and|or", inner.clone(), inner.clone())
                    .prop_map(|(name, left, right)| format!("({name} {left} {right})")),
                ("not|len", inner).prop_map(|(name, only)| format!("({name} {only})")),
                "\\(lookup @root\\.(a 'b'|rows 1|a 'x')\\)",
            ]
        })
    }

    fn body() -> impl Strategy<Value = String> {
        let shown = "\\{\\{(\\.\\./)?(a|b|c|a\\.b|a\\.a\\.c|rows|v|k|n)\\}\\}|\\{\\{@(index|key)\\}\\}|[x\\n]";
        shown.prop_recursive(4, 24, 3, |inner| {
            let opening = prop_oneof![
                ("if|unless", argument()),
                ("each", "(@root\\.)?(a|rows)( as \\|v k\\|)?"),
                ("with", "(@root\\.)?a( as \\|v\\|)?"),
            ];
            prop_oneof![
                proptest::collection::vec(inner.clone(), 2..4).prop_map(|parts| parts.concat()),
                (opening, inner.clone(), inner.clone()).prop_map(|((name, given), yes, no)| {
                    format!("{{{{#{name} {given}}}}}{yes}{{{{else}}}}{no}{{{{/{name}}}}}")
                }),
                argument().prop_map(|given| format!("{{{{> p a n={given}}}}}")),
                inner.prop_map(|block| format!("{{{{#> frame}}}}{block}{{{{/frame}}}}")),
            ]
        })
    }

    proptest! {
        #![proptest_config(generate::config(400))]

        #[test]
        fn the_output_is_that_of_the_crates_own_renderer(body in body()) {
            let text = format!(
                "{{{{#*inline 'p'}}}}({{{{b}}}}{{{{n}}}}{{{{@index}}}}){{{{/inline}}}}\
                 {{{{#*inline 'frame'}}}}<{{{{> @partial-block}}}}>{{{{/inline}}}}{body}."
            );
            let mut registry = ::handlebars::Handlebars::new();
            registry.register_escape_fn(::handlebars::no_escape);
            let data = json::parse(SAMPLE.as_bytes(), 100).unwrap();
            // The crate fails on a name in a list, where the manual promises a blank.
            let theirs = registry.render_template(&text, &data);
            prop_assume!(theirs.is_ok());
            prop_assert_eq!(second_render(true, &text, data).1, theirs.ok(), "{}", text);
        }
    }

    #[test]
    fn errors_are_placed_in_the_markdown_file() {
        for (text, kind) in [
            ("a\n{{#if a}}{{/each}}", ErrorKind::BadNode),
            ("{{#if rows}}\n{{shout 1}}{{/if}}", ErrorKind::FenceError),
        ] {
            let error = handlebars(text).unwrap_err();
            assert_eq!((error.kind(), error.line()), (kind, Some(11)), "{text}");
        }
    }

    #[test]
    fn there_is_no_way_around_the_limits() {
        let loops = |body: &str| "{{#each @root.rows}}".repeat(60) + body + &"{{/each}}".repeat(60);
        let error = render_within(Duration::from_millis(50), true, &loops("")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);

        let flood = loops(&"x".repeat(9999));
        for text in [
            "{{#*inline 'p'}}{{> p 1}}{{/inline}}{{> p}}",
            "{{#*inline 'p'}}{{> p a=this b=this}}{{/inline}}{{> p}}",
            &flood,
            &("{{#*inline 'p'}}{{/inline}}{{#> p}}".to_owned() + &flood + "{{/p}}"),
            &("{{#if rows}}".repeat(1000) + &"{{/if}}".repeat(1000)),
        ] {
            assert_eq!(handlebars(text).unwrap_err().kind(), ErrorKind::Limit);
        }
        for text in [
            "{{#if a}}".repeat(99_999),
            "{{#if a}}".repeat(999),
            "{{not ".to_owned() + &"(not ".repeat(99_999),
            "{{not ".to_owned() + &"(not ".repeat(99),
        ] {
            assert_eq!(handlebars(&text).unwrap_err().kind(), ErrorKind::BadNode);
        }
    }
}

#[test]
fn jinja_has_the_usual_filters_and_string_methods() {
    for (text, expected) in [
        (
            "{{ '%s=%03d' % ('a', 7) }} {{ '%.1f' % 2 }} {{ rows[0].a % 2 }}",
            "a=007 2.0 0",
        ),
        ("{{ 'one two three four' | truncate(9) }}", "one..."),
        (
            "{{ 'one two three four' | truncate(9, true, '~') }}",
            "one two ~",
        ),
        ("{{ 'one two' | truncate(length=3) }}", "one two"),
        ("{{ 'ab cd ef' | wordwrap(5) }}", "ab cd\nef"),
        ("{{ 'a, b' | wordcount }}{{ 'ab' | center(5) }}", "2  ab "),
        (
            "{{ '<b>x</b>' | striptags }} {{ 1500 | filesizeformat }}",
            "x 1.5 kB",
        ),
        (
            "{{ 'x' | int }} {{ '' | float }} {{ 'x' | int(default=3) }}",
            "0 0.0 3",
        ),
        (
            "{{ 'é'.ljust(3, '.') }}{{ 'a'.rjust(2) }}{{ '-5'.zfill(4) }}",
            "é.. a-005",
        ),
        (
            "{{ '%-4s|%d%%|%4.2s|%3s|' % ('éé', 7, '日本語', 'a') }}{{ '%(n)3s' | format(n='ü') }}",
            "éé  |7%|  日本|  a|  ü",
        ),
        (
            "{{ '{{{1:é>3}}}{0:03}{r[0]:^3}'.format(5, 'ß', r=['ö']) }}{{ '{}{:2}|'.format('é', 'é') }}",
            "{ééß}005 ö éé |",
        ),
        (
            "{{ '%d%%|%.1f|%3i' % (7 / 2, 2.5, -2.0) }} {{ '%d' | format(3.0) }}",
            "3%|2.5| -2 3",
        ),
        ("{{ 'a=b=c'.partition('=')[2].removeprefix('b') }}", "=c"),
    ] {
        assert_eq!(jinja(text).unwrap(), expected, "{text}");
    }
    for text in [
        "{{ 'a'.ljust(10**12) }}",
        "{{ 'a' | center(10**12) }}",
        "{{ '%99999999999d' % 1 }}",
    ] {
        assert_eq!(jinja(text).unwrap_err().kind(), ErrorKind::Limit, "{text}");
    }
}

#[test]
fn an_unknown_filter_is_found_without_rendering() {
    let source = |text| Template {
        handlebars: false,
        source: text,
        slug: "n",
        first_line: 10,
    };
    compile(&source(
        "{{ a | tojson | truncate(5) | upper }} {{ a % 2 }}",
    ))
    .unwrap();
    let error = compile(&source("a\n{{ a | uper }}")).unwrap_err();
    assert_eq!((error.kind(), error.line()), (ErrorKind::BadNode, Some(11)));
}

#[test]
fn handlebars_knows_the_length_of_a_list() {
    let text = "{{rows.length}} {{#if tree.kids.length}}{{#each tree.kids}}{{this.kids.length}}\
                {{/each}}{{/if}} {{#if (gt rows.length 1)}}many{{/if}}{{tree.length}}{{no.length}}";
    let rendered = render_within(Duration::from_secs(60), true, text);
    assert_eq!(rendered.unwrap(), "2 0 many");
}
