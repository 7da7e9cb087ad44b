//! A call: parse the target, poke the registers, execute, apply middleware, return.

pub(super) mod cache;
pub(super) mod concurrency;
mod direct;
pub(super) mod execute;
pub(super) mod parameters;
pub(super) mod reply;
mod traced;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;

use self::execute::{Executed, Input, Task};
use self::parameters::{Parameters, Reserved, add_body};
use super::scope::{Expansion, RequestState, Scope};
use super::{Level, Reply, Runtime, Viewer};
use crate::engines::{Context, Engines, Form, Output};
use crate::error::{ErrorKind, Result};
use crate::folder::NodeRef;
use crate::formats::Tape;
use crate::middleware::{Invocation, TABLE_BLOCK, normalize_datetimes};
use crate::node::{Fence, FenceKind, Node, Parameter};
use crate::profile::Stage;
use crate::rights::Rights;
use crate::runtime::peek::Reader;
use crate::trace::Span;
use crate::value::{Map, Value};

pub(super) const DEFAULT_SECTION: &str = "fetch";

/// A request to call a node.
pub(crate) struct Call<'a> {
    /// `slug` or `slug:section`.
    pub target: &'a str,
    /// A JSON map of parameters, which come before `params`.
    pub body: Option<&'a Tape<'a>>,
    pub params: Parameters,
    pub intent: Intent,
    pub shape: Shape,
    pub context: &'a Context,
    /// Who is calling. Whoever makes the call has checked that they may.
    pub rights: &'a Rights,
    /// Replaces the time limit, which the fence's own `timeout=` can then only shorten.
    pub timeout: Option<Duration>,
}

/// What the caller may cause: side effects, and writes to the stored `config`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Intent {
    /// A page's address, with parameters: no write of any kind.
    View,
    /// A GET: no side effects, and no persisting.
    Read,
    /// An explicit call that may not persist.
    Call,
    /// An explicit call.
    CallOrPersist,
    /// A call fence marked `persist=true`.
    Persist,
}

impl Intent {
    fn persists(self, asked: Option<bool>, by_default: bool) -> Result<bool> {
        match (self, asked) {
            (Self::View | Self::Read, Some(true)) => {
                Err(ErrorKind::BadRequest.because("`_persist` needs a POST"))
            }
            (Self::Call, Some(true)) => {
                Err(ErrorKind::Forbidden.because("this caller may not persist"))
            }
            (Self::View | Self::Read | Self::Call, _) => Ok(false),
            (Self::CallOrPersist, asked) => Ok(asked.unwrap_or(by_default)),
            (Self::Persist, asked) => Ok(asked.unwrap_or(true)),
        }
    }
}

/// The form in which the caller will use the data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Value,
    Json,
    Markdown,
}

impl<'a> Call<'a> {
    /// An explicit call that gives a value.
    pub fn new(target: &'a str, params: Parameters) -> Self {
        let (intent, shape) = (Intent::CallOrPersist, Shape::Value);
        Self {
            target,
            body: None,
            params,
            intent,
            shape,
            context: Context::NONE,
            rights: &Rights::ALL,
            timeout: None,
        }
    }

    /// Makes the call, as a request of its own.
    pub async fn run(mut self, runtime: &Runtime) -> Result<Reply> {
        let wants_trace = self.take_trace_option()?;
        let mut request = RequestState::new(runtime);
        request.rights = self.rights;
        let mut scope = request.scope(Level::Rendered);
        scope.explicit = !matches!(self.intent, Intent::View | Intent::Read);
        scope.viewer = (self.intent == Intent::View).then_some(Viewer::Page);
        scope.persists = runtime.policy().persist && self.intent == Intent::CallOrPersist;
        match self.timeout {
            Some(timeout) => scope.deadline = Instant::now() + timeout,
            None => scope.direct = true,
        }
        scope.answer(self, wants_trace).await
    }
}

/// A fence's data, after middleware, and where it came from.
#[derive(Clone)]
pub(super) struct Outcome {
    pub output: Output,
    pub source: Source,
}

/// Where data came from, which decides how it is presented.
#[derive(Clone)]
pub(super) struct Source {
    pub node: NodeRef,
    pub section: CompactString,
    /// The number of the fence among the node's.
    pub fence: usize,
    pub registers: Map,
    pub blocks: Map,
    pub content_type: Option<String>,
    /// Whether the node's template is meant for this fence.
    pub templated: bool,
    /// Whether the data is a queued run, in place of the fence's result.
    pub is_queued: bool,
    /// The data before TableExtractor made markdown of it.
    pub untabulated: Option<Arc<Value>>,
    /// For a call fence, the call that it made.
    pub callee: Option<Arc<Source>>,
}

