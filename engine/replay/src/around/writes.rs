//! A write of a row, which must reach the backend and leave the cache right. The strategies differ in the order.

use super::Application;
use super::agenda::{Job, Step};
use evictlab_config::OnWrite;
use evictlab_core::NEVER;
use evictlab_traces::{Batch, Op};

/// How often a binlog's consumer tries a delete.
const BINLOG_TRIES: u8 = 10;

impl Application {
    pub(super) fn write(&mut self, job: Job, batch: &Batch) {
        match self.options.on_write {
            OnWrite::WriteBack if job.request.op == Op::Set => self.write_to_cache_alone(job, batch),
            OnWrite::Mutex | OnWrite::RwLock | OnWrite::Queue => {
                self.lock(Step::BeginWrite, job).into_iter().for_each(|job| self.begin_write(job, batch));
            }
            _ => self.begin_write(job, batch),
        }
    }

    fn with_next_version(&mut self, job: Job) -> Job {
        let row = &mut self.cache.rows[job.request.key as usize];
        row.issued = row.issued.saturating_add(1).min(u32::MAX - 1);
        row.deleted = if job.request.op == Op::Del { row.issued } else { row.deleted };
        Job { version: row.issued, ..job }
    }

    pub(super) fn begin_write(&mut self, job: Job, batch: &Batch) {
        let Some(start) = self.submit(job) else { return };
        let job = self.with_next_version(job);
        match self.options.on_write {
            OnWrite::Set | OnWrite::WriteBack => self.apply(job, batch),
            OnWrite::DeleteThenWrite | OnWrite::DoubleDelete | OnWrite::Queue => _ = self.invalidate(job, batch),
            _ => {}
        }
        self.agenda.schedule(start + self.backend.latency, Step::EndWrite, job);
    }

    /// A write takes effect at its end.
    pub(super) fn end_write(&mut self, job: Job, batch: &Batch) {
        let row = &mut self.cache.rows[job.request.key as usize];
        row.stored = row.stored.max(job.version);
        self.counts.backend_writes += 1;
        self.complete(job);
        let later = self.now + self.options.delay;
        match self.options.on_write {
            OnWrite::WriteThenDelete | OnWrite::Mutex | OnWrite::RwLock => _ = self.invalidate(job, batch),
            OnWrite::DoubleDelete => self.agenda.schedule(later, Step::Delete { tries_left: 0 }, job),
            OnWrite::Binlog => self.agenda.schedule(later, Step::Delete { tries_left: BINLOG_TRIES - 1 }, job),
            OnWrite::WriteThrough => self.apply(job, batch),
            _ => {}
        }
        self.answer(job);
    }

    /// From now on, a read of an older version is stale.
    fn complete(&mut self, job: Job) {
        let row = &mut self.cache.rows[job.request.key as usize];
        if job.version > row.latest {
            if row.cached >= row.latest {
                row.outdated_at = self.now;
            }
            (row.latest, row.written_at) = (job.version, self.now);
        }
    }

    /// Sends the trace's own SET or DEL to the cache.
    fn apply(&mut self, job: Job, batch: &Batch) {
        let is_up = !self.cache.is_down(job.request.key);
        let is_done = if job.request.op == Op::Set {
            self.store(job, false, batch)
        } else {
            self.cache.delete(&job.request, self.now, batch)
        };
        // The server has counted its own refusals.
        if is_done || !is_up {
            self.count_cache_write(job.request.key, is_up);
        }
    }

    pub(super) fn count_cache_write(&mut self, key: u32, is_done: bool) {
        self.counts.failed_writes += u64::from(!is_done);
        self.tally.failed_requests += u64::from(!is_done);
        self.cache.fault.writes += u64::from(is_done && self.cache.rows[key as usize].shard == 0);
    }

    /// Returns whether the delete reached the cache.
    fn invalidate(&mut self, job: Job, batch: &Batch) -> bool {
        let chance = self.options.failed_deletes;
        (chance == 0.0 || self.rng.unit() >= chance) && self.cache.delete(&job.request, self.now, batch)
    }

    pub(super) fn delete_late(&mut self, job: Job, tries_left: u8, batch: &Batch) {
        let retry = if self.cache.is_down(job.request.key) {
            self.cache.fault.ends_at.saturating_add(1)
        } else {
            self.now + self.options.delay
        };
        if !self.invalidate(job, batch) && tries_left > 0 && retry != NEVER {
            self.agenda.schedule(retry, Step::Delete { tries_left: tries_left - 1 }, job);
        }
    }

    fn write_to_cache_alone(&mut self, job: Job, batch: &Batch) {
        let (key, version) = (job.request.key, self.cache.rows[job.request.key as usize].issued + 1);
        if self.cache.is_down(key) {
            self.count_cache_write(key, false);
        } else if self.store(Job { version, ..job }, false, batch) {
            let job = self.with_next_version(job);
            self.complete(job);
            // Later writes of the row share its flush.
            if !std::mem::replace(&mut self.cache.rows[key as usize].is_dirty, true) {
                self.agenda.schedule(
                    self.now + self.options.delay,
                    Step::WriteBack,
                    Job { is_background: true, ..job },
                );
            }
        }
        self.answer(job);
    }

    /// `job` is the first write since the last flush. The cache may have evicted, expired or lost them all.
    pub(super) fn write_back(&mut self, job: Job) {
        let (key, returns) = (job.request.key, self.cache.fault.ends_at.saturating_add(1));
        if self.cache.is_down(key) && returns != NEVER {
            return self.agenda.schedule(returns, Step::WriteBack, job);
        }
        let held = self.cache.held_version(key, self.now).filter(|&version| version >= job.version);
        if let Some(version) = held {
            let Some(start) = self.backend.admit(self.now) else {
                return self.agenda.schedule(
                    self.now + self.options.delay.max(self.backend.latency),
                    Step::WriteBack,
                    job,
                );
            };
            self.agenda.schedule(start + self.backend.latency, Step::EndWrite, Job { version, ..job });
        }
        let row = &mut self.cache.rows[key as usize];
        // A delete of the row goes to the backend by itself, and makes the writes before it moot.
        let safe = held.unwrap_or(job.version - 1).max(row.deleted);
        self.counts.lost_writes += u64::from(row.issued - safe);
        row.is_dirty = false;
    }
}
