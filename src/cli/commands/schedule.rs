//! `moonfence schedule`

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::limit_flags::count;
use crate::cli::{Settings, output};
use crate::error::{ErrorKind, Result};
use crate::runtime::{Cron, Runtime, Timetable};
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// Only this node
    slug: Option<String>,
    /// Start after this ISO 8601 time; without an offset it is the system's [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Timestamp>,
    /// How many times to print
    #[arg(long, value_name = "N", default_value = "10", value_parser = count(1, 100_000))]
    count: usize,
}

impl Arguments {
    /// False if some node's schedule can't be read.
    pub fn run(self, settings: &mut Settings) -> Result<bool> {
        let slug = self.slug.map(|slug| settings.locate(&slug)).transpose()?;
        let runtime = settings.runtime_of_existing_folder()?;
        let (crons, is_whole) = match slug {
            Some(slug) => (vec![(cron_of(&runtime, &slug)?, slug)], true),
            None => all_crons(&runtime),
        };
        let from = self.from.unwrap_or_else(Timestamp::now);
        let mut coming: Vec<_> = crons.iter().map(|(cron, _)| cron.after(from)).collect();
        let next_row = || {
            let times = coming.iter().enumerate();
            let (time, at) = times.filter_map(|(at, it)| Some((it.clone()?, at))).min()?;
            let (cron, slug) = &crons[at];
            coming[at] = cron.after(time.timestamp());
            Some([slug.clone(), time.strftime("%FT%T%:z").to_string()])
        };
        let rows: Vec<_> = std::iter::from_fn(next_row).take(self.count).collect();
        if settings.format.is_data() {
            let entry = |[slug, time]: [String; 2]| map! {"slug" => slug, "time" => time};
            let times: Value = rows.into_iter().map(entry).collect();
            settings.format.print(&map! {"times" => times}.into());
        } else {
            output::print_table(settings.format, ["node", "time"], &rows);
        }
        Ok(is_whole)
    }
}

fn cron_of(runtime: &Runtime, slug: &str) -> Result<Cron> {
    let node = runtime.store().node(slug)?;
    let timetable = node.metadata().and_then(|it| Timetable::of(it));
    let timetable = timetable.map_err(|error| error.in_node(slug))?;
    let cron = timetable.and_then(|it| it.cron.filter(|_| node.may_be_triggered()));
    cron.ok_or_else(|| {
        let message = format!("`{slug}` has no `cron` and runnable `fetch`, and so no set times");
        ErrorKind::NotFound.because(message)
    })
}

fn all_crons(runtime: &Runtime) -> (Vec<(Cron, String)>, bool) {
    let (mut crons, mut is_whole) = (Vec::new(), true);
    let nodes = runtime.catalogue().summaries();
    for node in nodes.iter().filter(|it| it.may_be_triggered) {
        let metadata = node.metadata.as_deref().map_err(Clone::clone);
        match metadata.and_then(Timetable::of) {
            Ok(timetable) => {
                crons.extend(timetable.and_then(|it| Some((it.cron?, node.slug.clone()))))
            }
            Err(error) => {
                let (kind, error) = (error.kind().name(), error.in_node(&node.slug));
                output::eprint(&format!("error[{kind}]: {error}"));
                is_whole = false;
            }
        }
    }
    (crons, is_whole)
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    let local = || TimeZone::system().to_timestamp(text.parse().ok()?).ok();
    let time = text.parse().ok().or_else(local);
    time.ok_or_else(|| "write it as 2027-03-28T02:30:00Z".to_owned())
}
