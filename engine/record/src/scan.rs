//! The starting keys. No command used here touches a key, so idle times and counters stay as they are.

use crate::connection::Connection;
use crate::sizing::Sizer;
use evictlab_workloads::resp::{Reply, write_command};
use evictlab_workloads::{Edit, Facts, Kind, Op, Request, Sink};
use std::io;

/// Small enough that the server answers a page in about a millisecond.
const PAGE: &str = "200";
const DEFAULT_DATABASES: u16 = 16;
/// A key that is probed for nothing but the server's permission.
const PROBE: &str = "evictlab:probe";

fn kind_and_length_command(type_name: &[u8]) -> (Option<Kind>, Option<&'static str>) {
    match type_name {
        b"string" => (None, Some("STRLEN")),
        b"hash" => (Some(Kind::Hash), Some("HLEN")),
        b"list" => (Some(Kind::List), Some("LLEN")),
        b"set" => (Some(Kind::Set), Some("SCARD")),
        b"zset" => (Some(Kind::SortedSet), Some("ZCARD")),
        b"stream" => (Some(Kind::Stream), Some("XLEN")),
        _ => (Some(Kind::Opaque), None),
    }
}

/// Which of the scan's commands the server allows.
pub(crate) struct Permissions {
    pub can_list: bool,
    /// Lengths can be asked for without touching keys: Redis 7.2 and later.
    no_touch: bool,
    pub notes: Vec<String>,
}

impl Permissions {
    /// Also makes the server allocate these commands' statistics, before its memory is read.
    pub fn probe(connection: &mut Connection) -> io::Result<Self> {
        let mut forbids = |words: &[&str]| {
            // A cluster redirects the probe, which shows that the command itself is allowed.
            connection.call(words).map(
                |reply| matches!(reply, Reply::Error(text) if !text.starts_with("MOVED") && !text.starts_with("ASK")),
            )
        };
        let no_touch = !forbids(&["CLIENT", "NO-TOUCH", "ON"])? && !forbids(&["STRLEN", PROBE])?;
        let can_list =
            !forbids(&["SCAN", "0", "COUNT", "1"])? && !forbids(&["TYPE", PROBE])? && !forbids(&["PTTL", PROBE])?;
        let (no_usage, no_history) = (forbids(&["MEMORY", "USAGE", PROBE])?, forbids(&["OBJECT", "IDLETIME", PROBE])?);
        let losses = [
            (!can_list, "SCAN, TYPE or PTTL is forbidden, so the starting keys are not listed and must be inferred."),
            (
                can_list && no_usage && no_touch,
                "MEMORY USAGE is forbidden, so the starting collections' sizes are guesses.",
            ),
            (
                can_list && no_usage && !no_touch,
                "MEMORY USAGE is forbidden, so the starting keys' sizes are not known.",
            ),
            (can_list && no_history, "OBJECT is forbidden, so the starting keys have no idle times or counters."),
        ];
        Ok(Self {
            can_list,
            no_touch,
            notes: losses.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect(),
        })
    }
}

pub(crate) struct Scan<'a> {
    connection: &'a mut Connection,
    sizer: Sizer,
    no_touch: bool,
    history: (&'static str, Op),
    databases: Vec<u16>,
    selected: u16,
    cursor: Vec<u8>,
}

impl<'a> Scan<'a> {
    pub fn new(connection: &'a mut Connection, facts: &Facts, permissions: &Permissions) -> io::Result<Self> {
        let listed = connection.info()?.map(|info| info.databases().into_iter().map(|(db, _)| db).collect());
        let counts = facts.settings.get("maxmemory-policy").is_some_and(|policy| policy.ends_with("lfu"));
        let history = if counts { ("FREQ", Op::Counter) } else { ("IDLETIME", Op::Idle) };
        let (sizer, databases) = (Sizer::new(facts), listed.unwrap_or_else(|| (0..DEFAULT_DATABASES).collect()));
        Ok(Self {
            connection,
            sizer,
            no_touch: permissions.no_touch,
            history,
            databases,
            selected: 0,
            cursor: b"0".into(),
        })
    }

