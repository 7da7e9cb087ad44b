//! The HTML of `/` and `/view/{slug}`, for its owner and for the public.

use crate::rig::*;

const PUBLIC: &str = "---
public: true
note: hidden-metadata
---
# Weather

See [[private]] and [[also-public]]. {{include:part}}

## fetch
```lua
result = {word = config.word}
```

## config
```yaml
word: sunny
key: hidden-config
```

## template
```jinja2
It is {{ word }}. {# hidden-template #}
```

## more
```lua[execute=true]
error('hidden-error')
```

## North
```yaml
slots: [hidden-slot]
```
";

fn with_token(project: &Project) -> Server {
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    command.env("MOONFENCE_CALL_TOKEN", "call").serve()
}

fn get_as(server: &Server, token: &str, path: &str) -> Reply {
    server
        .request("GET", path)
        .header("Authorization", &format!("Bearer {token}"))
        .send()
}

#[test]
fn a_public_page_shows_results_and_no_workings() {
    let project = Project::new();
    project
        .node("n", PUBLIC)
        .node("hidden-backlink", "[[n]]")
        .node("private", "");
    project.node("also-public", "---\npublic: true\n---\n");
    project.node(
        "part",
        "Wind: ${:config.wind}\n\n```yaml[config]\nwind: calm\nkey: hidden-included\n```\n",
    );
    let server = with_token(&project);
    for page in [
        server.get("/view/n?word=hidden-parameter"),
        get_as(&server, "call", "/view/n"),
    ] {
        page.has("It is sunny.")
            .has("Wind: calm")
            .has("fence_error")
            .has("/view/also-public");
        for secret in ["hidden-", "<script", "/view/private", "href=\"/\""] {
            assert!(!page.body.contains(secret), "{secret} in {}", page.body);
        }
        let forms = |start| page.body.matches(start).count();
        assert_eq!(forms("<form"), forms("<form id=\"sign-out\""));
    }
    let whole = get_as(&server, "full", "/view/n");
    for shown in ["config", "template", "error", "slot", "backlink"] {
        whole.has(&format!("hidden-{shown}"));
    }
}

#[test]
fn a_public_page_leaves_out_comments_suites_and_what_is_switched_off() {
    let project = Project::new();
    project.node("part", "Part <!-- hush --> two\n");
    project.node(
        "n",
        "---\npublic: true\n---\n# Status\n\n<!-- hush\n\n{{include:part}} hush -->\n\n\
         Up <!-- hush --> now, `<!-- quoted -->`. {{include:part}}\n\n\
         ## fetch\n```lua[execute=false]\nold = 'hush'\n```\n```lua[execute=true]\nresult = 'live'\n```\n\
         ## usage\n```sh\necho sample\n```\n```http:get[execute=false]\nurl: hush\n```\n\
         ## test\n```lua[execute=true]\nresult = 'hush'\n```\n",
    );
    let page = with_token(&project).get("/view/n");
    for shown in [
        "Up  now",
        "quoted",
        "Part  two",
        "<p>live</p>",
        "echo sample",
    ] {
        page.has(shown);
    }
    assert!(!page.body.contains("hush"), "{}", page.body);
}

#[test]
fn a_public_page_drops_only_the_headings_of_its_workings() {
    let project = Project::new();
    let text = "## North\n\nCold.\n\n## Fetch\n\nThe dog.\n\n## South\n```yaml\nslots: [n]\n```\n";
    project.node("n", format!("---\npublic: true\n---\n{text}"));
    let page = with_token(&project).get("/view/n");
    assert!(
        !page
            .has(">North</h2>")
            .has(">Fetch</h2>")
            .body
            .contains("South")
    );
}

#[test]
fn a_result_that_opens_a_fence_uncovers_nothing() {
    let project = Project::new();
    let code = fetch("lua", "result = 'shown\\n\\n~~~~'");
    project.node(
        "n",
        format!("---\npublic: true\n---\n{code}## config\n```yaml\nkey: hush\n```\n"),
    );
    let page = with_token(&project).get("/view/n");
    assert!(!page.has("shown").body.contains("hush"));
}

#[test]
fn without_the_token_private_broken_and_absent_pages_look_the_same() {
    let project = Project::new();
    project
        .node("private", "# P\n")
        .node("broken", "---\npublic: true\npublic: true\n---\n");
    let server = with_token(&project);
    let absent = server.get("/view/privat");
    for path in [
        "/view/private",
        "/view/broken",
        "/view/../x",
        "/",
        "/metrics",
    ] {
        let reply = server.get(path);
        assert_eq!((reply.status, &reply.body), (401, &absent.body));
        if path != "/" {
            assert_eq!(get_as(&server, "call", path).status, 403, "{path}");
        }
    }
    // A key's index lists only the pages that it may open.
    let index = get_as(&server, "call", "/");
    assert_eq!(index.status, 200);
    assert!(!index.body.contains("/private") && !index.body.contains("/broken"));
}

