//! What a library function returns, and what a fence waits for when that isn't ready yet.

use std::collections::HashMap;
use std::task::Poll;

use futures_util::future::{BoxFuture, poll_fn};

use crate::engines::{Answer, Argument, Host};
use crate::error::Result;
use crate::value::Value;

/// What a function gives to Lua.
pub(crate) enum Return {
    /// Null becomes nil, as it does in a map.
    Value(Value),
    /// A string that needn't be UTF-8.
    Bytes(Vec<u8>),
    /// Whatever the function has pushed, which may be nothing.
    Pushed,
    Http(Box<crate::system::http::Response>),
    /// Whatever this comes to. Other calls run meanwhile, and the deadline cuts it short.
    Later(Wait),
}

pub(crate) enum Wait {
    /// For a function of the runtime's table, by its number.
    Call(usize, Vec<Argument>),
    /// For any of the waits that `parallel` has set aside.
    Any,
}

impl Return {
    pub fn value(value: impl Into<Value>) -> Self {
        Self::Value(value.into())
    }
}

impl From<Answer> for Return {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Nothing => Self::Pushed,
            Answer::Value(value) => Self::Value(value),
            Answer::Bytes(bytes) => Self::Bytes(bytes),
            Answer::Http(reply) => Self::Http(reply),
        }
    }
}

/// The waits that `parallel` has set aside: see `library/parallel.rs`.
#[derive(Default)]
pub(crate) struct Waits {
    pub last_id: i64,
    /// By wait id, the bytes that each wait holds, and its answer once there is one.
    pub open: HashMap<i64, (usize, Option<Result<Return>>)>,
    pub unstarted: Vec<(i64, Wait)>,
    /// The bytes of the wait that is being made.
    pub latest_size: usize,
    pub has_forgotten: bool,
}

/// The waits under way. They borrow from the job, so the engine holds them and not `CallState`.
pub(crate) type InFlight<'a> = Vec<(i64, BoxFuture<'a, Result<Answer>>)>;

impl Waits {
    /// Returns once a wait has its answer, or has been dropped.
    pub async fn any<'a>(
        &mut self,
        in_flight: &mut InFlight<'a>,
        host: &'a dyn Host,
    ) -> Result<Answer> {
        for (wait_id, wait) in self.unstarted.drain(..) {
            if let Wait::Call(number, arguments) = wait {
                in_flight.push((wait_id, host.call(number, arguments)));
            }
        }
        in_flight.retain(|(wait_id, _)| self.open.contains_key(wait_id));
        if std::mem::take(&mut self.has_forgotten) {
            return Ok(Answer::Nothing);
        }
        let before = in_flight.len();
        poll_fn(|context| {
            let mut stop = None;
            in_flight.retain_mut(|(wait_id, future)| {
                let Poll::Ready(answer) = future.as_mut().poll(context) else {
                    return true;
                };
                if let Err(error) = &answer
                    && error.stops_view()
                {
                    stop = Some(error.clone());
                }
                self.open
                    .insert(*wait_id, (0, Some(answer.map(Return::from))));
                false
            });
            match in_flight.len() < before {
                true => Poll::Ready(stop.map_or(Ok(Answer::Nothing), Err)),
                false => Poll::Pending,
            }
        })
        .await
    }
}
