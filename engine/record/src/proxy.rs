//! A proxy that passes every byte on unchanged, and pairs commands with their replies.
//!
//! It never logs in for a client, and a connection that it cannot follow is still served.

use crate::connection::Endpoint;
use crate::session::Arrival;
use crate::transport::Transport;
use evictlab_workloads::commands::selected_db;
use evictlab_workloads::resp::{Reply, Words, read_command, read_line};
use evictlab_workloads::{Micros, Request, flag};
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel};
use std::time::{Duration, SystemTime};

const MAX_INLINE_COMMAND: u64 = 64 << 10;
/// A reply that no command claims within this time was not asked for.
const PAIRING_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn now() -> Micros {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as Micros)
}

fn is(words: &Words, names: &[&str]) -> bool {
    words.get(0).is_some_and(|word| names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes())))
}

/// One command that the server ran.
pub(crate) struct Exchange {
    pub time: Micros,
    pub db: u16,
    pub words: Words,
    /// `None` on a connection whose replies cannot be paired.
    pub reply: Option<Reply>,
}

impl Exchange {
    /// A proxy does not see the commands that a script runs.
    pub fn is_script(&self) -> bool {
        is(&self.words, &["eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro"])
    }

    /// Marks the command's reads with what the reply shows.
    pub fn mark(&self, requests: &mut [Request]) {
        let Some(reply) = &self.reply else { return };
        let answers = if is(&self.words, &["mget"]) { reply.items() } else { std::slice::from_ref(reply) };
        let is_whole_string = is(&self.words, &["get", "mget", "getex", "getdel", "getset", "set"]);
        let is_whole_collection = is(&self.words, &["hgetall", "hkeys", "hvals", "smembers"]);
        for (request, answer) in requests.iter_mut().filter(|request| request.is_read()).zip(answers) {
            request.flags |= match answer {
                Reply::Text(value) if is_whole_string => {
                    request.size = value.len() as u32;
                    flag::SAW_HIT
                }
                Reply::Nil if is_whole_string => flag::SAW_MISS,
                Reply::List(items) if is_whole_collection => {
                    [flag::SAW_HIT, flag::SAW_MISS][usize::from(items.is_empty())]
                }
                Reply::Integer(found) if is(&self.words, &["exists"]) && self.words.len() == 2 => {
                    [flag::SAW_HIT, flag::SAW_MISS][usize::from(*found == 0)]
                }
                _ => 0,
            };
        }
    }
}

/// Whatever is read has been passed on.
struct Tee {
    from: Transport,
    to: Transport,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(buffer)?;
        self.to.write_all(&buffer[..count]).map(|()| count)
    }
}

#[derive(Clone)]
pub(crate) struct Proxy {
    pub upstream: Endpoint,
    pub arrivals: SyncSender<Arrival>,
    /// Clients are served during the key scan, but not recorded.
    pub recording: Arc<AtomicBool>,
}

impl Proxy {
    pub fn listen(self, listener: TcpListener) {
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let proxy = self.clone();
                // Out of threads or descriptors, this client is dropped and the others are still served.
                if client.and_then(|client| std::thread::Builder::new().spawn(move || proxy.serve(client))).is_err() {
                    std::thread::sleep(Duration::from_millis(50));
                }
            }
        });
    }

    fn serve(self, client: TcpStream) -> io::Result<()> {
        let mut client = Transport::plain(client)?;
        let Ok(server) = self.upstream.transport() else {
            return client.write_all(b"-ERR the evictlab proxy cannot reach its server\r\n");
        };
        let tee = |from: &Transport, to: &Transport| {
            BufReader::with_capacity(1 << 16, Tee { from: from.clone(), to: to.clone() })
        };
        let (mut commands, mut replies, (sent, waiting)) = (tee(&client, &server), tee(&server, &client), channel());
        let proxy = self.clone();
        std::thread::Builder::new().spawn(move || {
            _ = proxy.follow_replies(&mut replies, waiting);
            _ = io::copy(&mut replies, &mut io::sink());
            client.close(Shutdown::Both);
        })?;
        _ = self.follow_commands(&mut commands, sent);
        _ = io::copy(&mut commands, &mut io::sink());
        server.close(Shutdown::Write);
        Ok(())
    }

    fn follow_commands(&self, commands: &mut BufReader<Tee>, sent: Sender<Words>) -> io::Result<()> {
        let (mut line, mut sent, mut db) = (Vec::new(), Some(sent), 0);
        while read_line(commands, &mut line, MAX_INLINE_COMMAND)? {
            let mut words = Words::default();
            read_command(commands, &mut line, &mut words)?;
            db = selected_db(&words).unwrap_or(db);
            let silences =
                is(&words, &["client"]) && words.get(1).is_some_and(|word| word.eq_ignore_ascii_case(b"reply"));
            // After these, replies no longer answer commands one for one.
            sent.take_if(|_| {
                silences || is(&words, &["subscribe", "psubscribe", "ssubscribe", "monitor", "sync", "psync"])
            });
            if !words.is_empty() {
                let unpaired = match &sent {
                    Some(sent) => sent.send(words).err().map(|unsent| unsent.0),
                    None => Some(words),
                };
                unpaired.into_iter().for_each(|words| self.record(db, words, None));
            }
        }
        Ok(())
    }

    fn follow_replies(&self, replies: &mut BufReader<Tee>, waiting: Receiver<Words>) -> io::Result<()> {
        let (mut db, mut queued) = (0, Vec::new());
        loop {
            let reply = Reply::read(replies)?;
            if reply == Reply::Push {
                continue;
            }
            let Ok(words) = waiting.recv_timeout(PAIRING_PATIENCE) else { return Ok(()) };
            let mut ran = match reply {
                Reply::Status(status) if status == b"QUEUED" => {
                    queued.push(words);
                    continue;
                }
                Reply::List(results) if is(&words, &["exec"]) => {
                    queued.drain(..).zip(results).chain([(words, Reply::Nil)]).collect()
                }
                reply => vec![(words, reply)],
            };
            if ran.iter().any(|(words, _)| is(words, &["exec", "discard", "reset"])) {
                queued.clear();
            }
            // A write that found the server full is one that a larger server would take.
            ran.retain(|(_, reply)| !matches!(reply, Reply::Error(text) if !text.starts_with("OOM")));
            for (words, reply) in ran {
                db = if is(&words, &["reset"]) { 0 } else { selected_db(&words).unwrap_or(db) };
                self.record(db, words, Some(reply));
            }
        }
    }

    fn record(&self, db: u16, words: Words, reply: Option<Reply>) {
        if self.recording.load(Ordering::Relaxed) {
            // Once the recording has ended, there is nobody to tell.
            _ = self.arrivals.send(Arrival::Exchange(Exchange { time: now(), db, words, reply }));
        }
    }
}