#[test]
fn links_lead_to_nodes() {
    let project = Project::new();
    let text = "[[top|Up]] [[gone]] [[top#My Tasks]] [near](a%20b.md) [far](../top.md#x) [out](../../x.md)\n\n\
                | a |\n|---|\n| [[top\\|In a cell]]<br>b |\n";
    project
        .node("ops/n", text)
        .node("top", "## My Tasks:\n")
        .node("ops/a b", "");
    let server = project.serve("");
    let page = server.get("/view/ops/n");
    page.has(r#"<a href="/view/top">Up</a>"#)
        .has(r#"<a href="/view/gone" class="missing">"#)
        .has(r#"<a href="/view/top#s-my-tasks">"#)
        .has(r#"<a href="/view/ops/a%20b">near</a>"#)
        .has(r#"<a href="/view/top#s-x">far</a> out"#)
        .has(r#"<a href="/view/top">In a cell</a><br />"#);
    server
        .get("/view/top")
        .has(r#"id="s-my-tasks""#)
        .has("/view/ops/n");
}

#[test]
fn links_in_either_form_are_edges_and_citations_are_none() {
    let project = Project::new();
    let text = "[[_TOC_]] [[1]](http://127.0.0.1/) [[a.md]] [b](b.md#x) [c][] `[d](d.md)`\n\n[c]: ../c.md\n";
    project.node("in/n", text);
    let links = project.json("peek in/n:.links.links").field("value");
    assert_eq!(links, json!(["a", "in/b", "c"]));
}

#[test]
fn a_query_calls_the_node_unless_another_site_or_a_side_effect_is_involved() {
    let project = Project::new();
    let node = fetch("lua", "result = 'got ' .. config.x") + "## config\n```yaml\nx: a\n```\n";
    project
        .node("n", &node)
        .node("effect", format!("---\nside_effects: true\n---\n{node}"));
    let server = project.serve("");
    server.get("/view/n?x=b").has("got b");
    let foreign = server
        .request("GET", "/view/n?x=b")
        .header("Sec-Fetch-Site", "cross-site");
    for page in [foreign.send(), server.get("/view/effect?x=b")] {
        assert!(!page.has(">\nb</textarea>").body.contains("got b"));
    }
}

#[test]
fn a_browser_gets_its_errors_as_pages() {
    let project = Project::new();
    project.node("hello", "");
    let server = project.serve("");
    server.get("/view/helo").error("not_found");
    let page = server
        .request("GET", "/view/helo")
        .header("Accept", "text/html,*/*")
        .send();
    assert_eq!(
        page.has("<h1>not found</h1>")
            .has("did you mean `hello`?")
            .status,
        404
    );
}

#[test]
fn a_page_waits_for_a_message_or_a_request_that_it_cannot_give() {
    let project = Project::new();
    let (count, parse) = (
        "result = state.incr('n')",
        "result = json.decode(context.request.body)",
    );
    project
        .node("door", fetch_under("subscribe: door/+", "lua", count))
        .node("hook", fetch_under("webhook: true", "lua", parse))
        .node(
            "broken",
            fetch_under("webhook: true", "lua", "error('own')"),
        );
    let server = project.serve("");
    server
        .get("/view/door")
        .has("waits for a message")
        .has("door/+");
    assert_eq!(server.call("door", json!({})).data(), 1);
    server.get("/view/hook").has("waits for a request");
    server.get("/view/broken").has("fence_error");
}

#[test]
fn a_column_keeps_its_alignment() {
    let project = Project::new();
    project.node("n", "| a | b |\n|---|--:|\n| 1 | 2 |\n");
    let page = project.serve("").get("/view/n");
    page.has(r#"<td>1</td><td class="right">2</td>"#);
}

#[test]
fn a_results_cells_are_shown_as_text_however_its_table_was_made() {
    let project = Project::new();
    let cell = r"[[*a* \\| <b> &amp; `c`]] .. '\n[d](e)'";
    project.node(
        "rows",
        fetch("lua", &format!("result = {{{{k = {cell}, other = 1}}}}")),
    );
    project.node("pair", fetch("lua", &format!("result = {{k = {cell}}}")));
    project.node("short", fetch("graphnode:rows:table", ""));
    for format in ["markdown", "json"] {
        let block = format!("TableConfig: {{columns: {{Key: k}}, format: {format}}}");
        project.node(format, fetch("graphnode:rows", &block));
    }
    project.node("twice", fetch("graphnode:markdown[cache=1m]", ""));
    let server = project.serve("");
    for slug in [
        "rows", "pair", "short", "markdown", "json", "twice", "twice",
    ] {
        let page = server.get(&format!("/view/{slug}"));
        page.has(r"<td>*a* \\| &lt;b&gt; &amp;amp; `c`<br>[d](e)</td>");
        assert_eq!(
            page.body.contains("<th>other</th>"),
            matches!(slug, "rows" | "short")
        );
    }
}
