//! One small experiment for each cost. CPU is the server's own count, from INFO.

use crate::client::{Client, Values};
use crate::{Error, Launcher};
use evictlab_core::costs::Calibration;
use evictlab_sdk::Rng;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

const KEYS: u32 = 200_000;
const SMALL: usize = 100;
const LARGE: usize = 2000;
const LARGE_KEYS: u32 = 50_000;
const SIZED_KEYS: u32 = 5000;
const DEEP: usize = 32;
/// Round trips a second at which the server sleeps between them.
const GENTLE_RATE: f64 = 1000.0;
/// A machine's speed drifts, so things that are compared take short turns, and each gets the median of its own.
const TURNS: usize = 7;
const TURN_SECONDS: f64 = 0.4;
const MIB: f64 = (1 << 20) as f64;

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn in_turns<const N: usize>(mut turn: impl FnMut() -> io::Result<[f64; N]>) -> io::Result<[f64; N]> {
    let turns = (0..TURNS).map(|_| turn()).collect::<io::Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| median(turns.iter().map(|turn| turn[index]).collect())))
}

fn key(number: u32) -> Vec<u8> {
    format!("calibration:{number}").into_bytes()
}

fn load(client: &mut Client, keys: u32, size: usize, options: &[&[u8]]) -> io::Result<()> {
    let mut values = Values::new(100);
    for number in 0..keys {
        client.queue(&[&[&b"SET"[..], &key(number), values.next(size)], options].concat());
        if client.queued() == 200 {
            client.send()?;
        }
    }
    client.send().map(drop)
}

/// CPU and wall time of each of the things that `work` counts.
fn cost_of(client: &mut Client, work: impl FnOnce(&mut Client) -> io::Result<f64>) -> io::Result<(f64, f64)> {
    let (before, started) = (client.info()?.own_cpu(), Instant::now());
    let count = work(client)?.max(1.0);
    Ok(((client.info()?.own_cpu() - before) / count, started.elapsed().as_nanos() as f64 / count))
}

#[derive(Clone, Copy)]
struct Traffic {
    depth: usize,
    size: usize,
    keys: u32,
    /// One command in this many is a SET, and the others are GETs.
    write_every: u32,
    /// Round trips a second.
    rate: f64,
    seconds: f64,
}

/// For each round trip.
fn traffic(
    client: &mut Client,
    Traffic { depth, size, keys, write_every, rate, seconds }: Traffic,
) -> io::Result<(f64, f64)> {
    let (mut rng, mut values) = (Rng::new(2), Values::new(100));
    cost_of(client, |client| {
        let (started, mut trips) = (Instant::now(), 0.0);
        while started.elapsed().as_secs_f64() < seconds {
            for _ in 0..depth {
                let (name, writes) = (key(rng.below(keys)), rng.below(write_every) == 0);
                if writes { client.queue(&[b"SET", &name, values.next(size)]) } else { client.queue(&[b"GET", &name]) }
            }
            client.sleep_until(started + Duration::from_secs_f64(trips / rate))?;
            client.send()?;
            trips += 1.0;
        }
        Ok(trips)
    })
}

fn tick_ns(client: &mut Client, hz: u32, seconds: u64) -> io::Result<f64> {
    client.call(&format!("CONFIG SET hz {hz}"))?;
    let (asking, _) =
        cost_of(client, |client| client.sleep_until(Instant::now() + Duration::from_millis(1)).map(|()| 1.0))?;
    let (idle, _) =
        cost_of(client, |client| client.sleep_until(Instant::now() + Duration::from_secs(seconds)).map(|()| 1.0))?;
    // Ticks come about 150 µs late.
    Ok((idle - asking).max(idle / 2.0) * (1.0 / f64::from(hz) + 150e-6) / seconds as f64)
}

fn timer(client: &mut Client, machine: &mut Calibration) -> io::Result<()> {
    load(client, KEYS, SMALL, &[b"EX", b"9000"])?;
    machine.tick_hz500_ns = tick_ns(client, 500, 2)?;
    client.call("CONFIG SET active-expire-effort 10")?;
    // The highest effort tests 45 more keys a tick.
    let visit = (tick_ns(client, 500, 2)? - machine.tick_hz500_ns) / 45.0;
    client.call("CONFIG SET active-expire-effort 1")?;
    machine.tick_hz100_ns = tick_ns(client, 100, 3)?;
    machine.tick_hz10_ns = tick_ns(client, 10, 4)?;

    let deadline = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + Duration::from_secs(2);
    load(client, KEYS, SMALL, &[b"PXAT", deadline.as_millis().to_string().as_bytes()])?;
    let before = client.info()?.get("expired_keys");
    let (both, _) = cost_of(client, |client| {
        Ok(client.wait_until(|figures| figures.0.databases().is_empty())?.get("expired_keys") - before)
    })?;
    machine.expire_visit_ns = visit.clamp(0.1 * both, 0.5 * both);
    machine.expire_delete_ns = both - machine.expire_visit_ns;
    Ok(())
}

