//! Levels, substitutions, includes and the fences of a page.

use crate::rig::{Project, fetch, json};

fn rendered(project: &Project, arguments: &str) -> String {
    project.run(&format!("render {arguments}")).success().stdout
}

#[test]
fn each_level_adds_one_thing() {
    let project = Project::new();
    let page = "${part:.meta.by} $${x:y}\n{{include:part}}\n```lua[execute=true]\nresult = 'done'\n```\nEnd.\n";
    project
        .node("n", page)
        .node("part", "---\nby: me\n---\nPart.\n");
    let substituted = page.replace("${part:.meta.by} $$", "me $");
    assert_eq!(rendered(&project, "n --level raw"), page);
    assert_eq!(rendered(&project, "n --level sprout"), substituted);
    assert_eq!(
        rendered(&project, "n --level stalk"),
        substituted.replace("{{include:part}}", "Part.")
    );
    assert_eq!(
        rendered(&project, "n --level data"),
        "me ${x:y}\nPart.\n\n```json\n\"done\"\n```\n\nEnd.\n"
    );
    assert_eq!(
        rendered(&project, "n"),
        "me ${x:y}\nPart.\n\ndone\n\nEnd.\n"
    );
}

#[test]
fn results_have_one_blank_line_around_them_and_stay_in_their_list_item() {
    let project = Project::new();
    let fence = "```lua[execute=true]\nresult = 'a\\nb'\n```\n";
    project.node("twice", format!("Top.\n\n{fence}{fence}\nEnd.\n"));
    project.node(
        "item",
        format!(
            "- Step:\n  {}\n- Next\n",
            fence.trim_end().replace('\n', "\n  ")
        ),
    );
    assert_eq!(
        rendered(&project, "twice"),
        "Top.\n\na\nb\n\na\nb\n\nEnd.\n"
    );
    assert_eq!(
        rendered(&project, "item"),
        "- Step:\n\n  a\n  b\n\n- Next\n"
    );
}

#[test]
fn a_pages_fences_run_at_the_same_time_and_appear_in_order() {
    let project = Project::new();
    let waits = "repeat time.sleep(0.001) until state.get('go') result = 'first'";
    let frees = "state.set('go', true) result = 'second'";
    project.node(
        "n",
        format!("```lua[execute=true]\n{waits}\n```\n```lua[execute=true]\n{frees}\n```\n"),
    );
    assert_eq!(rendered(&project, "n"), "first\n\nsecond\n");
}

#[test]
fn a_fence_runs_once_for_the_page_and_all_that_reads_it() {
    let project = Project::new();
    project.node("part", "${n:fetch}\n");
    project.node(
        "n",
        "${:fetch} {{include:part}}\n".to_owned()
            + &fetch("lua", "time.sleep(0.01) result = 'run ' .. state.incr('n')"),
    );
    assert_eq!(rendered(&project, "n"), "run 1 run 1\n## fetch\n\nrun 1\n");
}

#[test]
fn a_call_fence_is_presented_by_its_own_template_and_else_by_its_targets() {
    let project = Project::new();
    project.node(
        "n",
        fetch("lua", "result = {x = 1}") + "## template\ntarget {{ x }} {{ config.unit }}\n",
    );
    project.node("plain", fetch("graphnode:n", "unit: kg"));
    project.node(
        "own",
        fetch("graphnode:n", "") + "## template\nown {{ x }}\n",
    );
    assert_eq!(
        project.run("call plain --format markdown").stdout,
        "target 1 kg\n"
    );
    assert_eq!(project.run("call own --format markdown").stdout, "own 1\n");
}

#[test]
fn a_failure_is_shown_in_place_as_text() {
    let project = Project::new();
    project.node(
        "n",
        "A ${absent:x} B\n```lua[execute=true]\nerror('<b>`\\n# big')\n```\nC\n",
    );
    let expected = "A [**not_found**: `` n.md:1: there is no node `absent` ``] B\n\n> **fence_error**: `` n.md:3: <b>` # big ``\n\nC\n";
    assert_eq!(
        project
            .run("render n")
            .failure()
            .stderr_has("nodes/n.md:3")
            .stdout,
        expected
    );
    project.json("peek n:content").error("not_found");
}

#[test]
fn a_cycle_of_substitutions_names_its_chain() {
    let project = Project::new();
    project.node(
        "n",
        "## config\n```yaml\na: ${:config.b}\nb: ${:config.a}\n```\n",
    );
    project
        .json("peek n:config.a")
        .has("n:config.b -> n:config.a -> n:config.b")
        .error("bad_node");
}

