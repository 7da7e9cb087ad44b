//! The kernel's notifications of changes in the nodes folder, on the systems that have them.

pub(super) use system::Notifier;

/// What has changed since the last time of asking.
pub(super) enum Changes {
    /// Only these files, by their paths under the root.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Files(Vec<String>),
    /// Anything may have, so the folder must be scanned.
    Unknown,
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Changes;

    const CHANGES: WatchFlags = WatchFlags::CREATE
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MODIFY)
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::MOVE);

    /// The file systems on which every change passes through this kernel, by their numbers in
    /// statfs(2). On a network drive, another machine's edit raises no event.
    const LOCAL_FILE_SYSTEMS: [u32; 11] = [
        0xEF53,      // ext2, ext3 and ext4
        0x5846_5342, // XFS
        0x9123_683E, // Btrfs
        0x2FC1_2FC1, // ZFS
        0xF2F5_2010, // F2FS
        0x0102_1994, // tmpfs
        0x794C_7630, // OverlayFS
        0x4D44,      // FAT
        0x2011_BAB0, // exFAT
        0x7371_7368, // SquashFS
        0x2405_1905, // UBIFS
    ];

    /// A writer that never pauses must not keep the reader of events busy for ever.
    const MAX_EVENTS: usize = 16_384;

    pub(in crate::folder) struct Notifier {
        queue: OwnedFd,
        /// Each watched folder's path under the root, with its last slash, by watch descriptor.
        folders: HashMap<i32, String>,
        /// The watches from before the scan that is under way.
        earlier: Vec<i32>,
        /// False if some folder is not watched, as when the user's quota of watches is used up.
        is_complete: bool,
    }

    impl Notifier {
        pub fn new() -> Option<Self> {
            Some(Self {
                queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
                folders: HashMap::new(),
                earlier: Vec::new(),
                is_complete: false,
            })
        }

        /// Whether every change in the folder raises an event.
        pub fn is_complete(&self) -> bool {
            self.is_complete
        }

        /// Whether nothing has changed since the changes were last taken.
        pub fn is_quiet(&self) -> bool {
            self.is_complete && rustix::io::ioctl_fionread(&self.queue) == Ok(0)
        }

        pub fn begin_scan(&mut self) {
            self.earlier = self.folders.drain().map(|(watch, _)| watch).collect();
            self.is_complete = true;
        }

        /// To be called before the folder is listed, so that no change falls between the two.
        pub fn watch(&mut self, root: &Path, folder: &str) {
            let path = root.join(folder);
            match inotify::add_watch(&self.queue, &path, CHANGES) {
                Ok(watch) => {
                    self.folders.insert(watch, folder.to_owned());
                    let kind = rustix::fs::statfs(&path).map(|it| it.f_type as u32);
                    self.is_complete &= kind.is_ok_and(|it| LOCAL_FILE_SYSTEMS.contains(&it));
                }
                // It can't be listed either, and its parent reports a change of its permissions.
                Err(Errno::ACCESS) if !folder.is_empty() => {}
                Err(_) => self.is_complete = false,
            }
        }

        /// Stops watching the folders that have been moved away.
        pub fn end_scan(&mut self) {
            for watch in self.earlier.drain(..) {
                if !self.folders.contains_key(&watch) {
                    let _may_be_deleted = inotify::remove_watch(&self.queue, watch);
                }
            }
        }

        /// The kernel queues an event before the write returns, so no finished edit is missing.
        pub fn take_changes(&mut self, root: &Path) -> Changes {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(&self.queue, &mut buffer);
            let (mut files, mut needs_scan) = (Vec::new(), !self.is_complete);
            for _ in 0..MAX_EVENTS {
                let event = match events.next() {
                    Ok(event) => event,
                    Err(Errno::AGAIN) if !needs_scan => return self.classify(root, files),
                    Err(_) => break,
                };
                let name = event.file_name().map(|name| name.to_string_lossy());
                match (self.folders.get(&event.wd()), name) {
                    _ if (event.events())
                        .intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::ISDIR) =>
                    {
                        needs_scan = true;
                    }
                    (None, _) => {}
                    (Some(_), None) => needs_scan = true,
                    // Kubernetes updates a volume by pointing the link `..data` elsewhere.
                    (_, Some(name)) if name.starts_with('.') => {
                        needs_scan |= name.starts_with("..")
                    }
                    (Some(folder), Some(name)) => files.push(format!("{folder}{name}")),
                }
            }
            Changes::Unknown
        }

        /// An event about a link to a folder looks like one about a file.
        fn classify(&self, root: &Path, mut files: Vec<String>) -> Changes {
            files.sort_unstable();
            files.dedup();
            let is_changed = |folder: &String| {
                let path = folder.trim_end_matches('/');
                files.binary_search_by(|it| it.as_str().cmp(path)).is_ok()
            };
            let was_folder = !files.is_empty() && self.folders.values().any(is_changed);
            match was_folder || files.iter().any(|path| root.join(path).is_dir()) {
                true => Changes::Unknown,
                false => Changes::Files(files),
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Path;

    use super::Changes;

    /// There is none here, so every question scans the folder.
    pub(in crate::folder) struct Notifier;

    impl Notifier {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn is_complete(&self) -> bool {
            false
        }

        pub fn is_quiet(&self) -> bool {
            false
        }

        pub fn begin_scan(&mut self) {}

        pub fn watch(&mut self, _root: &Path, _folder: &str) {}

        pub fn end_scan(&mut self) {}

        pub fn take_changes(&mut self, _root: &Path) -> Changes {
            Changes::Unknown
        }
    }
}
