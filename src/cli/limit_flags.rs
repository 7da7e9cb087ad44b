//! A flag for each limit.

use std::time::Duration;

use clap::builder::RangedU64ValueParser;

use crate::formats::{parse_duration, parse_size};
use crate::limits::{Limits, MAX_CALL_DEPTH, MAX_COUNT, MAX_NESTING};

pub(super) fn count(least: usize, most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least as u64..=most as u64)
}

pub(super) fn positive_duration(text: &str) -> Result<Duration, String> {
    match parse_duration(text)? {
        Duration::ZERO => Err("the time must be more than zero".to_owned()),
        duration => Ok(duration),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct LimitFlags {
    /// Time for one request, nested calls included [default: 10s]
    #[arg(long, global = true, value_name = "TIME", value_parser = positive_duration)]
    pub timeout: Option<Duration>,
    /// Memory of one Lua call [default: 64MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<usize>,
    /// Memory of all calls together, Python's workers aside [default: 256MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<usize>,
    /// Memory of one Python worker [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    python_memory: Option<usize>,
    /// Python workers, not counting those for nested calls [default: 8]
    #[arg(long, global = true, value_name = "N", value_parser = count(1, MAX_COUNT))]
    pub python_workers: Option<usize>,
    /// A node's file [default: 8MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_file: Option<usize>,
    /// A request's body [default: 8MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_body: Option<usize>,
    /// A result, a rendered page or a fetched reply [default: 32MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_output: Option<usize>,
    /// Levels of lists and maps in a value [default: 100]
    #[arg(long, global = true, value_name = "N", value_parser = count(1, MAX_NESTING))]
    max_nesting: Option<usize>,
    /// Calls and includes inside one another [default: 32]
    #[arg(long, global = true, value_name = "N", value_parser = count(0, MAX_CALL_DEPTH))]
    max_depth: Option<usize>,
    /// What one request prints [default: 64KiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_logs: Option<usize>,
    /// Open connections [default: 1024]
    #[arg(long, global = true, value_name = "N", value_parser = count(1, MAX_COUNT))]
    max_connections: Option<usize>,
    /// Requests running at once [default: 256]
    #[arg(long, global = true, value_name = "N", value_parser = count(1, MAX_COUNT))]
    max_calls: Option<usize>,
    /// Requests waiting for their turn, or for a Python worker [default: 256]
    #[arg(long, global = true, value_name = "N", value_parser = count(0, MAX_COUNT))]
    max_queue: Option<usize>,
    /// Runs waiting in the queue [default: 10000]
    #[arg(long, global = true, value_name = "N", value_parser = count(0, MAX_COUNT))]
    max_runs: Option<usize>,
    /// Cached results [default: 32MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_cache: Option<usize>,
    /// All of `state` [default: 16MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_state: Option<usize>,
    /// All of `db` [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    max_data: Option<usize>,
    /// Time that a connection may be idle, or take to send a request [default: 30s]
    #[arg(long, global = true, value_name = "TIME", value_parser = positive_duration)]
    idle_timeout: Option<Duration>,
}

impl LimitFlags {
    pub fn limits(&self) -> Limits {
        let default = Limits::default();
        Limits {
            timeout: self.timeout.unwrap_or(default.timeout),
            lua_memory: self.memory.unwrap_or(default.lua_memory),
            total_memory: self.max_memory.unwrap_or(default.total_memory),
            python_memory: self.python_memory.unwrap_or(default.python_memory),
            python_workers: self.python_workers.unwrap_or(default.python_workers),
            file_size: self.max_file.unwrap_or(default.file_size),
            body_size: self.max_body.unwrap_or(default.body_size),
            output_size: self.max_output.unwrap_or(default.output_size),
            nesting: self.max_nesting.unwrap_or(default.nesting),
            call_depth: self.max_depth.unwrap_or(default.call_depth),
            log_size: self.max_logs.unwrap_or(default.log_size),
            connections: self.max_connections.unwrap_or(default.connections),
            calls: self.max_calls.unwrap_or(default.calls),
            queue: self.max_queue.unwrap_or(default.queue),
            queued_runs: self.max_runs.unwrap_or(default.queued_runs),
            cache_size: self.max_cache.unwrap_or(default.cache_size),
            state_size: self.max_state.unwrap_or(default.state_size),
            data_size: self.max_data.unwrap_or(default.data_size),
            idle_timeout: self.idle_timeout.unwrap_or(default.idle_timeout),
        }
    }
}