fn commands(client: &mut Client, machine: &mut Calibration) -> io::Result<()> {
    load(client, KEYS, SMALL, &[])?;
    let single =
        Traffic { depth: 1, size: SMALL, keys: KEYS, write_every: 2, rate: f64::INFINITY, seconds: TURN_SECONDS };
    let (brisk, gentle) = (Traffic { rate: 4.0 * GENTLE_RATE, ..single }, Traffic { rate: GENTLE_RATE, ..single });
    let [busy, roused, woken, deep] = in_turns(|| {
        let mut cpu = |kind: Traffic| traffic(client, kind).map(|(cpu, wall)| cpu - machine.tick_hz10_ns * wall / 1e8);
        Ok([cpu(single)?, cpu(brisk)?, cpu(gentle)?, cpu(Traffic { depth: DEEP, ..gentle })?])
    })?;
    let (busy, per_command) = (busy.min(roused), ((deep - woken) / (DEEP - 1) as f64).max(0.0));
    machine.round_trip_ns = (busy - per_command).max(0.0);
    [machine.wake_short_ns, machine.wake_ns] = [roused - busy, (woken - busy).max(0.0)];

    client.call("CONFIG SET maxmemory-policy allkeys-lru")?;
    let limit = client.info()?.get("used_memory") as u64 / 2;
    (machine.evict_ns, _) = cost_of(client, |client| {
        client.call(&format!("CONFIG SET maxmemory {limit}"))?;
        Ok(client.wait_until(|figures| figures.get("used_memory") < 1.02 * limit as f64)?.get("evicted_keys"))
    })?;
    ["CONFIG SET maxmemory 0", "FLUSHALL"].into_iter().try_for_each(|line| client.call(line).map(drop))?;

    // The same keys in turn with both sizes, so that only the bytes differ.
    let [extra] = in_turns(|| {
        let mut cpu = |size| {
            load(client, SIZED_KEYS, size, &[])?;
            traffic(client, Traffic { depth: DEEP / 4, size, keys: SIZED_KEYS, seconds: TURN_SECONDS / 2.0, ..gentle })
                .map(|(cpu, _)| cpu)
        };
        Ok([cpu(LARGE)? - cpu(SMALL)?])
    })?;
    machine.value_byte_ns = (extra / (DEEP / 4 * (LARGE - SMALL)) as f64).max(0.0);
    machine.command_ns = (per_command - machine.value_byte_ns * SMALL as f64).max(0.0);
    Ok(())
}

/// Three servers take turns: without the AOF, with it, and syncing every write.
fn append_only(launcher: &Launcher, machine: &mut Calibration) -> Result<(), Error> {
    let folders = [launcher.private_folder()?, launcher.private_folder()?, launcher.private_folder()?];
    let settings = ["appendonly yes", "appendfsync always"].map(String::from);
    let start = |index: usize| launcher.start(folders[index].path(), &settings[..index]);
    let mut servers = [start(0)?, start(1)?, start(2)?];
    let single =
        Traffic { depth: 1, size: SMALL, keys: 1000, write_every: 1, rate: GENTLE_RATE, seconds: TURN_SECONDS };
    let (deep, busy) = (
        Traffic { depth: DEEP, seconds: TURN_SECONDS / 2.0, ..single },
        Traffic { rate: f64::INFINITY, seconds: 0.1, ..single },
    );
    let extras = in_turns(|| {
        let mut run = |index: usize, kind| traffic(&mut servers[index].client, kind);
        let [plain, logged, synced] = [run(0, single)?.0, run(1, single)?.0, run(2, single)?.0];
        Ok([logged - plain, run(1, deep)?.0 - run(0, deep)?.0, synced - logged, run(2, busy)?.1 - run(1, busy)?.1])
    });
    let [one, many, sync_cpu, sync_wait] = extras.map_err(|error| launcher.explain(&servers, &error))?;
    machine.aof_record_ns = ((many - one) / (DEEP - 1) as f64).max(0.0);
    machine.aof_write_ns = (one - machine.aof_record_ns).max(0.0);
    (machine.fsync_cpu_ns, machine.fsync_ns) = (sync_cpu.max(0.0), sync_wait.max(0.0));
    Ok(())
}

/// The fork's pause, the child's CPU and the memory in use.
fn save(client: &mut Client) -> io::Result<[f64; 3]> {
    let before = client.info()?;
    client.call("BGSAVE")?;
    let after = client.wait_until(|figures| figures.is_childless())?;
    Ok([1e3 * after.get("latest_fork_usec"), after.children_cpu() - before.children_cpu(), after.get("used_memory")])
}

