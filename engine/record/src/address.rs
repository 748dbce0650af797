//! Redis URLs. Errors never repeat one, since it may hold a password.

use percent_encoding::percent_decode_str;
use std::fmt;
use std::path::PathBuf;

const DEFAULT_PORT: u16 = 6379;
const FORMS: &str = "write redis://[USER:PASSWORD@]HOST[:PORT], rediss://… for TLS, or unix:///PATH";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Tcp { host: String, port: u16, tls: bool },
    Unix(PathBuf),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp { host, port, .. } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port, .. } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

impl Address {
    /// A database in the URL is passed over: every database is recorded.
    pub fn parse(url: &str) -> Result<(Self, Credentials), String> {
        let wrong = |problem: &str| format!("the server's URL {problem}; {FORMS}");
        let decoded = |text: &str| Some(percent_decode_str(text).collect::<Vec<_>>()).filter(|bytes| !bytes.is_empty());
        let (scheme, rest) = url.split_once("://").ok_or_else(|| wrong("has no scheme"))?;
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        // As for redis-cli, a login without a colon is a password.
        let (mut user, mut password) = login.split_once(':').unwrap_or(("", login));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        for pair in query.split('&') {
            match pair.split_once('=') {
                Some(("user" | "username", value)) => user = value,
                Some(("pass" | "password", value)) => password = value,
                _ => {}
            }
        }
        let address = match &*scheme.to_ascii_lowercase() {
            "unix" | "redis+unix" if !place.is_empty() => {
                Self::Unix(percent_decode_str(place).decode_utf8_lossy().into_owned().into())
            }
            scheme @ ("redis" | "rediss" | "valkey" | "valkeys") => {
                let tls = matches!(scheme, "rediss" | "valkeys");
                Self::of_host(place.split('/').next().unwrap_or_default(), tls)
                    .ok_or_else(|| wrong("has no valid host and port"))?
            }
            _ => return Err(wrong("has an unknown scheme")),
        };
        Ok((address, Credentials { user: decoded(user), password: decoded(password) }))
    }

    fn of_host(text: &str, tls: bool) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (text, DEFAULT_PORT),
        };
        (!host.is_empty()).then(|| Self::Tcp { host: host.trim_matches(['[', ']']).into(), port, tls })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(url: &str) -> (String, [String; 2]) {
        let (address, Credentials { user, password }) = Address::parse(url).unwrap();
        (address.to_string(), [user, password].map(|part| String::from_utf8(part.unwrap_or_default()).unwrap()))
    }

    #[test]
    fn logins_may_hold_anything() {
        assert_eq!(parsed("redis://cache"), ("cache:6379".into(), ["", ""].map(String::from)));
        assert_eq!(
            parsed("rediss://me:p@ss/%3A@[::1]:7000/2"),
            ("[::1]:7000".into(), ["me", "p@ss/:"].map(String::from))
        );
        assert_eq!(parsed("unix:///run/r.sock?password=x"), ("/run/r.sock".into(), ["", "x"].map(String::from)));
    }

    #[test]
    fn a_wrong_url_is_not_repeated() {
        for url in ["http://:hunter2@cache", "redis://me:hunter2", "hunter2"] {
            assert!(Address::parse(url).is_err_and(|message| !message.contains("hunter2")));
        }
    }
}
