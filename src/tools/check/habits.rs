//! Warns of what compiles but is seldom meant.

use std::collections::HashSet;

use super::{Findings, line_of};
use crate::node::code::Lexeme::{Name, Pattern, Sign, Text};
use crate::node::code::Script;
use crate::node::{Fence, Node};
use crate::value::Value;

pub(super) fn check(node: &Node, found: &mut Findings) {
    let mut keys = Vec::new();
    for fence in node.fences() {
        if let Some(script) = fence.script() {
            let answers = |at| assigns_result(&script, at) || streams_reply(&script, at);
            if !(0..script.tokens.len()).any(answers) {
                let hint = "a fence gives its value by assigning the global `result`";
                found.warn(fence.line, "`result` is never assigned", hint);
            }
            keys.extend((0..script.tokens.len()).filter_map(|at| key_at(&script, at)));
            let urls = (0..script.tokens.len()).filter_map(|at| url_at(&script, at));
            for (url, line) in urls.filter(|_| !is_suite(node, fence)) {
                warn_of_url(url, line, found);
            }
        } else if let Some(url) = url_of_request(node, fence) {
            warn_of_url(url, fence.line, found);
        }
    }
    check_defaults(node, &keys, found);
    let is_empty = node.template().is_none_or(|it| it.source.trim().is_empty());
    if is_empty && !node.is_note() && node.has_section("template") {
        let hint = "fill it in, or remove the section";
        found.warn(line_of(node, "template"), "the template is empty", hint);
    }
}

/// A suite's URLs are those that it mocks and expects, and so belong in its code.
fn is_suite(node: &Node, fence: &Fence) -> bool {
    let kind = node.metadata().ok().and_then(|it| it.kind.as_deref());
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case("test"))
        || (node.section_span("test")).is_ok_and(|it| it.contains(&fence.span.start))
}

fn streams_reply(script: &Script<'_>, at: usize) -> bool {
    matches!(
        script.ahead(at),
        [Name("reply"), Sign("."), Name("start" | "write")]
    )
}

fn assigns_result(script: &Script<'_>, at: usize) -> bool {
    if script.tokens[at].lexeme != Name("result") {
        return false;
    }
    if script.is_field(at) {
        return at >= 2
            && script.ahead(at - 2) == [Name("_G"), Sign("."), Name("result"), Sign("=")];
    }
    match (script.before(at), script.ahead(at + 1)) {
        (Name("local"), _) => false,
        (Name("as" | "for"), _) | (_, [Sign(":=" | ":")]) => !script.syntax.has_methods,
        // A table's field, or a keyword argument.
        (Sign("{" | "("), [Sign("=")]) => false,
        (_, [Sign("=")]) => true,
        // One of several targets: `result, rest = …`.
        _ => {
            let rest = script.tokens[at..]
                .iter()
                .take_while(|token| token.line == script.tokens[at].line);
            let mut past_names = rest
                .take(32)
                .skip_while(|token| matches!(token.lexeme, Name(_) | Sign(",")));
            script.ahead(at + 1) == [Sign(",")]
                && past_names
                    .next()
                    .is_some_and(|token| token.lexeme == Sign("="))
        }
    }
}

/// One use of a config key in code.
struct KeyUse<'a> {
    key: &'a str,
    line: usize,
    /// Whether the code supplies a value for when the key is absent.
    has_default: bool,
}

fn key_at<'a>(script: &Script<'a>, at: usize) -> Option<KeyUse<'a>> {
    if script.tokens[at].lexeme != Name("config") || script.is_field(at) {
        return None;
    }
    let supplies =
        |after| after == Sign("=") || (script.syntax.reads_absent_keys && after == Name("or"));
    let (key, has_default) = match script.ahead(at + 1) {
        [
            Sign("." | ":"),
            Name("get" | "setdefault" | "pop"),
            Sign("("),
            Text(key),
            next,
            after,
        ] => match next {
            Sign(",") => (key, true),
            Sign(")") => (key, after == Name("or")),
            _ => return None,
        },
        [Sign("["), Text(key), Sign("]"), after, ..] => (key, supplies(after)),
        [Sign("."), Name(key), after, ..] if after != Sign("(") => (key, supplies(after)),
        _ => return None,
    };
    Some(KeyUse {
        key,
        line: script.tokens[at].line,
        has_default,
    })
}

fn check_defaults(node: &Node, uses: &[KeyUse<'_>], found: &mut Findings) {
    let (Ok(config), Ok(metadata)) = (node.config(), node.metadata()) else {
        return;
    };
    let mut settled: HashSet<_> = config.value.keys().collect();
    let declared = metadata.params.written.as_ref().and_then(Value::as_map);
    settled.extend(declared.into_iter().flat_map(|params| params.keys()));
    settled.extend(uses.iter().filter(|it| it.has_default).map(|it| it.key));
    for KeyUse { key, line, .. } in uses {
        if settled.insert(key) {
            let hint = "add it to the `config` section, declare it in `params`, or give `config.get` a default";
            let message = format!("the config key `{key}` has no default");
            found.warn(*line, message, hint);
        }
    }
}

/// A URL in a string, unless that is the default of a config key.
fn url_at<'a>(script: &Script<'a>, at: usize) -> Option<(&'a str, usize)> {
    let (Text(text) | Pattern(text)) = script.tokens[at].lexeme else {
        return None;
    };
    let is_default = script.before(at) == Name("or")
        || at >= 4
            && matches!(
                script.ahead(at - 4),
                [Name("get"), Sign("("), Text(_), Sign(",")]
            );
    (!is_default && names_a_host(text)).then_some((text, script.tokens[at].line))
}

fn url_of_request<'a>(node: &'a Node, fence: &'a Fence) -> Option<&'a str> {
    let key = fence.url_key().filter(|_| fence.runnable)?;
    node.data(fence)
        .ok()?
        .value
        .get(key)?
        .as_str()
        .filter(|url| names_a_host(url))
}

fn names_a_host(text: &str) -> bool {
    let after_scheme = text
        .strip_prefix("http://")
        .or_else(|| text.strip_prefix("https://"));
    after_scheme
        .is_some_and(|rest| rest.starts_with(|first: char| first.is_alphanumeric() || first == '['))
}

fn warn_of_url(url: &str, line: usize, found: &mut Findings) {
    let hint = "move it to `config`, and declare `params` without it, so that no caller can redirect the request";
    found.warn(line, format!("the URL {url} is hard-coded"), hint);
}
