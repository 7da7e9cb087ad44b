//! `moonfence runs`

use std::time::Duration;

use crate::cli::Settings;
use crate::cli::client::Client;
use crate::cli::output::{self, Format};
use crate::engines::Transcript;
use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

/// How often `--follow` asks for new lines.
const FOLLOW_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("one").conflicts_with_all(["slug", "status", "before", "limit"]))]
pub(in crate::cli) struct Arguments {
    /// Only the runs of this node
    slug: Option<String>,
    /// Only the runs with this status
    #[arg(long)]
    status: Option<String>,
    /// Only the runs older than this one
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    /// How many to list [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<String>,
    /// Print one run whole
    #[arg(long, value_name = "ID", group = "one")]
    show: Option<String>,
    /// Print a run's logs as they grow, and then its result
    #[arg(long, value_name = "ID", group = "one")]
    follow: Option<String>,
    /// Stop a run
    #[arg(long, value_name = "ID", group = "one")]
    cancel: Option<String>,
    /// Queue a new run with the parameters of this one
    #[arg(long, value_name = "ID", group = "one")]
    retry: Option<String>,
    /// Queue the node's failed MQTT messages again, in order
    #[arg(long, requires = "slug", conflicts_with_all = ["one", "status", "before", "limit"])]
    retry_failed: bool,
}

impl Arguments {
    /// False if the run that was followed didn't succeed.
    pub async fn run(self, settings: &mut Settings) -> Result<bool> {
        let slug = self.slug.map(|slug| settings.locate(&slug)).transpose()?;
        if settings.data.is_none() {
            settings.require_folder()?;
        }
        let (client, format) = (Client::new(settings)?, settings.format);
        if let Some(id) = &self.follow {
            return follow(&client, id, format).await;
        } else if let Some(id) = &self.show {
            format.print_reply(&client.run(id, Duration::ZERO).await?, "run");
        } else if let Some(id) = &self.cancel {
            print_field(&client.cancel_run(id).await?, "status", format);
        } else if let Some(id) = &self.retry {
            refuse_if_read_only(settings)?;
            print_field(&client.retry_run(id).await?, "id", format);
        } else if let Some(slug) = slug.as_ref().filter(|_| self.retry_failed) {
            refuse_if_read_only(settings)?;
            format.print_reply(&client.retry_failed(slug).await?, "retried");
        } else {
            let reply = client.runs([slug, self.status, self.before, self.limit]);
            print_list(&reply.await?, format);
        }
        Ok(true)
    }
}

/// A queued run is done by a server, which this command's `--read-only` doesn't bind.
pub(super) fn refuse_if_read_only(settings: &Settings) -> Result<()> {
    let refusal =
        || ErrorKind::Forbidden.because("--read-only can't be kept by a run that a server does");
    (!settings.read_only).then_some(()).ok_or_else(refusal)
}

/// Prints one field of the reply's run for a person or a script, and all of it as data.
pub(super) fn print_field(reply: &Value, field: &str, format: Format) {
    match reply.get("run").and_then(|run| run.get(field)) {
        Some(value) if !format.is_data() => format.print(value),
        _ => format.print_reply(reply, "run"),
    }
}

fn print_list(reply: &Value, format: Format) {
    const COLUMNS: [&str; 6] = ["id", "slug", "trigger", "status", "time", "seconds"];
    let row = |run: &Value| {
        COLUMNS.map(|column| match (column, run.get(column)) {
            (_, Some(Value::Float(seconds))) => format!("{seconds:.2}"),
            ("time", Some(Value::String(time))) => format!("{time:.19}Z"),
            (_, Some(Value::String(text))) => text.clone(),
            _ => String::new(),
        })
    };
    if format.is_data() {
        return format.print(reply);
    }
    let rows: Vec<_> = reply.items("runs").iter().map(row).collect();
    output::print_table(format, COLUMNS, &rows);
}

async fn follow(client: &Client, id: &str, format: Format) -> Result<bool> {
    let (mut printed, mut attempt) = (0, None);
    loop {
        let reply = client.run(id, FOLLOW_EVERY).await?;
        let run = reply.get("run").unwrap_or(&Value::Null);
        let attempts = run.get("attempts").and_then(Value::as_int);
        if std::mem::replace(&mut attempt, attempts) != attempts {
            printed = 0;
        }
        let mut count = 0;
        for line in run.items("logs").iter().map(Value::to_text) {
            count += Transcript::weight(&line);
            match count > printed {
                true if format.is_data() => output::eprint(&line),
                true => output::print(&line),
                false => {}
            }
        }
        printed = printed.max(count);

        let status = run
            .get("status")
            .and_then(Value::as_str)
            .unwrap_or_default();
        match status {
            "queued" | "running" => continue,
            _ if format.is_data() => format.print_reply(&reply, "run"),
            "ok" => print_field(&reply, "data", format),
            _ => {
                let error = run
                    .get("error")
                    .and_then(Value::as_map)
                    .and_then(Error::from_map);
                let ended = || ErrorKind::Unavailable.because(format!("the run was {status}"));
                return Err(error.unwrap_or_else(ended));
            }
        }
        return Ok(status == "ok");
    }
}
