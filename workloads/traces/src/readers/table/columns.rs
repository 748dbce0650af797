//! Which column of a table holds the time, the key, the size and so on.
//!
//! Each such meaning is a role. Roles come from a header's names, from the user's `--columns`, or from a published
//! format's fixed order.

use super::fields;
use csv::ByteRecord;

/// One second in nanoseconds, in which the units of the time and TTL columns are given.
pub(super) const SECOND_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Time,
    Op,
    Key,
    Size,
    Ttl,
    Db,
    KeySize,
    Count,
}

/// Each role's own name, then the other headers that can mean nothing else.
const ROLES: [(Role, &[&str]); 8] = [
    (Role::Time, &["time", "timestamp", "op_time"]),
    (Role::Op, &["op", "operation"]),
    (Role::Key, &["key"]),
    (Role::Size, &["size", "value_size"]),
    (Role::Ttl, &["ttl"]),
    (Role::Db, &["db"]),
    (Role::KeySize, &["key_size"]),
    (Role::Count, &["op_count"]),
];

impl Role {
    pub fn name(self) -> &'static str {
        ROLES[self as usize].1[0]
    }
}

/// Headers match whatever their case, and with spaces or hyphens for underscores.
fn normal(header: &[u8]) -> String {
    String::from_utf8_lossy(fields::trim(header)).trim().to_lowercase().replace([' ', '-'], "_")
}

#[derive(Clone, Debug)]
pub(super) struct Columns {
    places: [Option<usize>; ROLES.len()],
    pub width: usize,
    pub time_unit: u64,
    pub ttl_unit: u64,
}

impl Columns {
    pub fn fixed(width: usize, places: &[(Role, usize)]) -> Self {
        let place = |role| places.iter().find(|(known, _)| *known == role).map(|(_, place)| *place);
        Self { places: ROLES.map(|(role, _)| place(role)), width, time_unit: SECOND_NS, ttl_unit: SECOND_NS }
    }

    /// The columns that `header` names, with `choices` taking precedence. `None` if it has no key or lacks a choice.
    pub fn from_header(header: &ByteRecord, choices: &[Choice]) -> Option<Self> {
        let names: Vec<_> = header.iter().map(normal).collect();
        let find = |name: &str| names.iter().position(|header| header == name);
        let mut columns = Self::fixed(names.len() - names.iter().rev().take_while(|name| name.is_empty()).count(), &[]);
        columns.places = ROLES.map(|(_, known)| known.iter().find_map(|name| find(name)));
        for choice in choices {
            let place = match choice.column.parse::<usize>() {
                _ if choice.column == "none" => None,
                Ok(number) => Some(number.checked_sub(1).filter(|&place| place < names.len())?),
                Err(_) => Some(find(&choice.column)?),
            };
            columns.places[choice.role as usize] = place;
            columns.width = columns.width.max(place.map_or(0, |place| place + 1));
            match choice.role {
                Role::Time => columns.time_unit = choice.unit_ns,
                Role::Ttl => columns.ttl_unit = choice.unit_ns,
                _ => {}
            }
        }
        columns.place(Role::Key).map(|_| columns)
    }

    #[inline]
    pub fn place(&self, role: Role) -> Option<usize> {
        self.places[role as usize]
    }

    pub fn count(&self) -> usize {
        self.places.iter().flatten().count()
    }

    /// The headers that have no role.
    pub fn unused(&self, header: &ByteRecord) -> Vec<String> {
        let unused = header.iter().enumerate().filter(|(place, _)| !self.places.contains(&Some(*place)));
        unused.map(|(_, name)| normal(name)).filter(|name| !name.is_empty()).collect()
    }

    /// A role that two headers claim.
    pub fn doubled(&self, header: &ByteRecord) -> Option<String> {
        self.unused(header)
            .into_iter()
            .find(|name| self.places.iter().flatten().any(|&place| normal(&header[place]) == *name))
    }

    /// Whether a row that is too long has only trailing separators.
    pub fn fits<'a>(&self, row: impl IntoIterator<Item = &'a [u8]>) -> bool {
        let mut fields = row.into_iter();
        fields.by_ref().take(self.width).count() == self.width && fields.all(|field| fields::trim(field).is_empty())
    }
}

/// One `role=column[:unit]` of `--columns`.
pub(super) struct Choice {
    pub role: Role,
    pub column: String,
    unit_ns: u64,
}

impl Choice {
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        text.split(',').map(|part| Self::parse(part).ok_or(part)).collect::<Result<_, _>>().map_err(|part| {
            let roles = ROLES.map(|(role, _)| role.name()).join(", ");
            format!("--columns has {part:?}; write ROLE=HEADER or ROLE=NUMBER, with :ms, :us or :ns after a time. The roles are {roles}")
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let (role, column) = text.split_once('=')?;
        let (role, _) = *ROLES.iter().find(|(_, names)| names[0] == normal(role.as_bytes()))?;
        let units = [(":s", SECOND_NS), (":ms", 1_000_000), (":us", 1000), (":ns", 1)];
        let with_unit = units.into_iter().find_map(|(suffix, unit)| Some((column.strip_suffix(suffix)?, unit)));
        let (column, unit_ns) = with_unit.unwrap_or((column, SECOND_NS));
        Some(Self { role, column: normal(column.as_bytes()), unit_ns })
    }

    pub fn is_by_number(&self) -> bool {
        self.column == "none" || self.column.parse::<usize>().is_ok()
    }
}
