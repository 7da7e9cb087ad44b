//! The editor of a node's source. Its script saves with a poke of `.content`.

use super::audience::Audience;
use super::html::{self, Document, Text};
use crate::error::Result;
use crate::folder::NodeRef;
use crate::node::Node;
use crate::rights::{Right, Rights};
use crate::server::request::Request;
use crate::server::response::Response;
use crate::server::{Server, names};

/// The query that turns a node's page into its editor. No parameter starts with `_`.
const QUERY: &str = "_edit";

pub(super) fn is_asked_for(request: &Request<'_>) -> bool {
    request.head.uri.query() == Some(QUERY)
}

impl Server {
    /// For a node that doesn't exist, the text is empty, and the first save makes the file.
    pub(super) fn editor(&self, slug: &str, rights: &Rights) -> Result<Response> {
        rights.check(Right::Poke, slug)?;
        let found = self.runtime.store().find(slug)?;
        let state = if found.is_none() { " data-absent" } else { "" };
        let empty = || Node::parse(slug, b"", self.runtime.limits(), crate::engines::dialect);
        let node = found.map_or_else(|| empty().map(NodeRef::new), Ok)?;
        // Without `autocomplete="off"`, Back would restore an old text beside the newest ETag, and
        // its save would overwrite what came between. A browser drops the line break after the tag.
        let main = format!(
            r#"<section id="editor" data-slug="{name}" data-path="/api/poke/{path}" data-etag="{etag}"{state}>
<p class="about"><code>{name}.md</code> <span id="save-state" class="quiet" role="status"></span> <a href="{view}">View</a> <button id="save" type="button" title="Ctrl-S">Save</button></p>
<div id="refusal" role="alert"></div>
<div class="versions">
<label><span class="name">Your text</span><textarea id="source" aria-label="Your text" autocomplete="off" autocapitalize="off" spellcheck="false" autofocus>
{text}</textarea></label>
<div id="conflict" hidden><label><span class="name">The file as it is now</span><textarea id="theirs" autocomplete="off" readonly></textarea></label>
<button id="overwrite" type="button" class="minor">Replace it with your text</button></div>
</div>
<noscript>The editor needs JavaScript.</noscript>
</section>"#,
            name = Text(node.slug()),
            path = names::in_url(slug),
            view = html::view_path(slug),
            etag = Text(node.etag()),
            text = Text(node.text()),
        );
        let title = format!("Edit {slug}");
        Ok(Document::new(&title, Audience::Owner, rights, main).into_response())
    }

    pub(super) fn edit_link(&self, slug: &str, rights: &Rights) -> String {
        if self.runtime.policy().read_only || !rights.may(Right::Poke, slug) {
            return String::new();
        }
        let page = html::view_path(slug);
        format!(r#"<a class="edit" href="{page}?{QUERY}">Edit</a>"#)
    }

    /// Asks for a name, and opens the editor for it.
    pub(super) fn new_node_form(&self, rights: &Rights) -> &'static str {
        if self.runtime.policy().read_only || !rights.may_some(Right::Poke) {
            return "";
        }
        r#"<details id="new-node"><summary>New</summary><form><input required aria-label="The new node's name" placeholder="notes/monday" autocapitalize="off"><button>Create</button></form></details>"#
    }
}
