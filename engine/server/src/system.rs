//! The calls that the standard library lacks: above all `fork`, which gives a snapshot its frozen copy of the keys.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::time::Duration;

/// The first descriptor after the standard three.
const CHILD_FILE: i32 = 3;
/// Descriptors that are not clients': listeners, data files and the runtime's own.
const RESERVED_FILES: u64 = 32;

/// A copy of this process that is writing a file. It is killed when dropped.
pub struct Fork(Option<libc::pid_t>);

impl Fork {
    /// `write` runs in the child, where no other thread exists: it must use no lock, runtime or plugin.
    pub fn start(file: File, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<Self> {
        // SAFETY: the child runs only `write`, which needs nothing but the allocator, and the C library keeps that
        // usable across a fork. It leaves through `_exit`, so nothing of the parent's is dropped or flushed.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let outcome = catch_unwind(AssertUnwindSafe(|| write(&become_child(&file))));
                let code =
                    outcome.map_or(libc::EIO, |it| it.map_or_else(|it| it.raw_os_error().unwrap_or(libc::EIO), |()| 0));
                // SAFETY: it only ends the process.
                unsafe { libc::_exit(code) }
            }
            pid => Ok(Self(Some(pid))),
        }
    }

    /// `None` while the child runs, which is never if this `blocks`.
    pub fn outcome(&mut self, blocks: bool) -> Option<io::Result<()>> {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let reaped = unsafe { libc::waitpid(self.0?, &mut status, if blocks { 0 } else { libc::WNOHANG }) };
        let outcome = match (reaped, ExitStatus::from_raw(status), io::Error::last_os_error()) {
            (0, ..) => return None,
            (-1, _, error) if error.kind() == io::ErrorKind::Interrupted => return self.outcome(blocks),
            (-1, _, error) => Err(error),
            (_, status, _) if status.success() => Ok(()),
            (_, status, _) => Err(match status.code() {
                Some(code) => io::Error::from_raw_os_error(code),
                None => io::Error::other(format!("the child process ended with {status}")),
            }),
        };
        self.0 = None;
        Some(outcome)
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        if let Some(pid) = self.0 {
            // SAFETY: the child has not been reaped, so the id is still its own.
            unsafe { libc::kill(pid, libc::SIGKILL) };
            self.outcome(true);
        }
    }
}

/// Lets go of the parent's signal handlers and sockets, which would otherwise stay open for as long as the child runs.
fn become_child(file: &File) -> File {
    // SAFETY: the child never returns to code that owns the other descriptors, and the new file has its own.
    unsafe {
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::dup2(file.as_raw_fd(), CHILD_FILE);
        #[cfg(target_os = "linux")]
        {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            if libc::syscall(libc::SYS_close_range, CHILD_FILE + 1, u32::MAX, 0) == 0 {
                return File::from_raw_fd(CHILD_FILE);
            }
        }
        (CHILD_FILE + 1..libc::getdtablesize()).for_each(|descriptor| _ = libc::close(descriptor));
        File::from_raw_fd(CHILD_FILE)
    }
}

/// Overwrites a password in the command line that `ps` shows to everyone.
pub fn hide_argument(secret: &str) -> Option<()> {
    const START_FIELD: usize = 45;
    let (line, status) = (std::fs::read("/proc/self/cmdline").ok()?, std::fs::read_to_string("/proc/self/stat").ok()?);
    let start: u64 = status.rsplit_once(") ")?.1.split(' ').nth(START_FIELD)?.parse().ok()?;
    let option = line.windows(13).rposition(|bytes| bytes.eq_ignore_ascii_case(b"--requirepass"))? + 14;
    let memory = File::options().write(true).open("/proc/self/mem").ok()?;
    let is_there = line.get(option..)?.starts_with(secret.as_bytes());
    is_there.then(|| memory.write_all_at(&vec![b'*'; secret.len()], start + option as u64).ok())?
}

pub fn is_running(pid: u32) -> bool {
    // SAFETY: signal 0 is never sent; it only asks.
    let answer = unsafe { libc::kill(pid as libc::pid_t, 0) };
    answer == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

/// A closed terminal should not end the server, and a limit on file sizes should be an error like a full disk.
pub fn ignore_signals() {
    for signal in [libc::SIGHUP, libc::SIGXFSZ] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Raises the limit on open files for this many clients, and returns how many of them it allows.
pub fn possible_clients(wanted: u64) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the calls.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit.rlim_cur.max((wanted + RESERVED_FILES).min(limit.rlim_max));
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
    }
    limit.rlim_cur.saturating_sub(RESERVED_FILES).clamp(1, wanted)
}

/// Gives back to the system what compiling a module, loading or a flush has left free in the heap.
pub fn trim_heap() {
    // SAFETY: it only releases pages that hold nothing.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// In the kernel, and outside it.
pub fn cpu_times() -> [Duration; 2] {
    // SAFETY: all zeros are a valid `rusage`, and it outlives the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    [usage.ru_stime, usage.ru_utime].map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
}

/// Known only on Linux.
pub fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    line.split_whitespace().next()?.parse().ok().map(|kibibytes: u64| kibibytes << 10)
}
