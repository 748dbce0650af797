//! One recording from start to end: describe the servers, list their keys, then write what arrives.

use crate::connection::{Connection, Endpoint};
use crate::proxy::{self, Exchange, Proxy};
use crate::scan::{Permissions, Scan};
use crate::transcript::Transcript;
use crate::{Address, Credentials, Error, TlsFiles, describe, monitor};
use evictlab_workloads::{Facts, Observed};
use std::io::Write;
use std::net::{Shutdown, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

/// At most this much is lost if the recorder is killed.
const FLUSH_EVERY: Duration = Duration::from_millis(500);
const OBSERVE_EVERY: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);
/// Arrivals that may wait to be written, before their readers are held up.
const BACKLOG: usize = 1024;

pub struct Options {
    pub address: Address,
    pub credentials: Credentials,
    pub tls: TlsFiles,
    /// Without one, the recording goes on until `stop`.
    pub duration: Option<Duration>,
    pub anonymize: bool,
    /// Keys a second; 0 leaves the starting keys out.
    pub scan_rate: u64,
    /// Record the clients of this listener, instead of MONITOR.
    pub proxy: Option<TcpListener>,
    pub stop: Arc<AtomicBool>,
}

pub struct Outcome {
    pub starting_keys: u64,
    pub commands: u64,
    pub seconds: f64,
    pub observed: Option<Observed>,
    pub notes: Vec<String>,
}

pub(crate) enum Arrival {
    Lines(Vec<u8>),
    Exchange(Exchange),
    Lost(Address),
}

struct Primary {
    endpoint: Endpoint,
    control: Connection,
    permissions: Permissions,
    facts: Facts,
}

/// A recorder that has reached its servers and may record them.
pub struct Recorder {
    options: Options,
    primaries: Vec<Primary>,
    facts: Facts,
    arrivals: (SyncSender<Arrival>, Receiver<Arrival>),
    /// Set if there is a proxy.
    proxy_records: Option<Arc<AtomicBool>>,
}

impl Primary {
    fn reach(endpoint: Endpoint, monitors: bool) -> Result<Self, Error> {
        if monitors {
            monitor::check_allowed(&endpoint)?;
        }
        let mut control = endpoint.connect()?;
        let permissions = Permissions::probe(&mut control).map_err(|error| control.lost(&error))?;
        let facts = describe::facts(&mut control).map_err(|error| control.lost(&error))?;
        Ok(Self { endpoint, control, permissions, facts })
    }
}

