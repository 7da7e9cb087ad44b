//! The call that a page's button makes.

use crate::error::{ErrorKind, Result};
use crate::node::{FenceKind, Parameter};
use crate::runtime::call::execute::place;
use crate::runtime::functions::qualify;
use crate::runtime::peek::Reader;
use crate::runtime::scope::{Expansion, RequestState};
use crate::runtime::{Call, Intent, Level, Runtime, Shape};
use crate::value::{Map, Value};

impl Call<'static> {
    /// The target and the rest of the call of the button whose fence has this id.
    pub(crate) async fn of_button(
        runtime: &Runtime,
        slug: &str,
        id: u64,
    ) -> Result<(String, Self)> {
        let node = runtime.store().node(slug)?;
        let found = node.fences().iter().find_map(|fence| match &fence.kind {
            FenceKind::Call { target } if fence.id == id && fence.runnable => {
                fence.button.as_ref().map(|_| (fence, target))
            }
            _ => None,
        });
        let Some((fence, target)) = found else {
            return Err(ErrorKind::Stale
                .because("the page has changed since this button was shown, so nothing was called")
                .with_hint("press it again"));
        };
        let (request, expansion) = (RequestState::new(runtime), Expansion::default());
        let reader = Reader::new(&node, &expansion, request.scope(Level::Rendered));
        let here = |error| request.fail(place(error, &node, fence));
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
            timeout: options.timeout,
            ..Call::new("", Parameter::all_of(params))
        };
        Ok((qualify(target, slug).into_owned(), call))
    }
}
