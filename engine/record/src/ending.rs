//! Why a recording ended.

use crate::Address;
use evictlab_reports::text::{bytes, count};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Every ending but `AsAsked` cuts the recording short. What came before it is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The duration passed, or the user stopped it.
    AsAsked,
    /// The user stopped it before any command was recorded.
    TooEarly,
    /// It died, restarted, failed over or stayed out of reach.
    ServerLost(Address),
    MonitorForbidden(Address),
    /// The server held, or was about to hold, more for the recorder than it may.
    OverAllowance {
        server: Address,
        held_bytes: u64,
        allowed_bytes: u64,
        /// For any reason, from shortly before until MONITOR had ended.
        evicted_keys: Option<u64>,
    },
    /// Commands kept coming, but the server no longer said what it held.
    Unwatched(Address),
    /// The recorder was stopped or too slow for longer than commands can wait for it.
    FellBehind,
    GuardLost,
}

/// A clause for the middle of a sentence.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AsAsked => write!(f, "it ended as asked"),
            Self::TooEarly => write!(f, "it was stopped before the first command"),
            Self::ServerLost(server) => write!(f, "the connection to the server was lost ({server})"),
            Self::MonitorForbidden(server) => {
                write!(f, "{server} forbids MONITOR; allow it for this user (+monitor), or use --proxy PORT")
            }
            Self::OverAllowance { server, held_bytes, allowed_bytes, evicted_keys } => {
                let (held, allowed) = (bytes(*held_bytes), bytes(*allowed_bytes));
                write!(f, "MONITOR was ended to protect {server}, whose unsent output was outgrowing the ")?;
                write!(f, "allowance of {allowed} (it held at least {held} for the recorder")?;
                if let Some(keys) = evicted_keys {
                    write!(f, ", and evicted {} keys in the last moments", count(*keys))?;
                }
                write!(f, "); record from nearer, use --proxy PORT, or raise --allowance")
            }
            Self::Unwatched(server) => {
                write!(
                    f,
                    "MONITOR was ended to protect {server}, which no longer said how much it held for the recorder"
                )
            }
            Self::FellBehind => write!(f, "the recorder was stopped or too slow, and later commands were let go"),
            Self::GuardLost => write!(f, "the process that read MONITOR was ended"),
        }
    }
}
