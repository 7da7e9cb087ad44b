//! What saving a file safely needs of the file system.
#![allow(unsafe_code, reason = "leases have no safe form")]

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{StatFs, XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};

/// The folder that holds a path, which is `.` for a bare name.
pub(crate) fn parent(path: &Path) -> &Path {
    let is_named = |parent: &&Path| !parent.as_os_str().is_empty();
    path.parent().filter(is_named).unwrap_or(Path::new("."))
}

pub(crate) fn remove_if_there(path: &Path) -> io::Result<()> {
    match std::fs::remove_file(path) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn is_remote(drive: &StatFs) -> bool {
    const NFS: u32 = 0x6969;
    const SMB: u32 = 0x517B;
    const SMB2: u32 = 0xFE53_4D42;
    const CIFS: u32 = 0xFF53_4D42;
    const PLAN_9: u32 = 0x0102_1997;
    const CEPH: u32 = 0x00C3_6400;
    const AFS: u32 = 0x5346_414F;
    [NFS, SMB, SMB2, CIFS, PLAN_9, CEPH, AFS].contains(&(drive.f_type as u32))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_remote(drive: &StatFs) -> bool {
    drive.f_flags as u64 & libc::MNT_LOCAL as u64 == 0
}

/// Whether any program has the file open for writing. `file` itself must be open only for reading.
/// False where that can't be told: on a network, or for a file of another user.
#[cfg(target_os = "linux")]
pub(crate) fn has_writer(file: &File) -> bool {
    const F_SETSIG: libc::c_int = 10;
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
    // SAFETY: the descriptor is open, and each of these commands takes an integer.
    let control =
        |command, argument: libc::c_int| unsafe { libc::fcntl(descriptor, command, argument) };
    // A writer that comes during the lease raises a signal. The default, SIGIO, would kill us.
    control(F_SETSIG, libc::SIGWINCH);
    if control(libc::F_SETLEASE, libc::F_RDLCK) == 0 {
        control(libc::F_SETLEASE, libc::F_UNLCK);
        return false;
    }
    // A network drive refuses a lease whenever its server has granted none.
    io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
        && rustix::fs::fstatfs(file).is_ok_and(|drive| !is_remote(&drive))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_writer(_file: &File) -> bool {
    false
}

/// Gives a new file the extended attributes of an old one, its ACL among them, and no others.
pub(crate) fn copy_attributes(old: &File, new: &File) -> io::Result<()> {
    let names = attribute_names(old);
    // A new file inherits its folder's default ACL.
    const ACL: &[u8] = b"system.posix_acl_access";
    let _seldom_there = fremovexattr(new, ACL);
    for name in names.split(|byte| *byte == 0) {
        // IMA and EVM sign the old file's contents, so they would be wrong for the new one.
        if matches!(name, b"" | b"security.ima" | b"security.evm") {
            continue;
        }
        let mut value = vec![0; rustix::fs::fgetxattr_query(old, name)?];
        let length = fgetxattr(old, name, &mut value[..])?;
        let copied = fsetxattr(new, name, &value[..length], XattrFlags::empty());
        // A policy such as SELinux may refuse a label, and has then given the file its own.
        if !name.starts_with(b"security.") {
            copied?;
        }
    }
    Ok(())
}

/// Each name ends with a NUL. There are none where the file system has no attributes.
fn attribute_names(file: &File) -> Vec<u8> {
    let mut names = vec![0; rustix::fs::flistxattr_query(file).unwrap_or(0)];
    if !names.is_empty() {
        let length = flistxattr(file, &mut names[..]).unwrap_or(0);
        names.truncate(length);
    }
    names
}
