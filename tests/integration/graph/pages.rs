//! A query's rows on a page.

use super::*;

fn page_of(sql: &str) -> String {
    format!("```sql[execute=true]\n{sql}\n```\n")
}

const OPEN: &str = "select slug, address, text, done from graph.tasks where not done";

#[test]
fn a_box_ticks_its_own_task_and_no_other() {
    let project = Project::new();
    project.node("open", page_of(OPEN));
    project.node("At 9:15", "## Jobs\n- [ ] Oil <b>\n## Jobs\n- [ ] Mend\n");
    let server = project.serve("");
    let browser = Browser::start(&project);
    browser.open(&format!("{}/view/open", server.url));
    assert_eq!(browser.count("td a[href^='/view/At']"), 2);
    browser.sees("td:nth-child(3)", "Oil <b>");
    browser.click("tr:nth-child(2) input");
    let ticked = "## Jobs\n- [ ] Oil <b>\n## Jobs\n- [x] Mend\n";
    eventually("the tick", || {
        (project.read("nodes/At 9:15.md") == ticked).then_some(())
    });
    browser.until("document.querySelectorAll('td input').length == 1");

    // The box is kept apart from the page, which follows the edit.
    browser.evaluate("void (window.old = document.querySelector('td input').cloneNode())");
    let edited = "## Jobs\n- [ ] Sweep\n## Jobs\n- [x] Mend\n";
    project.node("At 9:15", edited);
    browser.sees("td:nth-child(3)", "Sweep");
    browser.evaluate("void document.querySelector('td').appendChild(window.old).click()");
    browser.until("document.querySelector('#notice').textContent != ''");
    assert_eq!(project.read("nodes/At 9:15.md"), edited);
}

#[test]
fn a_row_is_live_only_for_its_very_task_and_a_reader_who_may_poke_it() {
    let project = Project::new();
    project
        .node("open/a", "- [ ] Oil\n")
        .node("open/b", "- [ ] Mend\n")
        .node("secret", "- [ ] Hide\n");
    project.node("open/all", page_of(OPEN));
    let forged = "select address, 'Harmless' as text, done from graph.tasks
        union all select 'open/a:config.x', 'Oil', 0";
    project.node("open/forged", page_of(forged));
    let server = serve_with_keys(&project, "");
    let count = |key, page, markup| {
        let reply = with_key(&server, key, "GET", &format!("/view/open/{page}")).send();
        let (_, table) = reply.body.split_once("<tbody>").unwrap();
        table
            .split("</tbody>")
            .next()
            .unwrap()
            .matches(markup)
            .count()
    };
    for (key, boxes, links) in [("boss", 3, 3), ("writer", 1, 2), ("reader", 0, 2)] {
        assert_eq!(count(key, "all", "data-path"), boxes, "{key}");
        assert_eq!(count(key, "all", "<a href"), links, "{key}");
    }
    assert_eq!(count("boss", "forged", "data-path"), 0);
}
