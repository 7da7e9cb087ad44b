//! `eq` and `ne`, to which 20.0 is 20, as it is to the other comparisons.

use handlebars::{
    Context, Handlebars, Helper, HelperDef, HelperResult, Output, RenderContext, RenderError,
    RenderErrorReason, Renderable, ScopedJson,
};
use serde_json::Value as Json;

pub(super) fn install(registry: &mut Handlebars<'_>) {
    registry.register_helper("eq", Box::new(Equality("eq")));
    registry.register_helper("ne", Box::new(Equality("ne")));
}

struct Equality(&'static str);

impl Equality {
    fn holds(&self, helper: &Helper<'_>) -> Result<bool, RenderError> {
        let argument = |index| {
            let missing = RenderErrorReason::ParamNotFoundForIndex(self.0, index);
            helper.param(index).map(|it| it.value()).ok_or(missing)
        };
        let (left, right) = (argument(0)?, argument(1)?);
        let is_equal = match left.is_f64() || right.is_f64() {
            true => left.as_f64() == right.as_f64(),
            false => left == right,
        };
        Ok(is_equal == (self.0 == "eq"))
    }
}

impl HelperDef for Equality {
    fn call_inner<'reg: 'rc, 'rc>(
        &self,
        helper: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        _: &'rc Context,
        _: &mut RenderContext<'reg, 'rc>,
    ) -> Result<ScopedJson<'rc>, RenderError> {
        Ok(ScopedJson::Derived(Json::Bool(self.holds(helper)?)))
    }

    fn call<'reg: 'rc, 'rc>(
        &self,
        helper: &Helper<'rc>,
        registry: &'reg Handlebars<'reg>,
        context: &'rc Context,
        state: &mut RenderContext<'reg, 'rc>,
        out: &mut dyn Output,
    ) -> HelperResult {
        let body = match self.holds(helper)? {
            holds if !helper.is_block() => return Ok(out.write(&holds.to_string())?),
            true => helper.template(),
            false => helper.inverse(),
        };
        body.map_or(Ok(()), |body| body.render(registry, context, state, out))
    }
}