impl Recorder {
    pub fn connect(mut options: Options) -> Result<Self, Error> {
        let tls = matches!(options.address, Address::Tcp { tls: true, .. })
            .then(|| options.tls.config())
            .transpose()
            .map_err(Error::Usage)?;
        let first = Endpoint { address: options.address.clone(), credentials: options.credentials.clone(), tls };
        let (mut connection, mut notes) = (first.connect()?, Vec::new());
        let addresses = describe::primaries(&mut connection, &mut notes).map_err(|error| connection.lost(&error))?;
        if addresses.len() > 1 && options.proxy.is_some() {
            return Err(Error::Usage(
                "a cluster's clients would be redirected past the proxy; record a cluster without --proxy".into(),
            ));
        }
        let reach = |address| Primary::reach(Endpoint { address, ..first.clone() }, options.proxy.is_none());
        let primaries = addresses.into_iter().map(reach).collect::<Result<Vec<_>, _>>()?;

        let mut facts = describe::combined(&primaries.iter().map(|primary| primary.facts.clone()).collect::<Vec<_>>());
        facts.is_recording = true;
        facts.lists_keys = options.scan_rate > 0 && primaries.iter().all(|primary| primary.permissions.can_list);
        facts.notes.extend(notes.into_iter().chain(primaries[0].permissions.notes.clone()));
        let arrivals = sync_channel(BACKLOG);
        let proxy_records = options.proxy.take().map(|listener| {
            let recording = Arc::<AtomicBool>::default();
            Proxy { upstream: first, arrivals: arrivals.0.clone(), recording: recording.clone() }.listen(listener);
            recording
        });
        Ok(Self { options, primaries, facts, arrivals, proxy_records })
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// `progress` is told the stage, the share done if known, and a count of keys or commands.
    pub fn record(mut self, output: impl Write, progress: &dyn Fn(&str, Option<f64>, u64)) -> Result<Outcome, Error> {
        let mut transcript = Transcript::new(output, &self.facts, self.options.anonymize, proxy::now())?;
        let starting_keys = if self.facts.lists_keys { self.list_keys(&mut transcript, progress)? } else { 0 };

        let monitored = self.primaries.iter().filter(|_| self.proxy_records.is_none());
        let monitors = monitored
            .map(|primary| monitor::start(&primary.endpoint, self.arrivals.0.clone()))
            .collect::<Result<Vec<_>, _>>()?;
        self.proxy_records.iter().for_each(|recording| recording.store(true, Ordering::Relaxed));
        transcript.begin_requests();
        let (baseline, started) = (self.counts(), Instant::now());
        let (mut flushed, mut observed, mut lost) = (started, started, None);
        let share_done =
            |options: &Options| options.duration.map(|duration| started.elapsed().div_duration_f64(duration));
        while lost.is_none() && !self.is_stopped() && share_done(&self.options).is_none_or(|share| share < 1.0) {
            lost = self.arrivals.1.recv_timeout(POLL).ok().and_then(|arrival| transcript.take(arrival));
            if observed.elapsed() >= OBSERVE_EVERY {
                observed = Instant::now();
                transcript.observe(baseline, self.counts());
            }
            if transcript.is_full() || flushed.elapsed() >= FLUSH_EVERY {
                flushed = Instant::now();
                transcript.flush(false)?;
                progress("recording", share_done(&self.options), transcript.commands);
            }
        }
        self.proxy_records.iter().for_each(|recording| recording.store(false, Ordering::Relaxed));
        transcript.observe(baseline, self.counts());
        let seconds = started.elapsed().as_secs_f64();
        // What the server sent before its last count is still on its way.
        let grace = Instant::now() + POLL;
        while let Ok(arrival) = self.arrivals.1.recv_timeout(grace.saturating_duration_since(Instant::now())) {
            lost = lost.or(transcript.take(arrival).filter(|_| Instant::now() < grace));
            if Instant::now() >= grace {
                monitors.iter().for_each(|monitor| monitor.close(Shutdown::Both));
            }
        }
        monitors.iter().for_each(|monitor| monitor.close(Shutdown::Both));
        if lost.is_some() {
            transcript.note(format!(
                "The connection to the server was lost after {seconds:.1} s. All that came before is kept."
            ));
        }
        let commands = transcript.commands;
        let (observed, notes) = transcript.finish(self.proxy_records.is_some())?;
        Ok(Outcome { starting_keys, commands, seconds, observed, notes })
    }

    fn is_stopped(&self) -> bool {
        self.options.stop.load(Ordering::Relaxed)
    }

    /// The servers' counts together; `None` if any does not give them.
    fn counts(&mut self) -> Option<Observed> {
        self.primaries.iter_mut().try_fold(Observed::default(), |sum, primary| {
            Some(sum.combine(primary.control.info().ok()??.observed()?, u64::saturating_add))
        })
    }

    fn list_keys(
        &mut self,
        transcript: &mut Transcript<impl Write>,
        progress: &dyn Fn(&str, Option<f64>, u64),
    ) -> Result<u64, Error> {
        let (started, mut listed) = (Instant::now(), 0);
        for Primary { control, permissions, facts, endpoint } in &mut self.primaries {
            let lost = |error| {
                Error::Failed(format!(
                    "the connection to {} was lost while listing its keys: {error}",
                    endpoint.address
                ))
            };
            let mut scan = Scan::new(control, facts, permissions).map_err(lost)?;
            while let Some(count) = scan.page(transcript.starting_keys()).map_err(lost)? {
                listed += count;
                progress(
                    "listing keys",
                    self.facts.keys.map(|keys| listed as f64 / keys.max(listed).max(1) as f64),
                    listed,
                );
                if transcript.is_full() {
                    transcript.flush(false)?;
                }
                if self.options.stop.load(Ordering::Relaxed) {
                    transcript.note(format!("The recording was stopped after listing {listed} of the starting keys."));
                    return Ok(listed);
                }
                std::thread::sleep(
                    Duration::from_secs_f64(listed as f64 / self.options.scan_rate as f64)
                        .saturating_sub(started.elapsed()),
                );
            }
        }
        transcript.flush(false).map(|()| listed)
    }
}