/// Solves for the cost of a key and of a byte, from the small keys' total and the large ones'.
fn per_key_and_byte(small: f64, large: f64) -> (f64, f64) {
    let (small, large) = (small / f64::from(KEYS), large / f64::from(LARGE_KEYS));
    let byte = ((large - small) / (LARGE - SMALL) as f64).max(0.0);
    ((small - byte * SMALL as f64).max(0.0), byte)
}

fn snapshots(launcher: &Launcher, machine: &mut Calibration) -> Result<(), Error> {
    let folders = [launcher.private_folder()?, launcher.private_folder()?, launcher.private_folder()?];
    // Small keys, large keys, and large keys with a checksum, which cannot be turned on in a running server.
    let bare = ["rdbcompression no", "rdbchecksum no"].map(String::from);
    let start = |index: usize| launcher.start(folders[index].path(), &bare[..2 - index / 2]);
    let mut servers = [start(0)?, start(1)?, start(2)?];
    let mut measure = || {
        let [small, large, checked] = servers.each_mut().map(|server| &mut server.client);
        let empty = in_turns(|| save(small))?;
        load(small, KEYS, SMALL, &[])?;
        [&mut *large, &mut *checked].into_iter().try_for_each(|client| load(client, LARGE_KEYS, LARGE, &[]))?;
        let mut fork_per_mib: f64 = 0.0;
        let times = in_turns(|| {
            let saves = [save(small)?, save(large)?, save(checked)?];
            // Results give the longest pause of a run, so the longest is calibrated.
            fork_per_mib = saves
                .iter()
                .map(|[pause, _, used]| (pause - empty[0]) / ((used - empty[2]) / MIB))
                .fold(fork_per_mib, f64::max);
            Ok([saves[0][1], saves[1][1], saves[2][1] - saves[1][1]])
        })?;
        large.call("CONFIG SET rdbcompression yes")?;
        Ok((empty, fork_per_mib, times, median(vec![save(large)?[1], save(large)?[1], save(large)?[1]])))
    };
    let measured = measure();
    let (empty, fork_per_mib, [small, large, checksum], compressed) =
        measured.map_err(|error| launcher.explain(&servers, &error))?;
    drop(servers);
    let loaded = |client: &mut Client| {
        client.wait_until(|figures| figures.get("loading") == 0.0).map(|figures| figures.own_cpu())
    };
    let [small_load, large_load] = [0, 1].map(|index| launcher.with_server(folders[index].path(), &bare, loaded));

    let bytes = f64::from(LARGE_KEYS) * LARGE as f64;
    (machine.fork_ns, machine.child_ns, machine.fork_mib_ns) = (empty[0], empty[1], fork_per_mib);
    (machine.save_key_ns, machine.save_byte_ns) = per_key_and_byte(small - empty[1], large - empty[1]);
    (machine.load_key_ns, machine.load_byte_ns) = per_key_and_byte(small_load?, large_load?);
    machine.checksum_byte_ns = checksum.max(0.0) / bytes;
    machine.compress_byte_ns = (compressed - large).max(0.0) / bytes;
    Ok(())
}

/// Neither needs the server: a large write with its sync, and a page fault with a page's copy.
fn disk_and_pages(folder: &Path, machine: &mut Calibration) -> io::Result<()> {
    const BYTES: usize = 32 << 20;
    let (mut values, mut file) = (Values::new(100), std::fs::File::create(folder.join("probe"))?);
    let bytes = values.next(BYTES);
    file.write_all(bytes)?;
    let started = Instant::now();
    file.sync_all()?;
    machine.disk_byte_ns = started.elapsed().as_nanos() as f64 / BYTES as f64;
    let started = Instant::now();
    // In pieces too small for huge pages.
    let copies: Vec<_> = bytes.chunks(256 << 10).map(<[u8]>::to_vec).collect();
    machine.page_copy_ns = started.elapsed().as_nanos() as f64 / (BYTES / 4096) as f64;
    std::hint::black_box(copies);
    Ok(())
}

type Experiment = fn(&mut Client, &mut Calibration) -> io::Result<()>;

/// `progress` is told each stage and the share done before it.
pub fn calibrate(launcher: &Launcher, progress: &dyn Fn(&str, f64)) -> Result<Calibration, Error> {
    let (release, allocator) = launcher.identify()?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut machine = Calibration { label: format!("{release}, {allocator}, {cores} cores"), ..Calibration::default() };
    let experiments: [(&str, f64, Experiment); 2] = [("the timer", 0.0, timer), ("commands", 0.25, commands)];
    for (stage, done, experiment) in experiments {
        progress(stage, done);
        launcher.with_server(launcher.private_folder()?.path(), &[], |client| experiment(client, &mut machine))?;
    }
    progress("the AOF", 0.55);
    append_only(launcher, &mut machine)?;
    progress("snapshots", 0.8);
    snapshots(launcher, &mut machine)?;
    disk_and_pages(launcher.private_folder()?.path(), &mut machine)?;
    Ok(machine)
}
