//! Traces in rows and columns: the plain CSV, Twitter's and Meta's layouts, webcachesim's, and lists of keys.

mod columns;
mod fields;
mod key_list;
mod layout;
mod rows;

pub(crate) use layout::recognise;

use super::Reader;
use crate::error::quoted;
use crate::input::{Stream, as_text};
use crate::{Error, Format, Micros, Options, Request, SECOND, Sink, flag};
use columns::Role;
use layout::Layout;
use rows::Rows;
use std::io::Read;

/// Meta's largest are in the thousands.
const MAX_REPEATS: u64 = 10_000_000;

pub(crate) fn open(format: Format, head: &[u8], stream: Stream, options: &Options) -> Result<Box<dyn Reader>, Error> {
    if format == Format::Keys {
        return Ok(Box::new(key_list::KeyList::new(as_text(stream), options.request_rate)));
    }
    let layout = Layout::find(format, head, options.columns.as_deref())?;
    let (rows, rate) = (Rows::new(as_text(stream), layout.separator), options.request_rate);
    Ok(Box::new(Table { layout, rows, rows_read: 0, rate, requests: 0, repeats: 0, request: Request::default() }))
}

struct Table<R> {
    layout: Layout,
    rows: Rows<R>,
    rows_read: u64,
    rate: u64,
    requests: u64,
    /// How many more times `request`, the current row's, is made.
    repeats: u64,
    request: Request,
}

impl<R: Read> Table<R> {
    #[inline]
    fn next_row(&mut self) -> Result<bool, Error> {
        self.rows_read += 1;
        self.rows.advance().map_err(|error| Error::at_line(self.rows.line, error.to_string()))
    }

    #[inline(always)]
    fn field(&self, role: Role) -> Option<&[u8]> {
        self.rows.get(self.layout.columns.place(role)?).map(fields::trim)
    }

    #[inline(always)]
    fn number(&self, role: Role, max: u64) -> Result<Option<u64>, String> {
        let Some(field) = self.field(role).filter(|field| !field.is_empty()) else { return Ok(None) };
        let number = fields::whole_number(field).filter(|&number| number <= max);
        number.map(Some).ok_or_else(|| not_a_number(role, field, max))
    }

    #[inline]
    fn parse_row(&mut self, sink: &mut Sink) -> Result<(), String> {
        let columns = &self.layout.columns;
        if self.rows.len() != columns.width && !columns.fits(self.rows.iter()) {
            let (found, wanted) = (self.rows.len(), columns.width);
            return Err(format!(
                "the row has {found} fields and should have {wanted}; fill it in, quote a key that holds the separator, or remove the row"
            ));
        }
        if self.field(Role::Key).is_none_or(<[u8]>::is_empty) {
            return Err("the key is empty; name one, or remove the row".into());
        }
        let decimal_comma = self.layout.separator == b';';
        let ttl = self.field(Role::Ttl).map_or(Ok(0), |field| fields::ttl(field, columns.ttl_unit, decimal_comma))?;
        let size = if self.layout.is_foreign && self.field(Role::Size) == Some(b"-1") {
            *sink.summary.approximated.entry("sizes of -1, taken as 0".into()).or_default() += 1;
            Some(0)
        } else {
            self.number(Role::Size, u32::MAX.into())?
        };
        let mut request = fields::operation(self.field(Role::Op).unwrap_or(b"get"), size.unwrap_or(0) as u32, ttl)?;
        if columns.place(Role::Size).is_none() {
            request.flags |= flag::SIZELESS | if request.is_read() { flag::FILLS } else { 0 };
        } else if size.is_none() && (request.command == Request::GET || request.command == Request::SET) {
            return Err("the size is empty; give the value's bytes, or 0 for a row that exists nowhere".into());
        }
        if let Some(key_size) = self.number(Role::KeySize, 512 << 20)? {
            (request.key_len, request.flags) = (key_size as u32, request.flags | flag::KEY_SIZED);
        }
        request.db = self.number(Role::Db, u16::MAX.into())?.unwrap_or(0) as u16;
        let repeats = self.number(Role::Count, MAX_REPEATS)?.unwrap_or(1);
        if let Some(field) = self.field(Role::Time) {
            sink.at(fields::time(field, columns.time_unit, decimal_comma)?)?;
        }
        (self.request, self.repeats) = (request, repeats);
        Ok(())
    }

    /// Empty rows and repeated headers are passed over, and so is a last row that was cut.
    #[cold]
    fn forgive(&mut self, problem: String, sink: &mut Sink) -> Result<(), Error> {
        let (line, key) = (self.rows.line, self.field(Role::Key));
        let is_header = self.layout.header_key.is_some() && key == self.layout.header_key.as_deref();
        if is_header || self.rows.iter().all(|field| fields::trim(field).is_empty()) {
            return Ok(());
        }
        let is_short =
            self.rows.len() < self.layout.columns.width && !self.rows.iter().any(|field| field.contains(&b'\n'));
        if is_short && self.requests > 0 && self.rows.is_unfinished {
            sink.summary.notes.push(format!("The last row, line {line}, is cut short and was left out."));
            return Ok(());
        }
        Err(Error::at_line(line, problem))
    }
}

impl<R: Read + Send> Reader for Table<R> {
    fn read(&mut self, sink: &mut Sink) -> Result<bool, Error> {
        let timeless = self.layout.columns.place(Role::Time).is_none();
        while sink.has_room() {
            if self.repeats == 0 {
                if !self.next_row()? {
                    sink.summary.notes.append(&mut self.layout.notes);
                    if timeless {
                        note_assumed_rate(sink, self.rate);
                    }
                    return Ok(false);
                }
                if self.rows_read > self.layout.rows_before_data {
                    self.parse_row(sink).or_else(|problem| self.forgive(problem, sink))?;
                }
                continue;
            }
            if timeless {
                sink.at(assumed_time(self.requests, self.rate)).map_err(Error::new)?;
            }
            let key = self.field(Role::Key).unwrap_or_default();
            match self.layout.numbered_keys.then(|| fields::digits(key)).flatten() {
                Some(number) => sink.push_numbered(number, self.request),
                None => sink.push(key, self.request),
            }
            (self.requests, self.repeats) = (self.requests + 1, self.repeats - 1);
        }
        Ok(true)
    }
}

#[cold]
fn not_a_number(role: Role, field: &[u8], max: u64) -> String {
    format!("{} is {}; write a whole number from 0 to {max}, without separators", role.name(), quoted(field))
}

fn assumed_time(requests: u64, rate: u64) -> Micros {
    requests * SECOND / rate
}

fn note_assumed_rate(sink: &mut Sink, rate: u64) {
    sink.summary.assumes_times = true;
    sink.summary.notes.push(format!(
        "The trace has no times, so {rate} requests a second are assumed (request-rate). Redis's policies depend on it."
    ));
}
