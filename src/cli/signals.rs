//! The signals that would otherwise end the process.

use std::sync::LazyLock;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{ErrorKind, Result};
use crate::system::signals::is_ignored;

/// Ends on SIGTERM or SIGINT, or on SIGHUP unless that is ignored, as under `nohup`. They are
/// caught from this call on, not from the first poll.
pub(super) fn stop_requested() -> Result<impl Future<Output = ()>> {
    static HEEDS_HANGUPS: LazyLock<bool> = LazyLock::new(|| !is_ignored(libc::SIGHUP));
    let heeds_hangups = *HEEDS_HANGUPS;
    let (stop, mut hangups) = stop_and_hangups()?;
    Ok(async move {
        tokio::select! {
            () = stop => {}
            _ = hangups.recv(), if heeds_hangups => {}
        }
    })
}

/// For a command that goes on after SIGHUP.
pub(super) fn stop_and_hangups() -> Result<(impl Future<Output = ()>, Signal)> {
    let catch = |kind| {
        signal(kind).map_err(|why| ErrorKind::Io.because(format!("can't catch signals: {why}")))
    };
    let (mut terminate, mut interrupt) = (
        catch(SignalKind::terminate())?,
        catch(SignalKind::interrupt())?,
    );
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    Ok((stop, catch(SignalKind::hangup())?))
}

/// A write past `ulimit -f` then fails like one to a full disk, where it would end the process.
pub(super) fn survive_file_size_limit() {
    let _stays_caught = signal(SignalKind::from_raw(libc::SIGXFSZ));
}
