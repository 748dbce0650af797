//! The C exports behind [`export_eviction!`] and [`export_expiry!`]. No panic passes this edge.

use crate::Slot;
use crate::abi::{self, Buffer, Reads, Window};
use crate::driver::{Fault, Native};
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

thread_local! {
    /// Why the last call failed. The host asks for it straight afterwards, on the same thread.
    static FAILURE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// It begins as a [`abi::WindowBuffer`] does, so the buffer's address is also the instance's.
#[repr(C)]
pub struct Instance<N> {
    buffer: Buffer,
    window: Window,
    reads: Reads,
    likely_victim: Slot,
    policy: Option<N>,
    named: Vec<Slot>,
    text: String,
}

impl<N: Native> Instance<N> {
    pub fn manifest() -> *const u8 {
        static TEXT: OnceLock<String> = OnceLock::new();
        TEXT.get_or_init(|| N::manifest() + "\0").as_ptr()
    }

    pub fn allocate() -> Box<Self> {
        // The plugin has its own copy of the standard library, so this does not touch the host's hook.
        panic::set_hook(Box::new(|info| FAILURE.set(info.to_string().replace('\n', " "))));
        let (setup, step, events) = (Default::default(), Default::default(), [Default::default(); abi::BATCH]);
        let buffer = Buffer { setup, step, quota_events: 0, ghosts: 0, events };
        Box::new(Self {
            buffer,
            window: Window::default(),
            reads: Reads::default(),
            likely_victim: Slot(0),
            policy: None,
            named: Vec::new(),
            text: String::new(),
        })
    }

    pub fn start(&mut self) -> u32 {
        guarded(|| {
            self.buffer.quota_events = self.policy.insert(N::start(&self.buffer.setup)).quota_events();
            Some(Ok(0))
        })
    }

    pub fn events(&mut self, count: u32) -> u32 {
        guarded(|| {
            let policy = self.policy.as_mut()?;
            let done = policy.events(self.buffer.events.get(..count as usize)?);
            self.buffer.ghosts = policy.ghosts();
            Some(done.map(|()| 0))
        })
    }

    #[inline]
    pub fn victim(&mut self, count: u32, reason: u32, now: u64) -> u32 {
        guarded(|| {
            let policy = self.policy.as_mut()?;
            let slot = policy.victim(self.buffer.events.get(..count as usize)?, reason, now);
            (self.buffer.ghosts, self.likely_victim) = (policy.ghosts(), policy.likely_victim());
            Some(slot)
        })
    }

    pub fn serve(&mut self) -> u32 {
        self.listing(|it| Some(it.policy.as_mut()?.serve(&it.window, it.reads.columns(), &mut it.named)))
    }

    pub fn expire_step(&mut self, count: u32) -> u32 {
        self.listing(|it| {
            let Buffer { events, step, .. } = &mut it.buffer;
            Some(it.policy.as_mut()?.expire_step(events.get(..count as usize)?, step, &mut it.named))
        })
    }

    /// For a call whose answer is a list of slots.
    #[inline(always)]
    fn listing(&mut self, call: impl FnOnce(&mut Self) -> Option<Result<(), Fault>>) -> u32 {
        guarded(|| {
            self.named.clear();
            let (done, step) = (call(self)?, &mut self.buffer.step);
            (step.dead_address, step.dead_count) = (self.named.as_ptr() as u64, self.named.len() as u64);
            Some(done.map(|()| 0))
        })
    }

    pub fn report(&mut self) -> *const u8 {
        self.text.clear();
        guarded(|| Some(self.policy.as_mut()?.report().map(|text| self.text = text).map(|()| 0)));
        FAILURE.with_borrow_mut(|failure| {
            if !failure.is_empty() {
                self.text = format!("failure: {}\n{}", std::mem::take(failure), self.text);
            }
        });
        self.text.push('\0');
        self.text.as_ptr()
    }

    pub fn free(self: Box<Self>) {
        // A wasm instance is dropped whole, and all code that it has must be compiled when it is loaded.
        if cfg!(target_family = "wasm") {
            return std::mem::forget(self);
        }
        _ = panic::catch_unwind(AssertUnwindSafe(|| drop(self)));
    }
}

#[inline]
fn guarded(call: impl FnOnce() -> Option<Result<u32, Fault>>) -> u32 {
    match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Some(Ok(answer))) => answer,
        _ => abi::FAILED,
    }
}

/// Makes a `cdylib` crate an eviction plugin.
#[macro_export]
macro_rules! export_eviction {
    ($policy:ty) => {
        $crate::export!($crate::driver::Evicting<$policy>, {
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_victim(instance: &mut Exported, count: u32, reason: u32, now: u64) -> u32 {
                instance.victim(count, reason, now)
            }
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_serve(instance: &mut Exported) -> u32 {
                instance.serve()
            }
        });
    };
}

/// Makes a `cdylib` crate an expiry plugin.
#[macro_export]
macro_rules! export_expiry {
    ($policy:ty) => {
        $crate::export!($crate::driver::Expiring<$policy>, {
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_expire_step(instance: &mut Exported, count: u32) -> u32 {
                instance.expire_step(count)
            }
        });
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export {
    ($native:ty, { $($decision:item)* }) => {
        const _: () = {
            type Exported = $crate::export::Instance<$native>;

            #[unsafe(no_mangle)]
            extern "C" fn evictlab_abi_version() -> u32 {
                $crate::abi::ABI_VERSION
            }
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_manifest() -> *const u8 {
                Exported::manifest()
            }
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_buffer() -> Box<Exported> {
                Exported::allocate()
            }
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_new(instance: &mut Exported) -> u32 {
                instance.start()
            }
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_events(instance: &mut Exported, count: u32) -> u32 {
                instance.events(count)
            }
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_report(instance: &mut Exported) -> *const u8 {
                instance.report()
            }
            #[unsafe(no_mangle)]
            extern "C" fn evictlab_free(instance: Box<Exported>) {
                instance.free()
            }
            $($decision)*
        };
    };
}
