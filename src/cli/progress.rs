//! A progress bar on standard error, where that is a terminal.

use std::io::IsTerminal;
use std::time::Duration;

const REDRAW: Duration = Duration::from_millis(100);

/// Shows time passing while `work` runs, which should take about `expected`.
pub(super) async fn during<T>(label: &str, expected: Duration, work: impl Future<Output = T>) -> T {
    with_feature!(
        "terminal",
        {
            let bar = bar("{msg} {bar:32} {percent:>3}%", expected.as_millis() as u64);
            bar.set_message(label.to_owned());
            let advance = async {
                loop {
                    bar.set_position(bar.elapsed().as_millis() as u64);
                    tokio::time::sleep(REDRAW).await;
                }
            };
            tokio::select! {
                outcome = work => outcome,
                never = advance, if !bar.is_hidden() => never,
            }
        },
        work.await
    )
}

/// Shows how many of how many things are done, and the latest, until it is dropped. A build without
/// bars prints a line for each.
pub(super) fn tally() -> impl Fn(usize, usize, &str) + Sync {
    let is_seen = std::io::stderr().is_terminal();
    #[cfg(feature = "terminal")]
    let bar = bar("{elapsed} {bar:32} {wide_msg}", 1);
    if is_seen {
        with_feature!("terminal", bar.enable_steady_tick(REDRAW), ());
    }
    move |done, total, latest| {
        let line = format!("{done}/{total} {latest}");
        with_feature!(
            "terminal",
            {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_message(line);
            },
            if is_seen {
                super::output::note(&line);
            }
        )
    }
}

/// It is cleared when it is dropped.
#[cfg(feature = "terminal")]
fn bar(template: &str, length: u64) -> indicatif::ProgressBar {
    use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

    let bar = ProgressBar::new(length).with_finish(ProgressFinish::AndClear);
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    bar
}
