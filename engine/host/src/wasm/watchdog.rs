//! A thread that raises the alarm of a call that takes too long. A call only marks itself, and reads no clock.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use wasmtime::{Memory, Store};

const ROUND: Duration = Duration::from_millis(50);
const IN_CALL: u64 = 1 << 32;
/// The watchdog has met this call before.
const MET: u64 = 1 << 33;

#[repr(C)]
struct Page {
    alarm: AtomicU32,
    /// 0, or those flags and the caller's CPU clock, which does not run while a busy machine makes it wait.
    call: AtomicU64,
}

struct Watched {
    page: &'static Page,
    limit: Duration,
    /// The clock's reading when the call was first met.
    began: Duration,
}

/// By the address of the page.
static WATCHED: LazyLock<Mutex<HashMap<usize, Watched>>> = LazyLock::new(|| {
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(ROUND);
            WATCHED.lock().unwrap().values_mut().for_each(Watched::look);
        }
    });
    Mutex::default()
});

thread_local! {
    static CPU_CLOCK: libc::clockid_t = {
        let mut clock = libc::CLOCK_MONOTONIC;
        #[cfg(target_os = "linux")]
        // SAFETY: the thread is alive, and the pointer valid.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
        clock
    };
}

/// Zero if the clock's thread has ended.
fn read(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Watched {
    fn look(&mut self) {
        let call = self.page.call.fetch_or(MET, Relaxed);
        if call & IN_CALL != 0 {
            let now = read(call as libc::clockid_t);
            if call & MET == 0 {
                self.began = now;
            } else if now.saturating_sub(self.began) > self.limit {
                self.page.alarm.store(1, Relaxed);
            }
        }
    }
}

pub(super) struct Watch {
    page: &'static Page,
    limit: Duration,
}

impl Watch {
    /// # Safety
    /// `memory` is a new page that serves only as this alarm, and `store` outlives the watch.
    pub unsafe fn new<T>(memory: Memory, store: &Store<T>, limit: Duration) -> Self {
        let address = memory.data_ptr(store);
        // SAFETY: the page is aligned and zeroed, and `drop` takes the watchdog's reference back before it goes.
        let page = unsafe { &*address.cast::<Page>() };
        WATCHED.lock().unwrap().insert(address.addr(), Watched { page, limit, began: Duration::ZERO });
        Self { page, limit }
    }

    #[inline]
    pub fn over<R>(&self, call: impl FnOnce() -> wasmtime::Result<R>) -> wasmtime::Result<R> {
        self.page.call.store(IN_CALL | u64::from(CPU_CLOCK.with(|&clock| clock as u32)), Relaxed);
        let outcome = call();
        self.page.call.store(0, Relaxed);
        if self.page.alarm.load(Relaxed) == 0 { outcome } else { Err(self.overrun()) }
    }

    #[cold]
    fn overrun(&self) -> wasmtime::Error {
        wasmtime::format_err!("one call took longer than plugin-time-limit, {:?}", self.limit)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHED.lock().unwrap().remove(&std::ptr::from_ref(self.page).addr());
    }
}