impl<'a> Scope<'a> {
    /// The five steps of a call. The markdown is there if it was asked for.
    /// [`Self::direct_callee`] lists what a call can do without.
    pub(super) async fn call(self, mut call: Call<'_>) -> Result<(Outcome, Option<String>)> {
        let _stage = (self.depth > 0).then(|| Stage::NestedCalls.mark());

        // 1. Parse the target.
        let mut unbuilt = call.body.filter(|body| add_body(&mut call.params, body));
        let runtime = self.runtime();
        let (slug, section) = runtime.store().split_address(call.target);
        let mut node = runtime.store().node(slug)?;
        if self.is_run(&node, &call.params) {
            return self.call_as_run(call, unbuilt, node).await;
        }
        let span = Span::start(self.trace.filter(|_| self.depth > 0), || slug);
        let mut reserved = Reserved::take(&mut call.params, runtime.pipeline(), runtime.limits())?;
        let section = choose_section(&node, section, &mut reserved.blocks);

        // 2. Poke the parameters into the registers.
        let shape = reserved.shape.unwrap_or(call.shape);
        let persists = call.intent.persists(reserved.persist, self.persists)?;
        let needs_values = |_: &mut _| {
            persists
                || shape == Shape::Markdown
                || !only_engine_reads(&runtime.0.engines, &node, section, &call.params)
        };
        if let Some(body) = unbuilt.take_if(needs_values) {
            call.params = Parameter::all_of(body.entries().into_map());
        }
        let has_parameters = !call.params.is_empty();
        if persists && has_parameters {
            self.check_write("_persist")?;
            execute::check_side_effects(&node, node.entry(section)?, self)?;
            node = Box::pin(self.persist(&node, &call.params)).await?;
        }
        let fence = node.entry(section).map_err(|error| error.in_node(slug))?;
        if let Some(mocks) = runtime.mocks() {
            mocks.record_call(node.slug(), fence.id, &call.params)?;
        }
        let scope = self.inside(&span).for_fence(fence);
        let registers = scope.bind_registers(&node, call.params).await?;

        // 3 and 4. Execute, and pass the result through the middleware.
        let mut source = Source::new(&node, section, fence, registers, reserved.blocks);
        let form = match shape {
            Shape::Json => Form::Json,
            Shape::Markdown if source.goes_to_template() => Form::Flat,
            _ => Form::Tree,
        };
        let input = Input {
            body: None,
            unbuilt,
            has_parameters,
        };
        let output = scope
            .run_fence(fence, &mut source, input, call.context, form)
            .await?;
        let outcome = Outcome { output, source };
        // The server judges a webhook or a route, by the status that it answers with.
        if node.max_silence().is_some()
            && self.explicit
            && (self.depth > 0 || call.context.request.is_none())
        {
            Box::pin(runtime.runs().note_success(node.slug())).await;
        }

        // 5. Return.
        if shape != Shape::Markdown {
            return Ok((outcome, None));
        }
        let _stage = Stage::Template.mark();
        let markdown = Box::pin(scope.present(&outcome)).await?;
        Ok((outcome, Some(markdown)))
    }

    /// Executes a fence and applies the middleware.
    pub(super) async fn run_fence(
        self,
        fence: &Fence,
        source: &mut Source,
        input: Input<'_>,
        context: &Context,
        form: Form,
    ) -> Result<Output> {
        let is_last_run = self.shows_last_run(&source.node, fence) && !input.has_parameters;
        let runtime = self.runtime();
        let mut ready = (runtime.mocks()).and_then(|it| it.data_of(source.node.slug(), fence.id));
        if ready.is_some() {
            execute::check_side_effects(&source.node, fence, self)?;
        } else if is_last_run {
            ready = Some(Box::pin(runtime.runs().data_of_last(&source.node)).await?);
        }
        // Such data is a call's, so it has been through the middleware already.
        let is_passed_on = (ready.is_some() || matches!(fence.kind, FenceKind::Call { .. }))
            && source.blocks.is_empty();
        let pipeline = runtime.pipeline();
        let is_final = is_passed_on || pipeline.leaves_alone(&self.invocation(source));
        let task = &mut Task {
            node: &source.node,
            fence,
            input,
            registers: &source.registers,
            context: &runtime.policy().context_for(source.node.slug(), context),
            form: if is_final { form } else { Form::Tree },
        };
        let _stage = Stage::Fence.mark();
        let Executed { product, callee } = match ready {
            Some(data) => Executed {
                product: Output::Tree(data).into(),
                callee: None,
            },
            None => self.execute(task).await?,
        };
        let mut output = product.output;
        (source.content_type, source.callee) = (product.content_type, callee);

        if !is_final {
            let _stage = Stage::Middleware.mark();
            let result = pipeline.transform(output.into_value()?, &self.invocation(source));
            let result = result.map_err(|error| error.in_node(source.node.slug()))?;
            source.untabulated = result.untabulated.map(Arc::new);
            output = Output::Tree(result.data);
        } else if let (Output::Tree(data), false) = (&mut output, is_passed_on) {
            normalize_datetimes(data);
        }
        Ok(output)
    }

