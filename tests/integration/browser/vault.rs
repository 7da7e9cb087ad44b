//! A vault's markup on its pages: callouts, embeds, links to places, footnotes and files.

use crate::rig::*;

const PICTURE: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>"#;

/// What this expression of `it` gives for each element.
fn each(browser: &Browser, selector: &str, expression: &str) -> Value {
    browser.evaluate(&format!(
        "[...document.querySelectorAll({})].map(it => {expression})",
        json!(selector)
    ))
}

fn open(project: &Project, server: &Server, path: &str) -> Browser {
    let browser = Browser::start(project);
    browser.open(&format!("{}{path}", server.url));
    browser
}

#[test]
fn callouts_urls_tags_and_breaks_are_shown() {
    let project = Project::new();
    project.node(
        "n",
        "> [!tip] ![Pot](x.png)\n> Warm.\n\n> [!WARNING]\n> Hot.\n\n> [!faq]- Why *so*?\n> - [ ] ask\n> > [!x|y] Inner\n\n> [!no](a.md)\n\n\
         See http://127.0.0.1:1/a_b_*c?x=1&amp;y=2#top, www.example.org. Not `http://127.0.0.1:2` or a.md.\n\n\
         #shed/left \\#no a#b #12 one<BR />two\n\n<br>\n",
    );
    project.node("other", "---\ntags: shed/left\n---\n");
    let server = project.serve("");
    let browser = open(&project, &server, "/view/n");
    assert_eq!(
        each(
            &browser,
            ".callout .title, .callout summary",
            "it.textContent"
        ),
        json!(["Pot", "Warning", "Why so?", "Inner"])
    );
    assert_eq!(browser.count(".callout details:not([open]) input"), 1);
    assert_eq!(browser.count("#page br"), 2);
    assert_eq!(
        each(&browser, "#page a[href]", "it.getAttribute('href')"),
        json!([
            "/view/a",
            "http://127.0.0.1:1/a_b_*c?x=1&y=2#top",
            "https://www.example.org",
            "/?tag=shed%2Fleft"
        ])
    );
    browser.click("a.tag");
    browser.sees("#found", "2 notes match.");
    assert_eq!(
        browser.evaluate("document.querySelector('#filter').value"),
        "tag:shed/left"
    );
}

#[test]
fn a_link_lands_on_the_place_that_it_names() {
    let project = Project::new();
    project.node(
        "deep/guide",
        "# Guide\n\n{{include:part}}\n\n## Bread\n\n### Notes\n\nOf bread. ^crumb\n\n## Soup\n\n### Notes\n\n\
         - first\n- second ^Two\n\n| Pot |\n|---|\n| big |\n^pots\n\n> Quoted.\n\n^said\n\n\
         ## What's new?\n\n## C\n\n## C++\n\n## Set up {#install}\n\n## Keep {a, b}\n",
    );
    project.node("part", "## Soup\n\n## Extra\n");
    let links = [
        ("[[guide#Soup#Notes]]", "Notes first"),
        ("[[guide#Guide#Bread#Notes]]", "Notes Of bread."),
        ("[x](guide.md#notes-1)", "Notes first"),
        ("[[guide#soup]]", "Soup Notes"),
        ("[[guide#^crumb]]", "Of bread."),
        ("[[guide#^two]]", "second"),
        ("[[guide#^pots]]", "Pot big"),
        ("[x](deep/guide.md#%5Esaid)", "Quoted."),
        ("[x](deep/guide#whats-new)", "What's new?"),
        ("[[guide#C++]]", "C++ Set up"),
        ("[x](guide.md#install)", "Set up Keep {a, b}"),
        ("[[guide#Extra]]", "Extra Bread"),
    ];
    project.node("n", links.map(|(link, _)| link).join(" "));
    let server = project.serve("");
    let browser = open(&project, &server, "/view/n");
    let urls = each(&browser, "#page a", "it.href");
    for (index, (link, words)) in links.into_iter().enumerate() {
        browser.open(urls[index].as_str().unwrap());
        let from_there = browser.evaluate(
            "(range => (range.selectNodeContents(document.querySelector('#page')), \
             range.setStartBefore(document.querySelector(':target')), \
             range.toString().trim().replace(/\\s+/g, '')))(new Range())",
        );
        let is_there = from_there
            .as_str()
            .unwrap()
            .starts_with(&words.replace(' ', ""));
        assert!(is_there, "{link}: {from_there}");
    }
    assert!(!browser.text("#page").contains('^'));
}

