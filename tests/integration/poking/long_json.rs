//! Pokes in long JSON, of which only the children around the change are parsed again.

use crate::rig::*;

const ITEMS: usize = 400;

fn data() -> Value {
    let item = |at| json!({"id": at, "price": 1.5, "note": "a \"],\" é", "tags": ["a", {}]});
    let mut data = json!({"shop": {"items": Vec::from_iter((0..ITEMS).map(item))}});
    for at in 0..ITEMS {
        data[format!("key{at}")] = json!([format!("name number {at}")]);
    }
    data
}

/// Pokes the same data in two nodes, and expects the same text and value of both.
fn poke_beside_whole(kind: &str, json: &str) {
    let project = Project::new();
    project.node("part", format!("## d\n```{kind}\n{json}\n```\n"));
    // A list's only item is always parsed whole.
    project.node("whole", format!("## d\n```{kind}\n[{json}]\n```\n"));
    let server = project.serve("");
    let mut pokes = vec![
        (
            ".shop.items".to_owned(),
            "append",
            json!({"id": 900, "note": "a\nb"}),
        ),
        (".shop.items".to_owned(), "prepend", json!("first")),
        (".shop.items".to_owned(), "delete", json!("first")),
        (
            ".shop.items[id=150].price".to_owned(),
            "increment",
            json!(0.25),
        ),
        (
            ".shop.items[153]".to_owned(),
            "set",
            json!({"tags": [], "id": 153}),
        ),
        (".fresh.inner".to_owned(), "set", json!([1, 2])),
        (".key7".to_owned(), "append", json!("more")),
        (".key9".to_owned(), "delete", Value::Null),
        (".fresh".to_owned(), "delete", Value::Null),
    ];
    for at in [ITEMS, ITEMS - 2, 200, 2, 1, 0] {
        pokes.push((format!(".shop.items[{at}].added"), "set", json!("x,")));
        pokes.push((format!(".shop.items[{at}]"), "delete", Value::Null));
    }
    pokes.push((".shop.items".to_owned(), "set", json!([])));
    for (path, operation, value) in pokes {
        let [part, whole] = [("part", "d"), ("whole", "d[0]")].map(|(slug, top)| {
            let mut poke = json!({"path": format!("{top}{path}"), "operation": operation});
            if !value.is_null() {
                poke["value"] = value.clone();
            }
            let reply = server.post(&format!("/api/poke/{slug}"), poke);
            assert_eq!(reply.status, 200, "{path}: {}", reply.body);
            let peeked = server
                .get(&format!("/api/peek/{slug}?path=d"))
                .field("value");
            (project.read(&format!("nodes/{slug}.md")), peeked)
        });
        let unwrapped = whole.0.replacen("\n[", "\n", 1).replace("]\n```", "\n```");
        assert!(
            part.0 == unwrapped && part.1 == whole.1[0],
            "{operation} {path}"
        );
    }
}

#[test]
fn a_poke_in_indented_json_writes_what_it_would_with_the_whole_text_parsed() {
    poke_beside_whole("json", &format!("{:#}", data()));
}

#[test]
fn so_does_one_in_a_single_line() {
    poke_beside_whole("json", &data().to_string());
}

#[test]
fn so_does_one_among_comments_and_trailing_commas() {
    let json = format!("{:#}", data()).replace("{}\n", "{}, // nothing\n");
    poke_beside_whole("jsonc", &json);
}
