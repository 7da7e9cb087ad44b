//! Adds and removes the items of a list and the entries of a map, laid out like their siblings.

use std::ops::Range;

use super::{Container, Patcher, Slot};
use crate::formats::lines::{line_end, line_start, next_line};
use crate::formats::splice::Splice;
use crate::formats::yaml::outline::{Child, Written};
use crate::formats::yaml::write;
use crate::value::Value;

impl Patcher<'_> {
    /// `new` is the whole list afterwards.
    pub(super) fn insert_items(
        &mut self,
        slot: Slot<'_>,
        index: usize,
        items: &[Value],
        new: &Value,
    ) {
        if items.is_empty() {
            return;
        }
        let container = self.container(slot.written);
        let written = items.iter().map(|item| match container {
            _ if self.is_json => write::json(item),
            Container::BlockList { .. } if self.cautious => {
                format!("- {}", write::flow(item, false))
            }
            Container::BlockList { indent } => write::item(item, indent),
            _ => write::flow(item, true),
        });
        self.insert(slot, index, written.collect(), new);
    }

    /// `new` is the whole map afterwards.
    pub(super) fn insert_entries<'v>(
        &mut self,
        slot: Slot<'_>,
        index: usize,
        entries: impl Iterator<Item = (&'v str, &'v Value)>,
        new: &Value,
    ) {
        let container = self.container(slot.written);
        let written = entries.map(|(key, value)| match container {
            _ if self.is_json => format!("{}: {}", write::double_quoted(key), write::json(value)),
            Container::BlockMap { indent } if !self.cautious => write::entry(key, value, indent),
            _ => format!("{}: {}", write::key(key, true), write::flow(value, true)),
        });
        self.insert(slot, index, written.collect(), new);
    }

    fn insert(&mut self, slot: Slot<'_>, index: usize, added: Vec<String>, new: &Value) {
        if added.is_empty() {
            return;
        }
        let children = slot.written.children();
        let previous = index.checked_sub(1).and_then(|at| children.get(at));
        let splice = match (self.container(slot.written), previous, children.get(index)) {
            (_, None, None)
                if slot.container == Container::Document && slot.written.span.len() == 2 =>
            {
                return self.replace(slot, new, new);
            }
            (_, None, None) => Splice::insert(slot.written.span.start + 1, added.join(", ")),
            (
                Container::BlockList { indent } | Container::BlockMap { indent },
                Some(previous),
                _,
            ) => {
                let lines = added.iter().map(|child| " ".repeat(indent) + child + "\n");
                let below = next_line(self.text, previous.value.span.end);
                Splice::insert(below, lines.collect::<String>())
            }
            (
                Container::BlockList { indent } | Container::BlockMap { indent },
                None,
                Some(first),
            ) => {
                let gap = write::new_line(indent);
                Splice::insert(first.start, added.join(&gap) + &gap)
            }
            (_, _, Some(next)) => {
                let gap = self.separator(children);
                Splice::insert(next.start, added.join(&gap) + &gap)
            }
            (_, Some(last), None) => {
                return self.append_in_flow(last, &self.separator(children), &added);
            }
        };
        self.splices.push(splice);
    }

    fn append_in_flow(&mut self, last: &Child, gap: &str, added: &[String]) {
        let end = last.value.span.end;
        let added = added.join(gap);
        let after = self.text[end..].trim_start_matches(' ');
        let after_comma = after.strip_prefix(',');
        let rest_of_line = after_comma.unwrap_or(after).trim_start_matches(' ');
        if gap.contains('\n') && rest_of_line.starts_with('#') {
            // The comment stays on the line of the child that it is about.
            let (comma, trailing) = after_comma.map_or((",", ""), |_| ("", ","));
            let line = format!("{}{added}{trailing}", &gap[1..]);
            self.splices.push(Splice::insert(end, comma));
            self.splices
                .push(Splice::insert(line_end(self.text, end), line));
        } else {
            let follows_colon = self.text[..end].ends_with(':');
            let space = if follows_colon { " " } else { "" };
            self.splices
                .push(Splice::insert(end, format!("{space}{gap}{added}")));
        }
    }

    /// The comma and the space that stand between the children of a flow collection.
    fn separator(&self, children: &[Child]) -> String {
        let own_line = children.last().and_then(|last| self.indentation(last));
        match (own_line, children) {
            (Some(indentation), _) => format!(",\n{}", &self.text[indentation]),
            (None, [.., one, other]) if &self.text[one.value.span.end..other.start] == "," => {
                ",".to_owned()
            }
            _ => ", ".to_owned(),
        }
    }

    /// The space before a child, if it is the first thing on its line.
    fn indentation(&self, child: &Child) -> Option<Range<usize>> {
        let before = self.text[..child.start].trim_end_matches([' ', '\t']);
        (before.is_empty() || before.ends_with('\n')).then_some(before.len()..child.start)
    }

    /// A child's whole lines, if it shares them with nothing but its comma and a comment.
    fn own_lines(&self, child: &Child) -> Option<Range<usize>> {
        let start = self.indentation(child)?.start;
        let end = child.value.span.end;
        let after = self.text[end..].trim_start_matches([' ', '\t', ',']);
        after
            .starts_with(['#', '\n'])
            .then(|| start..next_line(self.text, end))
    }

    /// Removes children, but never all of them.
    pub(super) fn remove_children(&mut self, parent: &Written, is_gone: impl Fn(usize) -> bool) {
        let children = parent.children();
        let is_flow = self.container(parent) == Container::Flow;
        let Some(last_kept) = (0..children.len()).rfind(|at| !is_gone(*at)) else {
            return;
        };
        let tail = children[last_kept].value.span.end..children[children.len() - 1].value.span.end;
        // Between brackets, the comma before the last children goes with them, unless a comment would too.
        let cuts_tail = is_flow
            && last_kept + 1 < children.len()
            && !(self.text[tail.start..children[last_kept + 1].start].contains('#')
                && children[last_kept + 1..]
                    .iter()
                    .all(|child| self.own_lines(child).is_some()));
        if cuts_tail {
            self.splice(tail, "");
        }
        // The child after `- first:` moves up beside the dash, so it has no line of its own any more.
        let mut is_beside_dash = false;
        for (at, child) in children.iter().enumerate() {
            if !is_gone(at) {
                is_beside_dash = false;
                continue;
            }
            self.forget_anchors(&child.value);
            let span = match (self.own_lines(child), children.get(at + 1)) {
                _ if cuts_tail && at > last_kept => continue,
                (Some(lines), _) if !is_beside_dash => {
                    self.outdent_comment(lines.end);
                    lines
                }
                (_, Some(next)) => {
                    is_beside_dash = !is_flow;
                    self.up_to(child, next)
                }
                (_, None) => child.start..child.value.span.end,
            };
            self.splice(span, "");
        }
    }

    /// Keeps an indented comment from joining a block scalar, once the lines between them are gone.
    fn outdent_comment(&mut self, from: usize) {
        let comment = self.text[from..].trim_start_matches([' ', '\n']);
        if self.cautious && comment.starts_with('#') {
            let start = self.text.len() - comment.len();
            self.splice(line_start(self.text, start)..start, "");
        }
    }

    /// From a child to the next, or to the comment lines above the next.
    fn up_to(&self, child: &Child, next: &Child) -> Range<usize> {
        let between = &self.text[child.value.span.end..next.start];
        let later_lines = between.split_once('\n').map_or("", |(_, later)| later);
        let comment = Some(later_lines.trim_start()).filter(|text| text.starts_with('#'));
        child.start..next.start - comment.map_or(0, str::len)
    }
}
