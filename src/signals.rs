//! Handles Ctrl-C, SIGTERM and a closed terminal. A command can either watch a flag and end tidily by itself, or have a
//! clean-up run before the signal ends the program.

use crate::failure::Failure;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

fn unhandled(error: std::io::Error) -> Failure {
    Failure::Other(format!("cannot handle Ctrl-C: {error}"))
}

/// Is set by Ctrl-C, so that a command can end tidily. A second one ends the program at once.
pub fn stop_flag() -> Result<Arc<AtomicBool>, Failure> {
    let stop = Arc::<AtomicBool>::default();
    // Under `nohup`, a closed terminal is to change nothing.
    for signal in [SIGINT, SIGTERM].into_iter().chain((!evictlab_system::is_ignored(SIGHUP)).then_some(SIGHUP)) {
        flag::register_conditional_shutdown(signal, 1, stop.clone()).map_err(unhandled)?;
        flag::register(signal, stop.clone()).map_err(unhandled)?;
    }
    Ok(stop)
}

/// Calls `clean_up` when one of the signals comes, and then lets it end the program.
pub fn before_ending(clean_up: fn()) -> Result<(), Failure> {
    let deadly = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !evictlab_system::is_ignored(signal));
    let mut signals = Signals::new(deadly).map_err(unhandled)?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            clean_up();
            _ = low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
