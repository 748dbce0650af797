//! A restart or a failover. Either way the server is away for a while, and comes back with the keys of an earlier moment.

use super::cache::{ABSENT, Cache};
use super::options::delay;
use crate::run::Snapshot;
use evictlab_config::{Fsync, RestartFrom, Setup};
use evictlab_core::{Micros, NEVER, SECOND};

/// Linux writes dirty pages back after this long.
const WRITEBACK: Micros = 30 * SECOND;

/// What survives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Survivor {
    Nothing,
    /// The keys as they were this long before.
    Behind(Micros),
    LastSnapshot,
}

#[derive(Default)]
struct Copy {
    keys: Snapshot,
    versions: Vec<u32>,
    /// The shard's `writes` by then.
    writes: u64,
    load_time: Micros,
}

pub(super) struct Fault {
    /// Times are from the first request, until `start` makes them absolute.
    at: Micros,
    copy_at: Micros,
    pub ends_at: Micros,
    survivor: Survivor,
    /// Without the time to load.
    downtime: Micros,
    /// Snapshots begun, and the copy of the one that is being written.
    saves: u64,
    unfinished: Option<Copy>,
    copy: Copy,
    disk_fails: Micros,
    pub is_down: bool,
    pub spares_replicas: bool,
    pub began_at: Option<Micros>,
    /// Writes that the first shard has answered, and those of them that it lost.
    pub writes: u64,
    pub lost_writes: u64,
}

/// From the primary's falling silent until clients use another.
fn failover_time(settings: &Setup) -> Micros {
    let (all, lost, quorum) = (settings.sentinels, settings.sentinels_lost, settings.quorum);
    let (alive, down_after) = (all - lost, delay(settings.down_after));
    if alive < quorum || 2 * alive <= all {
        return NEVER;
    }
    // Each Sentinel counts from its first unanswered ping. They ping at their own moments, at least once a second.
    down_after + down_after.min(SECOND) * quorum / (alive + 1) + delay(settings.promotion_time)
}

impl Fault {
    pub fn new(settings: &Setup) -> Self {
        let fails = settings.fail_at > 0;
        // A crash is taken at the worst moment between two syncs.
        let survivor = match (settings.appendonly, settings.appendfsync) {
            _ if fails => Survivor::Behind(delay(settings.replication_lag)),
            _ if settings.restart_from == RestartFrom::Cold => Survivor::Nothing,
            (true, Fsync::Always) => Survivor::Behind(0),
            (true, Fsync::EverySecond) => Survivor::Behind(SECOND),
            (true, _) => Survivor::Behind(WRITEBACK),
            _ if settings.save.is_empty() => Survivor::Nothing,
            _ => Survivor::LastSnapshot,
        };
        let or_never = |time: Micros| if time > 0 { time } else { NEVER };
        let (at, disk_fails) =
            (or_never(if fails { settings.fail_at } else { settings.restart_at }), or_never(settings.disk_fails_at));
        let copy_at = match survivor {
            _ if at == NEVER => NEVER,
            Survivor::Nothing => NEVER,
            Survivor::Behind(lag) => at.saturating_sub(lag).min(if fails { NEVER } else { disk_fails }),
            // The starting keys are on disk.
            Survivor::LastSnapshot => 0,
        };
        Self {
            at,
            copy_at,
            ends_at: NEVER,
            survivor,
            downtime: if fails { failover_time(settings) } else { delay(settings.restart_time) },
            saves: 0,
            unfinished: None,
            copy: Copy::default(),
            disk_fails,
            is_down: false,
            spares_replicas: fails,
            began_at: None,
            writes: 0,
            lost_writes: 0,
        }
    }

    pub fn start(&mut self, now: Micros) {
        for time in [&mut self.at, &mut self.copy_at, &mut self.disk_fails] {
            *time = time.saturating_add(now);
        }
    }

    /// The server's count of snapshots starts again too.
    pub fn reset_counts(&mut self) {
        self.saves = 0;
    }

    #[inline]
    pub fn next_turn(&self) -> Micros {
        self.copy_at.min(self.at).min(if self.is_down { self.ends_at } else { NEVER })
    }
}

impl Cache {
    fn copy_first_shard(&mut self) -> Copy {
        let shard = &mut self.shards[0];
        let keys = shard.run.snapshot();
        let versions = keys.keys().map(|id| self.rows[shard.keys[id as usize] as usize].cached).collect();
        Copy {
            keys,
            versions,
            writes: self.fault.writes,
            load_time: (shard.run.server().snapshot_cost().2 / 1e3) as Micros,
        }
    }

    /// Call before each change. The server's own save points decide what a restart will find.
    #[inline]
    pub fn follow_snapshots(&mut self, now: Micros) {
        if self.fault.survivor != Survivor::LastSnapshot || self.fault.at == NEVER {
            return;
        }
        self.shards[0].run.advance(now);
        let (saves, has_child) = self.shards[0].run.server().saving();
        let is_new = std::mem::replace(&mut self.fault.saves, saves) != saves;
        let begun = is_new.then(|| self.copy_first_shard());
        let fault = &mut self.fault;
        let earlier = if is_new { std::mem::replace(&mut fault.unfinished, begun) } else { None };
        if let Some(finished) = fault.unfinished.take_if(|_| !has_child).or(earlier).filter(|_| now < fault.disk_fails)
        {
            fault.copy = finished;
        }
    }

    /// Carries out the fault's next turn, which is due `now`.
    #[cold]
    pub fn take_turn(&mut self, now: Micros) {
        self.shards[0].run.advance(now);
        if self.fault.copy_at == now {
            (self.fault.copy, self.fault.copy_at) = (self.copy_first_shard(), NEVER);
        } else if self.fault.at == now {
            self.crash(now);
        } else {
            self.fault.is_down = false;
            if !self.fault.spares_replicas {
                self.fall_back_to_copy();
            }
        }
    }

    fn crash(&mut self, now: Micros) {
        self.follow_snapshots(now);
        let (fault, run) = (&mut self.fault, &mut self.shards[0].run);
        let loading = match fault.survivor {
            Survivor::Behind(_) if !fault.spares_replicas => {
                run.server().costs().map_or(0, |(_, disk)| (disk.restart_ns / 1e3) as Micros)
            }
            Survivor::LastSnapshot => fault.copy.load_time,
            _ => 0,
        };
        fault.ends_at = fault.downtime.saturating_add(now + loading);
        fault.lost_writes = fault.writes - fault.copy.writes;
        (fault.at, fault.began_at, fault.is_down) = (NEVER, Some(now), true);
        run.lose_keys();
        // A replica has its keys all along.
        if fault.spares_replicas {
            self.fall_back_to_copy();
        }
    }

    fn fall_back_to_copy(&mut self) {
        let (Copy { keys, versions, .. }, shard) = (std::mem::take(&mut self.fault.copy), &mut self.shards[0]);
        self.replicating.retain(|&(_, key, _)| self.rows[key as usize].shard != 0);
        let lost = (1..shard.keys.len() as u32).map(|id| (id, ABSENT));
        for (id, version) in lost.chain(keys.keys().zip(versions)) {
            let row = &mut self.rows[shard.keys[id as usize] as usize];
            (row.cached, row.replicated, row.outdated_at) = (version, version, row.written_at);
        }
        shard.run.restore_snapshot(keys);
    }
}
