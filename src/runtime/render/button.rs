//! The call that a page's button makes.

use crate::error::{ErrorKind, Result};
use crate::node::{Fence, FenceKind, Parameter};
use crate::rights::Rights;
use crate::runtime::call::execute::place;
use crate::runtime::functions::qualify;
use crate::runtime::peek::Reader;
use crate::runtime::scope::{Expansion, RequestState};
use crate::runtime::{Call, Intent, Level, Runtime, Shape};
use crate::value::{Map, Value};

impl<'a> Call<'a> {
    /// The target and the rest of the call of the button whose fence has this id. It is on this
    /// node's page, and so in the node or in one that it includes.
    pub(crate) async fn of_button(
        runtime: &Runtime,
        slug: &str,
        id: u64,
        rights: &'a Rights,
    ) -> Result<(String, Self)> {
        runtime.store().node(slug)?;
        let is_it = |fence: &&Fence| fence.id == id && fence.runnable && fence.button.is_some();
        let mut nodes = runtime.catalogue().with_includes(slug);
        let node = nodes.find(|node| node.fences().iter().any(|it| is_it(&it)));
        drop(nodes);
        let found = node.as_ref().and_then(|node| {
            let fence = node.fences().iter().find(is_it)?;
            match &fence.kind {
                FenceKind::Call { target } => Some((node, fence, target)),
                _ => None,
            }
        });
        let Some((node, fence, target)) = found else {
            return Err(ErrorKind::Stale
                .because("the page has changed since this button was shown, so nothing was called")
                .with_hint("press it again"));
        };
        let (mut request, expansion) = (RequestState::new(runtime), Expansion::default());
        request.rights = rights;
        let reader = Reader::new(node, &expansion, request.scope(Level::Rendered));
        let here = |error| request.fail(place(error, node, fence));
        let options = fence.options.clone().map_err(here)?;
        let params = match reader.body_of(fence).await.map_err(here)? {
            Value::Null => Map::new(),
            Value::Map(params) => params,
            _ => {
                return Err(here(
                    ErrorKind::BadNode.because("a call fence holds a map of parameters"),
                ));
            }
        };
        let call = Call {
            intent: if options.persist {
                Intent::Persist
            } else {
                Intent::Call
            },
            shape: Shape::Markdown,
            rights,
            timeout: options.timeout,
            ..Call::new("", Parameter::all_of(params))
        };
        Ok((qualify(target, node.slug()).into_owned(), call))
    }
}
