//! A progress bar on standard error, where that is a terminal.

use std::io::IsTerminal;
use std::time::Duration;

const REDRAW: Duration = Duration::from_millis(100);

/// Shows time passing while `work` runs, which should take about `expected`.
pub(super) async fn during<T>(label: &str, expected: Duration, work: impl Future<Output = T>) -> T {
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
}

/// Shows how many of how many things are done, and the latest, until it is dropped.
pub(super) fn tally() -> impl Fn(usize, usize, &str) + Sync {
    let is_seen = std::io::stderr().is_terminal();
    let bar = bar("{elapsed} {bar:32} {wide_msg}", 1);
    if is_seen {
        bar.enable_steady_tick(REDRAW);
    }
    move |done, total, latest| {
        let line = format!("{done}/{total} {latest}");
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(line);
    }
}

/// It is cleared when it is dropped.
fn bar(template: &str, length: u64) -> indicatif::ProgressBar {
    use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

    let bar = ProgressBar::new(length).with_finish(ProgressFinish::AndClear);
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    bar
}
