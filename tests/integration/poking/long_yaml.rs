//! Pokes in long YAML, of which only the lines around the change are parsed again.

use crate::rig::*;

const ITEMS: usize = 300;

/// `before` is put above the data.
fn document(before: &str) -> String {
    let item = |at| match at % 3 {
        0 => format!("  # about {at}\n  - id: {at}  # kept\n    price: 1.50\n    tags: [a, b]\n"),
        1 => format!("  - id: {at}\n    note: |+\n      - no item\n      # text\n\n"),
        _ => format!("  - {{id: {at}, note: 'two\n      lines'}}\n"),
    };
    let items: String = (0..ITEMS).map(item).collect();
    let names: String = (0..ITEMS)
        .map(|at| format!("key{at}:\n- name number {at}\n"))
        .collect();
    format!(
        "## d\n```yaml\n{before}shop:\n  open: true\nitems: # all\n{items}# names\n{names}```\n"
    )
}

#[test]
fn a_poke_writes_what_it_would_with_the_whole_text_parsed() {
    // A merge key at the top makes every poke parse the whole text.
    const MERGE: &str = "<<: {}\n";
    let project = Project::new();
    project.node("part", document(""));
    project.node("whole", document(MERGE));
    let server = project.serve("");
    let mut pokes = vec![
        json!({"path": "d.items", "operation": "append", "value": {"id": 900, "note": "a\nb\n"}}),
        json!({"path": "d.items", "operation": "prepend", "value": "first"}),
        json!({"path": "d.items", "operation": "delete", "value": "first"}),
        json!({"path": "d.items[id=150].price", "operation": "increment", "value": 0.25}),
        json!({"path": "d.items[153]", "value": {"tags": [], "price": 2, "id": 153}}),
        json!({"path": "d.fresh.inner", "value": [1, 2]}),
        json!({"path": "d.key7", "operation": "append", "value": "more"}),
        json!({"path": "d.key9", "operation": "delete"}),
        json!({"path": "d.shop.open", "value": "two\nlines\n\n"}),
    ];
    for at in [ITEMS, 200, 100, 99, 1, 0] {
        pokes.push(json!({"path": format!("d.items[{at}].note"), "value": " x\ny\n"}));
        pokes.push(json!({"path": format!("d.items[{at}]"), "operation": "delete"}));
    }
    pokes.push(json!({"path": "d.items", "value": []}));
    for poke in pokes {
        let [part, whole] = ["part", "whole"].map(|slug| {
            let reply = server.post(&format!("/api/poke/{slug}"), poke.clone());
            assert_eq!(reply.status, 200, "{poke}: {}", reply.body);
            let value = server
                .get(&format!("/api/peek/{slug}?path=d"))
                .field("value");
            let text = project.read(&format!("nodes/{slug}.md"));
            (text.replace(MERGE, ""), value.to_string())
        });
        assert!(part == whole, "{poke}");
    }
}

#[test]
fn an_alias_far_away_follows_its_anchor() {
    let project = Project::new();
    let text = document("base: &b\n  n: 1\n").replace("# names\n", "copy: *b\n");
    project.node("n", text);
    let server = project.serve("");
    let poke = json!({"path": "d.base.n", "value": 2});
    assert_eq!(server.post("/api/poke/n", poke).status, 200);
    assert_eq!(server.get("/api/peek/n?path=d.copy.n").field("value"), 2);
}
