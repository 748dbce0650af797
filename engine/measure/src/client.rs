//! The connection to a server under measurement, which stops when the user asks.

use evictlab_protocol::info::Info;
use evictlab_protocol::resp::Reply;
use evictlab_sdk::Rng;
use std::io::{self};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The longest wait for a reply, or for INFO to show an awaited state.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Client {
    client: evictlab_protocol::Client<TcpStream>,
    stop: Arc<AtomicBool>,
}

impl Client {
    pub fn connect(port: u16, stop: Arc<AtomicBool>) -> io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { client: evictlab_protocol::Client::new(stream), stop })
    }

    pub fn queue(&mut self, words: &[&[u8]]) {
        self.client.queue(words);
    }

    pub fn queued(&self) -> usize {
        self.client.queued()
    }

    /// Sends what is queued, and returns the replies.
    pub fn send(&mut self) -> io::Result<Vec<Reply>> {
        self.sleep_until(Instant::now())?;
        self.client.send()
    }

    /// One command, of words separated by spaces, which must succeed.
    pub fn call(&mut self, line: &str) -> io::Result<Reply> {
        self.queue(&line.split(' ').map(str::as_bytes).collect::<Vec<_>>());
        match self.send()?.pop() {
            Some(Reply::Error(text)) => {
                Err(io::Error::other(format!("it refused {}: {text}", line.split(' ').next().unwrap_or_default())))
            }
            reply => Ok(reply.unwrap_or(Reply::Nil)),
        }
    }

    pub fn text(&mut self, line: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(self.call(line)?.bytes().unwrap_or_default()).into())
    }

    pub fn info(&mut self) -> io::Result<Figures> {
        self.text("INFO").map(|text| Figures(Info::parse(&text)))
    }

    /// Fails once the user has asked to stop.
    pub fn sleep_until(&self, time: Instant) -> io::Result<()> {
        loop {
            if self.stop.load(Ordering::Relaxed) {
                return Err(io::Error::new(io::ErrorKind::Interrupted, "interrupted"));
            }
            match time.checked_duration_since(Instant::now()) {
                Some(left) if !left.is_zero() => std::thread::sleep(left.min(Duration::from_millis(100))),
                _ => return Ok(()),
            }
        }
    }

    pub fn wait_until(&mut self, done: impl Fn(&Figures) -> bool) -> io::Result<Figures> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            let figures = self.info()?;
            if done(&figures) {
                return Ok(figures);
            }
            self.sleep_until(Instant::now() + Duration::from_millis(50))?;
        }
        Err(io::Error::other("it did not finish its work in two minutes"))
    }
}

pub(crate) struct Figures(pub Info);

impl Figures {
    /// 0 if the server has no such field.
    pub fn get(&self, name: &str) -> f64 {
        self.0.text(name).and_then(|text| text.parse().ok()).unwrap_or(0.0)
    }

    /// Nanoseconds.
    pub fn own_cpu(&self) -> f64 {
        1e9 * (self.get("used_cpu_sys") + self.get("used_cpu_user"))
    }

    pub fn children_cpu(&self) -> f64 {
        1e9 * (self.get("used_cpu_sys_children") + self.get("used_cpu_user_children"))
    }

    pub fn is_childless(&self) -> bool {
        self.get("rdb_bgsave_in_progress") + self.get("aof_rewrite_in_progress") + self.get("aof_rewrite_scheduled")
            == 0.0
    }
}

/// Bytes to cut values from: random, but for runs of zeros that let about `percent` be left after compression.
pub(crate) struct Values {
    bytes: Vec<u8>,
    rng: Rng,
    percent: usize,
}

impl Values {
    pub fn new(percent: usize) -> Self {
        Self { bytes: Vec::new(), rng: Rng::new(1), percent }
    }

    pub fn next(&mut self, len: usize) -> &[u8] {
        /// How many different offsets into the buffer a value may start at.
        const VARIETY: usize = 1 << 16;
        while self.bytes.len() < len + VARIETY {
            self.bytes.push(if self.bytes.len() % 100 < self.percent { self.rng.bits() as u8 | 0x80 } else { 0 });
        }
        &self.bytes[self.rng.below(VARIETY as u32) as usize..][..len]
    }
}
