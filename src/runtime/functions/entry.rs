//! One entry of the table, and how it is written.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::{BoxFuture, ready};

use super::Caller;
use super::arguments::FromArguments;
use crate::engines::{Answer, Argument, Effect, Reach, Signature};
use crate::error::{ErrorKind, Result};
use crate::runtime::Mocks;
use crate::value::Value;

pub(super) type Pending<'a> = BoxFuture<'a, Result<Answer>>;

/// Makes the work of an async function into its answer.
pub(super) fn answer<'a>(work: impl Future<Output = Result<Value>> + Send + 'a) -> Pending<'a> {
    Box::pin(work.map_ok(Answer::Value))
}

type SyncBody = dyn Fn(&Caller<'_>, &Signature, Vec<Argument>) -> Result<Answer> + Send + Sync;
type AsyncBody =
    dyn for<'a> Fn(&'a Caller<'a>, &Signature, Vec<Argument>) -> Pending<'a> + Send + Sync;

/// Answers a call of an async function without waiting, if it can.
type Shortcut = fn(&Caller<'_>, &[Argument]) -> Option<Value>;

#[derive(Clone)]
pub(in crate::runtime) struct Function {
    pub signature: Signature,
    pub(super) body: Body,
    /// What takes the place of `body` under `moonfence test`.
    pub(super) test_body: Option<Body>,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the definitions"))]
    pub(super) help: Help,
}

#[derive(Clone)]
pub(super) enum Body {
    Sync(Arc<SyncBody>),
    Async(Arc<AsyncBody>, Option<Shortcut>),
}

/// What an editor shows of a function. The types are in the notation of Lua's language server.
#[derive(Clone, Default)]
pub(super) struct Help {
    pub summary: &'static str,
    pub parameter_types: Vec<(&'static str, &'static str)>,
    pub result_type: &'static str,
}

/// An entry that still lacks its body.
pub(super) struct Builder {
    signature: Signature,
    help: Help,
    shortcut: Option<Shortcut>,
}

impl Function {
    /// Starts the entry of a function such as `db.set`.
    pub(super) fn declare(name: &'static str, effect: Effect, reach: Reach) -> Builder {
        let (library, name) = name.rsplit_once('.').unwrap_or(("", name));
        Builder {
            signature: Signature {
                library,
                name: name.to_owned(),
                parameters: Vec::new(),
                is_variadic: false,
                effect,
                reach,
                waits: false,
                calls_node: false,
                is_in_python: true,
            },
            help: Help::default(),
            shortcut: None,
        }
    }

    /// Gives the function another body for `moonfence test`, with the same arguments.
    pub(super) fn mocked<const N: usize, A: FromArguments<N>>(
        mut self,
        body: impl for<'a> Fn(&'a Caller<'a>, &'a Mocks, A) -> Pending<'a> + Send + Sync + 'static,
    ) -> Self {
        let body = checking_arguments::<N, A>(move |caller, arguments| {
            let mocks = caller.runtime().mocks();
            body(
                caller,
                mocks.expect("only a runtime with mocks uses test bodies"),
                arguments,
            )
        });
        self.test_body = Some(Body::Async(body, None));
        self
    }

    /// Lets a function that reaches outside run under `moonfence test` as it does elsewhere.
    pub(super) fn unchanged_in_tests(mut self) -> Self {
        self.test_body = Some(self.body.clone());
        self
    }

    /// A function that reaches outside, and doesn't say what it does in tests, is refused there.
    pub(super) fn for_tests(mut self) -> Self {
        if let Some(body) = self.test_body.take() {
            self.body = body;
        } else if self.signature.reach == Reach::Outside {
            self.body = Body::Sync(Arc::new(|_, signature, _| {
                let message = format!("`{signature}` reaches outside, and has no mock");
                Err(ErrorKind::Forbidden.because(message))
            }));
        }
        self
    }

    /// A global that an embedder adds to Lua.
    pub fn embedded(
        name: String,
        effect: Effect,
        function: impl Fn(Vec<Value>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let mut entry = Self::declare("", effect, Reach::Outside).lua_only();
        entry.signature.name = name;
        entry.signature.is_variadic = true;
        entry.finish(Body::Sync(Arc::new(move |_, signature, arguments| {
            let values = arguments.into_iter().map(Argument::into_value).collect();
            let outcome = catch_unwind(AssertUnwindSafe(|| function(values)));
            let panicked = |_| ErrorKind::FenceError.because(format!("`{signature}` panicked"));
            outcome.map_err(panicked)?.map(Answer::Value)
        })))
    }
}

impl Builder {
    pub fn summary(mut self, summary: &'static str) -> Self {
        self.help.summary = summary;
        self
    }

    /// Gives editors a narrower type for a parameter than its Rust type does.
    pub fn takes(mut self, parameter: &'static str, lua_type: &'static str) -> Self {
        self.help.parameter_types.push((parameter, lua_type));
        self
    }

    pub fn returns(mut self, lua_type: &'static str) -> Self {
        self.help.result_type = lua_type;
        self
    }

    pub fn calling_node(mut self) -> Self {
        self.signature.calls_node = true;
        self
    }

    pub fn lua_only(mut self) -> Self {
        self.signature.is_in_python = false;
        self
    }

    pub fn shortcut(mut self, shortcut: Shortcut) -> Self {
        self.shortcut = Some(shortcut);
        self
    }

    /// Ends the entry with its parameters' names, and a body that takes them as a tuple. Nothing
    /// interrupts the body, so it must be quick.
    pub fn body<const N: usize, A: FromArguments<N>>(
        self,
        names: [&'static str; N],
        body: impl Fn(&Caller<'_>, A) -> Result<Answer> + Send + Sync + 'static,
    ) -> Function {
        let entry = self.with_parameters::<N, A>(names);
        entry.finish(Body::Sync(Arc::new(move |caller, signature, arguments| {
            body(caller, A::from_arguments(signature, arguments)?)
        })))
    }

    /// The same for a function that waits. Its future is dropped at the fence's deadline.
    pub fn async_body<const N: usize, A: FromArguments<N>>(
        self,
        names: [&'static str; N],
        body: impl for<'a> Fn(&'a Caller<'a>, A) -> Pending<'a> + Send + Sync + 'static,
    ) -> Function {
        let mut entry = self.with_parameters::<N, A>(names);
        entry.signature.waits = true;
        let checked = checking_arguments::<N, A>(body);
        let shortcut = entry.shortcut;
        entry.finish(Body::Async(checked, shortcut))
    }

    fn with_parameters<const N: usize, A: FromArguments<N>>(
        mut self,
        names: [&'static str; N],
    ) -> Self {
        for (name, (passing, lua_type)) in names.into_iter().zip(A::TYPES) {
            (self.signature.parameters).push(crate::engines::Parameter { name, passing });
            self.help.parameter_types.push((name, lua_type));
        }
        self
    }

    fn finish(self, body: Body) -> Function {
        Function {
            signature: self.signature,
            body,
            test_body: None,
            help: self.help,
        }
    }
}

fn checking_arguments<const N: usize, A: FromArguments<N>>(
    body: impl for<'a> Fn(&'a Caller<'a>, A) -> Pending<'a> + Send + Sync + 'static,
) -> Arc<AsyncBody> {
    Arc::new(
        move |caller, signature, arguments| match A::from_arguments(signature, arguments) {
            Ok(arguments) => body(caller, arguments),
            Err(error) => Box::pin(ready(Err(error))),
        },
    )
}
