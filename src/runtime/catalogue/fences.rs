//! Fences by their ids, as the clients of Oculus know them.

use super::Catalogue;
use crate::error::{ErrorKind, Result};
use crate::folder::{Labels, NodeRef, Wanted, fold};
use crate::node::{Fence, Node, check_slug, split_tags};
use crate::rights::{Right, Rights};
use crate::value::{Map, Value};

const BEFORE_NUMBER: &str = "-fence-";

/// One fence of one version of a node.
pub(crate) struct FenceRef {
    node: NodeRef,
    number: usize,
}

impl Catalogue {
    /// The entries of one node's fences or of every node's, that are of a type and have some tags.
    /// Of a node that the caller may only call, just those that run are listed.
    pub(crate) fn fences(
        &self,
        [slug, type_name, tags]: [Option<String>; 3],
        rights: &Rights,
    ) -> Result<Vec<Map>> {
        let tags = split_tags(&tags.into());
        let of_node = |node: &Node| {
            let may = |right| rights.may(right, node.slug());
            let (may_peek, may_call) = (may(Right::Peek), may(Right::Call));
            let is_wanted = |(_, fence): &(usize, &Fence)| {
                (may_peek || (may_call && fence.runnable))
                    && (type_name.as_ref()).is_none_or(|name| node.is_of_type(fence, name))
                    && (tags.iter()).all(|tag| tags_of(node, fence).contains(&fold(tag)))
            };
            let wanted = node.fences().iter().enumerate().filter(is_wanted);
            Vec::from_iter(wanted.map(|(number, _)| entry(node, number)))
        };
        if let Some(slug) = slug {
            if !rights.knows(&slug) {
                return check_slug(&slug).map(|()| Vec::new());
            }
            return Ok((self.store.find(&slug)?).map_or(Vec::new(), |node| of_node(&node)));
        }
        let all = Wanted {
            words: &[],
            fits: None,
            labels: Labels::default(),
            limit: usize::MAX,
            deadline: self.limits.deadline(),
        };
        let by_node = self.store.search(&all, of_node)?.matches;
        Ok(by_node.into_iter().flatten().collect())
    }

    /// The fence that `SLUG-fence-N` or `SLUG:LABEL` names.
    pub(crate) fn fence(&self, id: &str, only_runnable: bool) -> Result<FenceRef> {
        let absent = || {
            let what = if only_runnable {
                "runnable fence"
            } else {
                "fence"
            };
            let error = ErrorKind::NotFound.because(format!("there is no {what} `{id}`"));
            error.with_hint("an id is SLUG-fence-N, counting from 0, or SLUG:LABEL")
        };
        let (node, number) = match (id.split_once(':'), id.rsplit_once(BEFORE_NUMBER)) {
            (Some((slug, label)), _) => {
                let node = self.store.node(slug)?;
                let number = node.labelled(label)?;
                (node, number)
            }
            (None, Some((slug, digits))) => (self.store.node(slug)?, digits.parse().ok()),
            (None, None) => return Err(absent()),
        };
        let fits = |fence: &Fence| fence.runnable || !only_runnable;
        let number = number.filter(|number| node.fences().get(*number).is_some_and(fits));
        let number = number.ok_or_else(absent)?;
        Ok(FenceRef { node, number })
    }
}

/// The node that a fence's id names.
pub(crate) fn slug_of_fence(id: &str) -> Option<&str> {
    let (slug, _) = id.split_once(':').or(id.rsplit_once(BEFORE_NUMBER))?;
    Some(slug)
}

impl FenceRef {
    fn fence(&self) -> &Fence {
        &self.node.fences()[self.number]
    }

    pub fn with_content(&self) -> Map {
        let (mut entry, body) = (entry(&self.node, self.number), &self.fence().body);
        entry.insert("content", body.strip_suffix('\n').unwrap_or(body));
        entry
    }

    /// What a call names to run it: its label or section if that means it, and else its number.
    pub fn target(&self) -> String {
        let (node, fence) = (&self.node, self.fence());
        let names = [fence.label.as_deref(), node.section_at(fence.line)];
        let means_it = |name: &&str| node.entry(name).is_ok_and(|it| it.line == fence.line);
        match names.into_iter().flatten().find(means_it) {
            Some(name) => format!("{}:{name}", node.slug()),
            None => format!("{}:[{}]", node.slug(), self.number),
        }
    }

    /// Those that a caller may set. A fence that doesn't run has none.
    pub fn parameters(&self) -> Result<Map> {
        let schema: Value = match self.fence().runnable {
            true => self.node.input_schema()?.into(),
            false => Value::Null,
        };
        let properties = schema.get("properties").and_then(Value::as_map);
        let (mut params, mut required, mut optional) = (Vec::new(), Vec::new(), Vec::new());
        let mut example = Map::new();
        for (name, property) in properties.into_iter().flat_map(Map::iter) {
            let default = property.get("default").cloned().unwrap_or_default();
            let is_optional =
                default != Value::Null || !schema.items("required").contains(&name.into());
            params.push(map! {
                "name" => name,
                "type" => property.get("type").cloned().unwrap_or_else(|| "any".into()),
                "description" => property.get("description").cloned().unwrap_or_else(|| "".into()),
                "optional" => is_optional,
            });
            match is_optional {
                true => optional.push(name),
                false => required.push(name),
            }
            example.extend((default != Value::Null || !is_optional).then_some((name, default)));
        }
        Ok(map! {
            "fence_id" => id_of(&self.node, self.number),
            "params" => params,
            "required" => required,
            "optional" => optional,
            "example_call" => map! {"params" => example},
        })
    }
}

fn id_of(node: &Node, number: usize) -> String {
    format!("{}{BEFORE_NUMBER}{number}", node.slug())
}

fn entry(node: &Node, number: usize) -> Map {
    let fence = &node.fences()[number];
    map! {
        "id" => id_of(node, number),
        "slug" => node.slug(),
        "type" => fence.type_name.as_str(),
        "label" => fence.label.as_deref(),
        "section" => node.section_at(fence.line),
        "line" => fence.line,
        "execute" => fence.runnable,
        "tags" => tags_of(node, fence),
        "attributes" => fence.attributes(),
    }
}

/// Its own `tags="a,b"`, and its node's.
fn tags_of(node: &Node, fence: &Fence) -> Vec<String> {
    let attributes = fence.attributes();
    let of_node = node.metadata().ok().and_then(|it| it.tags.written.as_ref());
    let written = attributes.get("tags").into_iter().chain(of_node);
    let mut tags: Vec<_> = written.flat_map(split_tags).map(|tag| fold(&tag)).collect();
    tags.sort_unstable();
    tags.dedup();
    tags
}
