//! A read: the cache, then a guard, then the backend and a fill.

use super::Application;
use super::agenda::{Job, Step};
use crate::run::Found;
use evictlab_config::{OnMiss, OnWrite};
use evictlab_traces::{Batch, Op, Request, flag};

impl Application {
    #[inline]
    pub(super) fn read(&mut self, job: Job, batch: &Batch) {
        // A read that nobody is in the way of takes its lock only if it misses, and so takes time.
        let must_queue = self.options.on_write == OnWrite::RwLock && self.agenda.is_locked(job.request.key);
        if must_queue && self.agenda.is_full() {
            self.tally.unreachable_misses += 1;
        }
        if let Some(job) = if must_queue { self.lock(Step::LookUp, job) } else { Some(job) } {
            self.look_up(job, batch);
        }
    }

    #[inline]
    pub(super) fn look_up(&mut self, job: Job, batch: &Batch) {
        let (request, key) = (&job.request, job.request.key);
        let is_dead = self.options.on_miss == OnMiss::LogicalExpiry && self.cache.is_logically_dead(key, self.now);
        if is_dead && !self.would_fill(request) {
            // Nothing can renew it, so the application deletes it as the server would have.
            self.cache.delete(request, self.now, batch);
            self.cache.rows[key as usize].logical_deadline = 0;
        }
        let found = self.cache.get(request, self.now, batch);
        if let Some(pattern) = job.pattern {
            self.tally.count_by_pattern(pattern, matches!(found, Some((Found::Hit(_), _))));
        }
        match found {
            Some((Found::Hit(len), version)) => {
                self.tally.counts.hits += 1;
                self.tally.counts.hit_bytes += u64::from(len);
                self.counts.guarded_reads += u64::from(self.cache.rows[key as usize].is_null);
                self.deliver(Job { version, holds_lock: job.holds_lock && !is_dead, ..job });
                if is_dead {
                    self.counts.old_values_served += 1;
                    self.refill(Job { is_background: true, ..job });
                }
                return;
            }
            Some((Found::Nothing, _)) => return self.answer(job),
            Some((Found::Miss(cause), _)) => self.tally.counts.misses[cause] += 1,
            None => self.tally.unreachable_misses += 1,
        }
        self.miss(job);
    }

    fn would_fill(&self, request: &Request) -> bool {
        request.has(flag::FILLS) && self.options.on_miss != OnMiss::Recorded
    }

    fn miss(&mut self, job: Job) {
        let request = &job.request;
        if request.op == Op::Get {
            self.tally.counts.miss_bytes += u64::from(self.cache.shards[0].run.size_of(request));
        }
        let is_filtered =
            request.op == Op::Get && self.filter.as_ref().is_some_and(|it| !it.may_hold(request.fingerprint));
        self.counts.guarded_reads += u64::from(is_filtered);
        if is_filtered || (request.op == Op::Peek && !self.would_fill(request)) {
            self.answer(job)
        } else {
            self.refill(job)
        }
    }

    fn refill(&mut self, mut job: Job) {
        // The mutex lives in the cache, so there is none while that is down.
        if matches!(self.options.on_miss, OnMiss::Mutex | OnMiss::LogicalExpiry) && !self.cache.is_down(job.request.key)
        {
            job.leads = self.agenda.lead(job.request.key);
            match () {
                () if job.leads => {}
                () if job.is_background => return self.answer(job),
                () if self.agenda.is_full() => return self.shed(job),
                () => {
                    self.counts.waiting_requests += 1;
                    return self.agenda.follow(job);
                }
            }
        }
        let locked = match self.options.on_write {
            OnWrite::Mutex | OnWrite::Queue => self.lock(Step::Refill, job),
            OnWrite::RwLock if !job.holds_lock => self.lock(Step::LookUp, job),
            _ => Some(job),
        };
        locked.into_iter().for_each(|job| self.fetch(job));
    }

    /// After waiting for a lock, whose holder may have filled the key.
    pub(super) fn refill_unless_done(&mut self, job: Job) {
        match self.cache.held_version(job.request.key, self.now).filter(|_| !job.is_background) {
            Some(version) => self.deliver_to_all(Job { version, ..job }),
            None => self.fetch(job),
        }
    }

    fn fetch(&mut self, job: Job) {
        let Some(start) = self.submit(job) else { return };
        if job.request.op == Op::Get {
            self.tally.backend_read(self.now);
        }
        if start == self.now { self.begin_read(job) } else { self.agenda.schedule(start, Step::BeginRead, job) }
    }

    /// A read returns the version at its start.
    pub(super) fn begin_read(&mut self, job: Job) {
        let version = self.cache.rows[job.request.key as usize].stored;
        self.agenda.schedule(self.now + self.backend.latency, Step::EndRead, Job { version, ..job });
    }

    pub(super) fn end_read(&mut self, job: Job, batch: &Batch) {
        let (request, survey) = (job.request, &self.survey);
        // A recording has no fill where its own server missed, though the row exists.
        let exists = request.has(flag::FILLS | flag::RESTORES)
            || (survey.is_recording && survey.sized[request.key as usize] != 0);
        // A cache that writes to the backend itself knows better than to overwrite a newer value.
        let defers = matches!(self.options.on_write, OnWrite::WriteThrough | OnWrite::WriteBack);
        match self.options.null_ttl {
            _ if defers && self.cache.held_version(request.key, self.now) > Some(job.version) => {}
            _ if self.would_fill(&request) => _ = self.store(job, false, batch),
            Some(ttl) if !exists => {
                let null = Request {
                    size: 0,
                    argument: ttl,
                    flags: request.flags & (flag::NUMBERED | flag::KEY_SIZED),
                    ..request
                };
                self.store(Job { request: null, ..job }, true, batch);
            }
            _ => {}
        }
        self.deliver_to_all(job);
    }

    fn deliver_to_all(&mut self, job: Job) {
        self.deliver(job);
        if job.leads {
            for follower in self.agenda.take_followers(job.request.key) {
                self.deliver(Job { version: job.version, ..follower });
            }
        }
    }

    #[inline]
    fn deliver(&mut self, job: Job) {
        if job.version < job.floor && !job.is_background && job.request.op == Op::Get {
            let row = &self.cache.rows[job.request.key as usize];
            let since = if job.version == row.cached { row.outdated_at } else { row.written_at };
            self.tally.stale_reads += 1;
            self.counts.was_stale_for(self.now.saturating_sub(since));
        }
        self.answer(job);
    }
}
