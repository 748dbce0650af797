//! The ideal cache's plain reads go to a policy a window at a time. That must change nothing.

use super::script::{STEP_TIME, Scene, Stage, Step};
use crate::{Policy, Sandbox};
use evictlab_core::Textbook;
use evictlab_sdk::abi::{Reads, WINDOW};

/// Why the reads among `steps` fail, if they do. Only those of database 0 count, and without their TTLs.
pub(super) fn fault(policy: &Policy, sandbox: Sandbox, scene: Scene, steps: &[Step]) -> Option<String> {
    let reads: Vec<_> = steps.iter().filter_map(plain_read).collect();
    let compare = || {
        let (mut singly, mut together) = (Stage::new(policy, sandbox, scene)?, Stage::new(policy, sandbox, scene)?);
        let missed = misses_in_windows(&mut together, scene, &reads);
        together.verdict()?;
        for (&(key, size), missed) in reads.iter().zip(missed) {
            if singly.find(key).is_none() != missed {
                return Err("evictlab_serve chose other keys than single events did; the two must agree".into());
            }
            singly.take(Step::Get { key, size, ttl: None });
        }
        singly.verdict()
    };
    compare().err()
}

fn plain_read(step: &Step) -> Option<(u32, u32)> {
    let &Step::Get { key, size, .. } = step else { return None };
    (Stage::name(key).db == 0).then_some((key, size))
}

/// Empty where a replay would use no windows.
fn misses_in_windows(stage: &mut Stage, scene: Scene, reads: &[(u32, u32)]) -> Vec<bool> {
    let Some(mut cache) = stage.server.open_textbook() else { return Vec::new() };
    let (mut places, mut missed) = (vec![Textbook::EVICTED; scene.keys as usize], Vec::new());
    while missed.len() < reads.len() && stage.server.failure().is_none() {
        let (mut owners, mut window, first) = ([0; WINDOW], Reads::default(), missed.len() as u64 + 1);
        let offered = &reads[missed.len()..reads.len().min(missed.len() + WINDOW)];
        for ((index, &(key, size)), request) in offered.iter().enumerate().zip(first..) {
            (owners[index], window.fingerprints[index], window.sizes[index]) =
                (key, Stage::name(key).fingerprint, size);
            (window.times[index], window.next_uses[index]) = (request * STEP_TIME, Stage::wait_for_next_use(request));
        }
        let (end, misses) =
            stage.server.read_window((&mut cache, &mut places), (&owners, &window), 0..offered.len(), first);
        missed.extend((0..end).map(|index| misses & 1 << index != 0));
    }
    missed
}
