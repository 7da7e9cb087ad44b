//! Asks the system whether anything in a folder has changed, which costs nothing while it hasn't.

pub(super) use system::Notices;

#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    const CHANGES: WatchFlags = WatchFlags::CREATE
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MODIFY)
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::MOVE);

    pub(in crate::folder) struct Notices {
        queue: Option<OwnedFd>,
        /// False if some folder couldn't be watched, as when the user's quota is used up.
        is_complete: bool,
    }

    impl Notices {
        pub fn new() -> Self {
            Self {
                queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
                is_complete: false,
            }
        }

        /// Watches the folders that are under `root` now, but for hidden ones.
        pub fn watch(&mut self, root: &Path) {
            let Some(queue) = &self.queue else { return };
            self.is_complete = true;
            let mut folders = vec![root.to_owned()];
            while let Some(folder) = folders.pop() {
                self.is_complete &= inotify::add_watch(queue, &folder, CHANGES).is_ok();
                let inner = (fs::read_dir(folder).into_iter().flatten().flatten())
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                    .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
                folders.extend(inner.map(|entry| entry.path()));
            }
        }

        /// Whether something may have changed since this was last asked.
        pub fn take(&mut self) -> bool {
            /// A writer that never pauses must not keep the reader here.
            const MOST_READS: usize = 256;
            let mut events = [0; 4096];
            let reads = self.queue.as_ref().map_or(0, |queue| {
                let is_more = |_: &usize| rustix::io::read(queue, &mut events).is_ok();
                (0..MOST_READS).take_while(is_more).count()
            });
            reads > 0 || !self.is_complete
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    /// Without notices, anything may have changed at any time.
    pub(in crate::folder) struct Notices;

    impl Notices {
        pub fn new() -> Self {
            Self
        }

        pub fn watch(&mut self, _root: &std::path::Path) {}

        pub fn take(&mut self) -> bool {
            true
        }
    }
}
