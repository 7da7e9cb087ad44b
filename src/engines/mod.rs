//! Runs one fence. Each kind of fence has its own module, and all take a [`Job`].

pub(crate) mod aws;
pub(crate) mod http;
mod job;
mod logs;
pub(crate) mod lua;
pub(crate) mod python;
mod services;
pub(crate) mod shell;
mod state;

pub(crate) use job::{Code, Context, Form, Host, Job, Output, Request};
pub(crate) use logs::Logs;
pub(crate) use services::Services;
pub(crate) use state::State;