#[test]
fn two_fences_that_read_each_other_do_not_wait_for_each_other() {
    let project = Project::new();
    project.node("slow", fetch("lua", "time.sleep(0.02) result = 1"));
    let reads =
        |other| format!("```graphnode:slow\nfirst: ${{slow:fetch}}\nthen: ${{:{other}}}\n```\n");
    project.node("n", format!("## a\n{}## b\n{}", reads("b"), reads("a")));
    let page = project.run("render n").failure().stdout;
    assert_eq!(page.matches("a cycle").count(), 2, "{page}");
}

#[test]
fn includes_and_substitutions_that_multiply_hit_the_output_limit() {
    let project = Project::new();
    for level in 0..12 {
        let next = level + 1;
        project.node(
            &format!("i{level}"),
            format!("{{{{include:i{next}}}}}").repeat(10),
        );
        project.node(
            &format!("s{level}"),
            format!("${{s{next}:content}}").repeat(10),
        );
    }
    project.node("i12", "").node("s12", "");
    for slug in ["i0", "s0"] {
        project
            .json(&format!("render {slug} --max-output 1MiB --timeout 50s"))
            .error("limit");
    }
}

#[test]
fn a_substitution_in_a_data_fence_stays_one_value() {
    let project = Project::new();
    project.node(
        "source",
        "## data\n```json\n{\"text\": \"a\\nadmin: true\", \"list\": [1]}\n```\n",
    );
    project.node(
        "n",
        "## data\n```yaml\nname: is ${source:data.text}\nlist: ${source:data.list}\n```\n",
    );
    let expected = json!({"name": "is a\nadmin: true", "list": [1]});
    assert_eq!(project.json("peek n:data").field("value"), expected);
    assert_eq!(project.json("peek n:data.list[0]").field("value"), 1);
    project.node("shown", rendered(&project, "n"));
    assert_eq!(project.json("peek shown:data").field("value"), expected);
}

#[test]
fn calls_in_code_are_edges_of_the_graph() {
    let project = Project::new();
    project
        .node(
            "n",
            fetch("python", "# call('comment')\nresult = call('other')"),
        )
        .node("other", "");
    assert_eq!(
        project.json("peek n:.links.calls").field("value"),
        json!(["other"])
    );
    assert_eq!(
        project.json("peek other:.links.backlinks").field("value"),
        json!(["n"])
    );
}

#[test]
fn an_included_result_has_a_blank_line_before_it() {
    let project = Project::new();
    project
        .node("part", fetch("lua", "result = 'done'"))
        .node("n", "Top.\n{{include:part:fetch}}\nEnd.\n");
    assert_eq!(rendered(&project, "n"), "Top.\n\ndone\n\nEnd.\n");
}

#[test]
fn a_data_fence_keeps_its_comments_when_substituted_into() {
    let project = Project::new();
    let page = "## config\n```yaml\n# Ports\na: [1, 2]\nb: ${:config.a[1]} # the last\n```\n";
    project.node("n", page);
    let expected = page.replace("${:config.a[1]}", "2");
    assert_eq!(
        rendered(&project, "n"),
        expected.replace("config\n", "config\n\n")
    );
}

#[test]
fn a_parameter_needs_no_default_to_be_substituted() {
    let project = Project::new();
    let config = "## config\n```yaml\nurl: http://${:config.host}/\n```\n";
    let call = "## fetch\n```graphnode:echo\nsaid: ${:config.text}\nurl: ${:config.url}\n```\n";
    project
        .node("echo", fetch("lua", "result = config"))
        .node("n", format!("{config}{call}"));
    let data = |parameters| project.json(&format!("call n {parameters}")).data();
    assert_eq!(
        data("text=hi host=h"),
        json!({"said": "hi", "url": "http://h/"})
    );
    assert_eq!(data("text=hi url=u"), json!({"said": "hi", "url": "u"}));
    project.json("call n host=h").error("not_found");
}

#[test]
fn an_include_stays_in_its_list_item_or_quote() {
    let project = Project::new();
    project.node("part", "a\n\nb\n");
    for (opening, expected) in [
        ("- ", "- a\n\n  b\n"),
        ("> ", "> a\n>\n> b\n"),
        ("> 10. See ", "> 10. See a\n>\n>     b\n"),
        ("- Step\n  ", "- Step\n  a\n\n  b\n"),
        ("1984 ", "1984 a\n\nb\n"),
    ] {
        project.node("n", format!("{opening}{{{{include:part}}}}\n"));
        assert_eq!(rendered(&project, "n"), expected);
    }
}

#[test]
fn the_margin_of_an_include_counts_towards_the_output_limit() {
    let project = Project::new();
    project
        .node("part", "a\n".repeat(20_000))
        .node("n", "> ".repeat(50) + "{{include:part}}\n");
    project.json("render n --max-output 1MiB").error("limit");
}
