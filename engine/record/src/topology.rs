//! From the one server that the user names to those that hold the keys: a Sentinel's primary, or a cluster's.

use crate::connection::{Connection, Endpoint};
use crate::{Address, Credentials, Error, Url};
use evictlab_protocol::resp::Reply;
use std::io;

/// `primary` chooses among those that a Sentinel watches. What could not be found out is added to `notes`.
pub(crate) fn servers(url: &Url, primary: Option<&str>, notes: &mut Vec<String>) -> Result<Vec<Endpoint>, Error> {
    let tls = url.address.is_tls().then(|| url.tls.config()).transpose().map_err(Error::Usage)?;
    let endpoint =
        |address, credentials: &Credentials| Endpoint { address, credentials: credentials.clone(), tls: tls.clone() };
    let has_sentinel_login = url.sentinel_credentials != Credentials::default();
    let first_login = if has_sentinel_login { &url.sentinel_credentials } else { &url.credentials };
    let mut connection = endpoint(url.address.clone(), first_login).connect()?;
    let addresses = if connection.is_sentinel() {
        vec![primary_of_sentinel(&mut connection, primary)?]
    } else if primary.is_some() || has_sentinel_login {
        return Err(Error::Usage(format!(
            "{} is no Sentinel; leave out --primary and the Sentinel's login",
            url.address
        )));
    } else {
        primaries_of_cluster(&mut connection, notes).map_err(|error| connection.lost(&error))?
    };
    Ok(addresses.into_iter().map(|address| endpoint(address, &url.credentials)).collect())
}

fn primary_of_sentinel(sentinel: &mut Connection, wanted: Option<&str>) -> Result<Address, Error> {
    let reply = sentinel.call(&["SENTINEL", "MASTERS"]).map_err(|error| sentinel.lost(&error))?;
    // Each primary is a flat list of names and values.
    let field = |primary: &Reply, name: &str| {
        let [_, value] = primary.items().as_chunks().0.iter().find(|[key, _]| key.bytes() == Some(name.as_bytes()))?;
        Some(String::from_utf8_lossy(value.bytes()?).into_owned())
    };
    let tls = sentinel.address.is_tls();
    let named = |primary: &Reply| {
        let address = Address::Tcp { host: field(primary, "ip")?, port: field(primary, "port")?.parse().ok()?, tls };
        Some((field(primary, "name")?, address))
    };
    let mut primaries: Vec<_> = reply.items().iter().filter_map(named).collect();
    let names = primaries.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    primaries.retain(|(name, _)| wanted.is_none_or(|wanted| wanted == name));
    let problem = match &primaries[..] {
        [(_, address)] => return Ok(address.clone()),
        _ if names.is_empty() => "names no primary; give the primary's own address".into(),
        _ => format!("watches {names}; choose one with --primary NAME"),
    };
    Err(Error::Usage(format!("{} is a Sentinel that {problem}", sentinel.address)))
}

/// Only the server itself, if it is not part of a cluster.
fn primaries_of_cluster(connection: &mut Connection, notes: &mut Vec<String>) -> io::Result<Vec<Address>> {
    let first = connection.address.clone();
    let is_cluster = connection.greeting.as_ref().map(|info| info.text("cluster_enabled") == Some("1"));
    let nodes = if is_cluster == Some(false) { None } else { connection.text(&["CLUSTER", "NODES"])? };
    let Some(nodes) = nodes else {
        if is_cluster == Some(true) {
            notes.push("CLUSTER NODES is forbidden, so only this node of the cluster is recorded.".into());
        }
        return Ok(vec![first]);
    };
    // A line is: id, ip:port@bus[,hostname], flags, primary, ping, pong, epoch, link, slots.
    let primary = |line: &str| {
        let [_, place, flags, _, _, _, _, _, _, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let has = |flag| flags.split(',').any(|it| it == flag);
        let (ip, port) = place.split('@').next()?.rsplit_once(':')?;
        let host = place.split(',').nth(1).filter(|name| !name.is_empty()).unwrap_or(ip);
        let address = if has("myself") {
            first.clone()
        } else {
            Address::Tcp { host: host.into(), port: port.parse().ok()?, tls: first.is_tls() }
        };
        (has("master") && !has("fail")).then_some(address)
    };
    let found: Vec<_> = nodes.lines().filter_map(primary).collect();
    Ok(if found.is_empty() { vec![first] } else { found })
}