    /// Adds one page of keys to `sink`, and returns how many; `None` when there are no more.
    pub fn page(&mut self, sink: &mut Sink) -> io::Result<Option<u64>> {
        let Some(&db) = self.databases.last() else { return Ok(None) };
        if db != self.selected {
            if let Reply::Error(_) = self.connection.call(&["SELECT", &db.to_string()])? {
                self.databases.pop();
                sink.summary
                    .notes
                    .push(format!("Database {db} cannot be selected, so its starting keys are not listed."));
                return Ok(Some(0));
            }
            self.selected = db;
        }
        let reply = self.connection.call(&[b"SCAN", &self.cursor[..], b"COUNT", PAGE.as_bytes()])?;
        let [Reply::Text(cursor), Reply::List(names)] = reply.items() else {
            return Err(io::Error::other("SCAN was refused part way"));
        };
        self.cursor.clone_from(cursor);
        if cursor == b"0" {
            self.databases.pop();
        }
        self.describe(db, &names.iter().filter_map(Reply::bytes).collect::<Vec<_>>(), sink).map(Some)
    }

    fn describe(&mut self, db: u16, names: &[&[u8]], sink: &mut Sink) -> io::Result<u64> {
        let questions: [&[&str]; 4] = [&["TYPE"], &["PTTL"], &["MEMORY", "USAGE"], &["OBJECT", self.history.0]];
        let mut commands = Vec::new();
        for (name, question) in names.iter().flat_map(|name| questions.map(|question| (name, question))) {
            write_command(
                &mut commands,
                &question.iter().map(|word| word.as_bytes()).chain([*name]).collect::<Vec<_>>(),
            );
        }
        let answers = self.connection.pipeline(&commands, questions.len() * names.len())?;
        // A key may have gone since SCAN named it.
        let found = names.iter().zip(answers.as_chunks().0).filter_map(|(name, [kind, ttl, usage, history])| {
            let (kind, length_command) = kind_and_length_command(kind.bytes().filter(|kind| kind != b"none")?);
            let ttl = ttl.integer().filter(|&ttl| ttl != -2 && ttl != 0)?;
            Some((
                *name,
                kind,
                length_command.filter(|_| self.no_touch),
                ttl.max(0) as u64,
                usage.integer(),
                history.integer(),
            ))
        });
        let found: Vec<_> = found.collect();

        commands.clear();
        let asked = found
            .iter()
            .filter_map(|&(name, _, command, ..)| {
                command.map(|command| write_command(&mut commands, &[command.as_bytes(), name]))
            })
            .count();
        let mut lengths = self.connection.pipeline(&commands, asked)?.into_iter();
        for &(name, kind, length_command, ttl, usage, history) in &found {
            let length = length_command.and_then(|_| lengths.next()?.integer()).map(i64::unsigned_abs);
            let (key_len, usage, ttl) = (name.len() as u32, usage.map(i64::unsigned_abs), ttl.min(Request::MAX_TTL));
            let plain = Request { db, ..Request::default() };
            match kind {
                None => sink.push(
                    name,
                    Request {
                        db,
                        argument: ttl,
                        ..self.sizer.string(key_len, ttl > 0, usage, length.map(|length| length as u32))
                    },
                ),
                Some(kind) => {
                    let parts = self.sizer.collection(kind, key_len, ttl > 0, usage, length);
                    for action in parts {
                        sink.push_edit(name, plain, Edit { kind, action });
                    }
                    (ttl > 0).then(|| sink.push(name, Request { op: Op::Expire, argument: ttl, ..plain }));
                    *sink
                        .summary
                        .approximated
                        .entry("starting collections, whose elements are not known".into())
                        .or_default() += 1;
                }
            }
            history
                .into_iter()
                .for_each(|size| sink.push(name, Request { op: self.history.1, size: size as u32, ..plain }));
        }
        Ok(found.len() as u64)
    }
}