    /// The stored `config`, with each parameter replacing its key.
    pub(super) async fn bind_registers(self, node: &NodeRef, given: Parameters) -> Result<Map> {
        let in_node = |error: crate::Error| error.in_node(node.slug());
        let config = node.config().map_err(in_node)?;
        if !config.templated {
            return node.bind(config.value, given).map_err(in_node);
        }
        let expansion = Expansion::default();
        Box::pin(Reader::new(node, &expansion, self).substituted_registers(given))
            .await
            .map_err(in_node)
    }

    pub(super) fn invocation(self, source: &'a Source) -> Invocation<'a> {
        let fence = source.fence();
        Invocation {
            fence_type: &fence.type_name,
            is_shell: fence.dialect.is_some_and(|dialect| dialect.is_shell),
            slug: source.node.slug(),
            section: &source.section,
            blocks: &source.blocks,
            content_type: source.content_type.as_deref(),
            limits: self.runtime().limits(),
            deadline: self.deadline,
        }
    }
}

impl Outcome {
    pub fn data(&self) -> Result<Cow<'_, Value>> {
        match &self.output {
            Output::Tree(data) => Ok(Cow::Borrowed(data)),
            encoded => encoded.clone().into_value().map(Cow::Owned),
        }
    }

    /// The call, then the one that it made if it is a call fence, and so on.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        std::iter::successors(Some(&self.source), |it| it.callee.as_deref())
    }

    /// About how many bytes its data holds.
    pub fn footprint(&self) -> usize {
        let untabulated = self.sources().filter_map(|it| it.untabulated.as_deref());
        untabulated.map(Value::footprint).sum::<usize>() + self.output.footprint()
    }
}

impl Source {
    pub fn new(node: &NodeRef, section: &str, fence: &Fence, registers: Map, blocks: Map) -> Self {
        Self {
            node: node.clone(),
            section: section.into(),
            fence: node.fence_on(fence.line),
            registers,
            blocks,
            content_type: None,
            templated: true,
            is_queued: false,
            untabulated: None,
            callee: None,
        }
    }

    pub fn has_template(&self) -> bool {
        // A compiled template shows that there is one, without a search of the node.
        self.templated
            && (self.node.compiled_template().get().is_some() || self.node.template().is_some())
    }

    pub fn fence(&self) -> &Fence {
        &self.node.fences()[self.fence]
    }
}

/// `table` means `fetch` shown as a table, unless the node has such a section.
fn choose_section<'a>(node: &Node, named: &'a str, blocks: &mut Map) -> &'a str {
    if named.eq_ignore_ascii_case("table") && !node.has_section(named) {
        if !blocks.contains_key(TABLE_BLOCK) {
            blocks.insert(TABLE_BLOCK, Map::new());
        }
        return DEFAULT_SECTION;
    }
    match named {
        "" => DEFAULT_SECTION,
        _ => named,
    }
}

/// The fence that a call of this section would run.
pub(crate) fn entry_of<'n>(node: &'n Node, section: &str) -> Result<&'n Fence> {
    node.entry(choose_section(node, section, &mut Map::new()))
}

/// Whether only the engine will read the lists and maps among these parameters. It can then
/// build its own values straight from the JSON.
fn only_engine_reads(engines: &Engines, node: &Node, section: &str, outline: &Parameters) -> bool {
    let takes_them = |fence: &Fence| {
        matches!(fence.options, Ok(options) if options.cache.is_none())
            && engines.of(fence).is_ok_and(|engine| engine.builds_json())
    };
    node.entry(section).is_ok_and(takes_them)
        && node.config().is_ok_and(|config| !config.templated)
        && node.allows_whatever_is_in(outline)
}
