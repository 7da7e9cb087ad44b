//! `mail`: messages through the operator's SMTP server.

use super::entry::answer;
use super::{Caller, Function};
use crate::engines::{Effect, Reach};
use crate::error::{ErrorKind, Result};
use crate::system::mail::Message;
use crate::value::{Map, Value};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("mail.send", Effect::Writes, Reach::Outside)
            .summary("Sends a mail, and returns once the server has taken it.")
            .takes("options", "Mail")
            .async_body(["options"], |caller, (options,)| {
                answer(send(caller, options))
            })
            .mocked(|caller, mocks, (options,): (Map,)| {
                answer(async move {
                    read(caller, &options)?;
                    let mut sent = map! {"kind" => "mail"};
                    sent.extend(options.into_entries());
                    mocks.record(sent)?;
                    Ok(Value::Null)
                })
            }),
    ]
}

fn read(caller: &Caller<'_>, options: &Map) -> Result<Message> {
    caller.scope.require_explicit("mail.send")?;
    Message::read(options)
}

async fn send(caller: &Caller<'_>, options: Map) -> Result<Value> {
    let message = read(caller, &options)?;
    // Attachments would otherwise be held twice until the server answers.
    drop(options);
    let server = caller
        .runtime()
        .policy()
        .mail_server
        .as_ref()
        .ok_or_else(|| {
            (ErrorKind::Unavailable.because("there is no mail server"))
                .with_hint("name one with --smtp")
        })?;
    server.send(message, caller.scope.deadline).await?;
    Ok(Value::Null)
}