#[test]
fn an_embed_shows_what_its_reader_may_see_and_runs_nothing() {
    let project = Project::new();
    let code = fetch("lua", "error('it' .. ' ran')");
    let text = "![[open]] ![[open#config]] ![[closed]] ![[closed#^k]] ![[host]]\n";
    project.node("host", format!("---\npublic: true\n---\n{text}"));
    project.node("closed", "Private words. ^k\n");
    project.node(
        "sub/open",
        format!(
            "---\npublic: true\nowner: Meta\n---\nShared[^1] <!-- aside --> ${{closed:content}} ![[closed]] ![](a.svg)\n\n\
             [^1]: A note.\n\n## config\n```yaml\nkey: hush\n```\n{code}"
        ),
    );
    project
        .file("nodes/img/a.svg", PICTURE)
        .file("nodes/img/b.svg", PICTURE);
    let server = project
        .command("serve")
        .env("MOONFENCE_TOKEN", "full")
        .serve();
    let page = server.get("/view/host");
    page.has("Shared")
        .has("A note.")
        .has(r#"<img src="/view/img/a.svg?page=sub/open""#);
    for hidden in [
        "Private words",
        "hush",
        "Meta",
        "aside",
        "closed:content",
        " ran",
        "/view/closed",
    ] {
        let article = page.body.split_once("<main").unwrap().1;
        assert!(!article.contains(hidden), "{hidden}");
    }
    assert_eq!(server.get("/view/img/a.svg?page=sub/open").status, 200);
    assert_eq!(server.get("/view/img/b.svg?page=sub/open").status, 401);

    let request = server.request("GET", "/view/host");
    let page = request.header("Authorization", "Bearer full").send();
    page.has("hush").has("${closed:content}");
    assert_eq!(page.body.matches("Private words").count(), 2);
    assert!(!page.body.contains("it ran"));
}

#[test]
fn a_key_gets_embeds_and_matches_only_of_what_it_may_peek_at() {
    let project = Project::new();
    project.file(
        "keys.yaml",
        "ann: {token: ann-0123456789abcdef, peek: [\"mine/*\"], view: [shown]}",
    );
    project
        .node("mine/a", "Apples. ![[b]] ![[shown]] ![[theirs]]\n")
        .node("mine/b", "- [ ] Buy apples\n")
        .node("shown", "Shown apples. <!-- Aside -->\n")
        .node("secret/theirs", "Their apples.\n");
    let server = project.serve("--keys keys.yaml");
    let get = |path| {
        let request = server.request("GET", path);
        request
            .header("Authorization", "Bearer ann-0123456789abcdef")
            .send()
    };
    let page = get("/view/mine/a");
    page.has("Buy apples")
        .has("Shown apples.")
        .has("<input disabled");
    let found = get("/?q=apples");
    found.has("2 notes match.");
    for hidden in ["Aside", "Their", "secret"] {
        assert!(
            !page.body.contains(hidden) && !found.body.contains(hidden),
            "{hidden}"
        );
    }
}

#[test]
fn embeds_stop_at_the_output_limit() {
    let project = Project::new();
    project
        .node("n", "![[long]]\n\n".repeat(50))
        .node("long", "word ".repeat(2000));
    let page = project.serve("--max-output 35KB").get("/view/n");
    assert_eq!(page.body.matches(r#"<div class="embed">"#).count(), 3);
    assert_eq!(page.body.matches(r#"">long</a>"#).count(), 50);
}

#[test]
fn an_embed_stays_current_and_every_task_can_be_ticked() {
    let project = Project::new();
    let tasks = "## Plan\n\n- [ ] above\n\n### Tasks\n\n- [ ] below\n\n\
                 ## Example\n\n```yaml\nbroken: [\n```\n\n- [ ] beside\n";
    project.node("n", "![[list]]\n").node("list", "Empty.\n");
    let server = project.serve("");
    let browser = open(&project, &server, "/view/n");
    project.node("list", tasks);
    browser.sees(".embed", "beside");
    for words in ["above", "below", "beside"] {
        browser.click(&format!("input[aria-label={words}]"));
        eventually(words, || {
            (project
                .read("nodes/list.md")
                .contains(&format!("[x] {words}")))
            .then_some(())
        });
        browser.until("!document.querySelector('[aria-busy]')");
    }
}

#[test]
fn each_note_of_a_page_has_its_own_footnotes() {
    let project = Project::new();
    project
        .node("n", "Own[^1] [^only]\n\n{{include:whole}}\n\nSee {{include:parts:a}} and {{include:parts:b}} here.\n\n[^1]: Of the page.\n")
        .node("whole", "Whole[^1] [^only]\n\n[^1]: Of the whole.\n[^only]: Only there.\n")
        .node("parts", "## a\n\nA[^1]\n\n## b\n\nB[^1]\n\n## c\n\nC[^3]\n\n[^1]: Of the parts.[^2]\n[^2]: Nested.\n[^3]: Unused.\n");
    let server = project.serve("");
    let browser = open(&project, &server, "/view/n");
    let definition = "document.getElementById(it.hash.slice(1)).querySelector('p').firstChild.data";
    let parts = "Of the parts.";
    assert_eq!(
        each(&browser, ".footnote-reference a", definition),
        json!([
            "Of the page.",
            "Of the whole.",
            "Only there.",
            parts,
            parts,
            "Nested."
        ])
    );
    assert_eq!(browser.count(".footnote-definition"), 5);
    browser.sees("#page", "Own1 [^only]");
    browser.sees("#page", "See A4 and B4 here.");
}

#[test]
fn pictures_are_found_by_name_and_missing_files_are_marked() {
    let project = Project::new();
    project
        .node(
            "days/n",
            "![[a.svg|100]] ![Plan|80x60](a.svg) ![2024](b.svg)\n\n| x |\n|---|\n| ![[a.svg\\|30]] |\n\n\
             [![](http://127.0.0.1:1/badge.svg)](http://127.0.0.1:1/) [](m.pdf) [[m.pdf#page=2]]\n\n\
             ![](gone.png) [sheet](data.csv) [[gone.pdf]] [later](later.md)\n",
        )
        .file("nodes/img/a.svg", PICTURE)
        .file("nodes/b.svg", "")
        .file("nodes/days/b.svg", PICTURE)
        .file("nodes/docs/m.pdf", "%PDF-")
        .file("nodes/days/data.csv", "a,b");
    let server = project.serve("");
    let browser = open(&project, &server, "/view/days/n");
    assert_eq!(
        each(&browser, "#page img", "[it.alt, it.naturalWidth, it.width]"),
        json!([
            ["", 40, 100],
            ["Plan", 40, 80],
            ["2024", 40, 40],
            ["", 40, 30]
        ])
    );
    assert_eq!(
        each(
            &browser,
            "#page a",
            "[it.text, it.getAttribute('href'), it.className]"
        ),
        json!([
            ["http://127.0.0.1:1/badge.svg", "http://127.0.0.1:1/", ""],
            ["m.pdf", "/view/docs/m.pdf", ""],
            ["m.pdf#page=2", "/view/docs/m.pdf#page=2", ""],
            ["gone.png", null, "missing"],
            ["sheet", null, "missing"],
            ["gone.pdf", null, "missing"],
            ["later", "/view/days/later", "missing"],
        ])
    );
}

#[test]
fn the_index_is_a_tree_and_a_search_opens_a_note_at_its_hit() {
    let project = Project::new();
    for number in 0..55 {
        project.node(&format!("log/2031/day-{number}"), "Some rain.\n");
    }
    let filler = "Filler.\n\n".repeat(200);
    project.node(
        "shop/far",
        format!("{filler}The <b> STRASSE, or *Straßen*bahn.\n\n{filler}"),
    );
    project.node("top", "");
    let server = project.serve("");
    let browser = open(&project, &server, "/");
    assert_eq!(
        each(&browser, "#tree summary", "it.textContent"),
        json!(["log 55", "2031 55", "shop 1"])
    );
    let in_sight = || {
        each(
            &browser,
            ".cards strong",
            "it.checkVisibility() ? it.textContent : ''",
        )
    };
    let in_sight = || {
        in_sight()
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| *it != "")
            .count()
    };
    assert_eq!(in_sight(), 1);
    browser.fill("#filter", "log day-4");
    eventually("the cards of that name", || {
        (in_sight() == 11).then_some(())
    });

    browser.fill("#filter", "rain");
    browser.sees("#found", "The first 50 of 55 matches.");
    browser.click("#rest");
    browser.sees("#found", "55 notes match.");
    assert_eq!(browser.count("#found li mark"), 55);

    browser.fill("#filter", "straße");
    browser.sees("#found", "1 note matches.");
    browser.click("#found a");
    browser.until("document.querySelector('#hit')?.getBoundingClientRect().bottom < innerHeight");
    assert_eq!(
        each(&browser, "mark", "it.textContent"),
        json!(["STRASSE", "Straße"])
    );
}

#[test]
fn a_page_is_the_same_whether_what_is_closed_to_its_reader_exists_or_not() {
    let project = Project::new();
    project.file(
        "keys.yaml",
        "ann: {token: ann-0123456789abcdef, peek: [\"mine/*\"]}",
    );
    let links = "[[x]] ![[x]] [[hr/x#y]] [a](x.md) [a](../hr/x.md) [a](/hr/x.md) [[plan]] \
                 ![[x.png]] ![](x.png) ![](../hr/x.png) ![](/hr/x.png) ![[both.png]]";
    project
        .node("mine/n", links)
        .node("mine/deep/plan", "")
        .file("nodes/mine/deep/both.png", "");
    let server = project.serve("--keys keys.yaml");
    let article = || {
        let request = server.request("GET", "/view/mine/n");
        let request = request.header("Authorization", "Bearer ann-0123456789abcdef");
        let body = request.send().body;
        body[body.find("<article").unwrap()..body.find("</article>").unwrap()].to_owned()
    };
    let without = article();
    assert!(
        without.contains("/view/mine/deep/plan") && without.contains("/view/mine/deep/both.png")
    );
    project
        .node("hr/x", "## Y")
        .node("plan", "")
        .node("x.png", "");
    project
        .file("nodes/hr/x.png", "")
        .file("nodes/both.png", "");
    assert_eq!(article(), without);
}

#[test]
fn a_phone_shows_the_box_and_the_text_of_each_task_of_a_query() {
    let project = Project::new();
    let query = "select slug, address, section, line, due, text, done from graph.tasks";
    project.node("n", fetch("sql[execute=true]", query)).node(
        "projects/the-long-wall-behind-the-shed",
        "## Before the winter comes\n\n- [ ] Point the joints between the stones, from the gate on\n",
    );
    let server = project.serve("");
    let browser = open(&project, &server, "/view/n");
    let is_in_sight = "(box => box.left >= 0 && box.right <= 360)(it.getBoundingClientRect())";
    assert_eq!(
        each(
            &browser,
            ".tasks input, .tasks [data-column=text]",
            is_in_sight
        ),
        json!([true, true])
    );
    let overflow = each(&browser, ".tasks", "it.scrollWidth - it.clientWidth");
    assert_eq!(overflow, json!([0]));
}
